name: subagent
version: 0.1.0
description: Lets the model hand tasks to named agents, alone, side by side or in a chain.
commands: [implement, scout-and-plan, implement-and-review]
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
