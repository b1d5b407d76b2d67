name: agent-team
version: 0.1.0
description: Makes the model a dispatcher for a team of agents.
commands: [agents-team, agents-list, agents-grid]
capabilities:
  agents: true
  tools: true
  steer: true
  files:
    read:
      - "agents/**"
      - ".pi/agents/**"
      - ".claude/agents/**"
      - "~/.pi/agent/agents/**"
      - "~/.claude/agents/**"
flags:
  - { name: team, type: string, description: The team to start with }
