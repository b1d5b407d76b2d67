name: cross-agent
version: 0.1.0
description: Loads the commands and skills of Claude Code, Gemini CLI and Codex.
commands: [cross-agent]
capabilities:
  steer: true
  files:
    read:
      - ".claude/agents/**"
      - ".claude/commands/**"
      - ".claude/skills/**"
      - ".gemini/agents/**"
      - ".gemini/commands/**"
      - ".gemini/skills/**"
      - ".codex/agents/**"
      - ".codex/commands/**"
      - ".codex/prompts/**"
      - ".codex/skills/**"
      - "~/.claude/agents/**"
      - "~/.claude/commands/**"
      - "~/.claude/skills/**"
      - "~/.gemini/agents/**"
      - "~/.gemini/commands/**"
      - "~/.gemini/skills/**"
      - "~/.codex/agents/**"
      - "~/.codex/commands/**"
      - "~/.codex/prompts/**"
      - "~/.codex/skills/**"
      - ".pi/agents/**"
