name: modes
version: 0.1.0
description: Switches between build, plan, explore and your own personas, with /mode or Alt+M.
commands: [mode]
capabilities:
  restrict: true
  steer: true
  tools: true
  files:
    read:
      - ".pi/modes/**"
      - ".pi/agents/**"
      - ".claude/agents/**"
      - "~/.pi/agent/modes/**"
      - "~/.pi/agent/agents/**"
      - "~/.claude/agents/**"
      # A plan, wherever its mode keeps them.
      - "**/*.md"
flags:
  - { name: start-mode, type: string, description: "The mode to start in: build, plan, explore or a persona" }
  - { name: plan, type: boolean, description: The same as --start-mode plan }
