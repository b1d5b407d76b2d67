name: pi-pi
version: 0.1.0
description: Builds plugins, themes, skills and agents for pihost, with experts who read its manual.
commands: [experts, experts-grid]
capabilities:
  tools: true
  steer: true
  agents: true
  files:
    read:
      - "agents/pi-pi"
      - "agents/pi-pi/**"
      - ".pi/agents/pi-pi/**"
      - ".claude/agents/pi-pi/**"
      - "~/.pi/agent/agents/pi-pi/**"
      - "~/.claude/agents/pi-pi/**"
