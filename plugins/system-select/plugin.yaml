name: system-select
version: 0.1.0
description: Switches persona and tools, with /system.
commands: [system]
capabilities:
  restrict: true
  steer: true
  files:
    read:
      - ".pi/agents/**"
      - ".claude/agents/**"
      - ".gemini/agents/**"
      - ".codex/agents/**"
      - "~/.pi/agent/agents/**"
      - "~/.claude/agents/**"
      - "~/.gemini/agents/**"
      - "~/.codex/agents/**"
