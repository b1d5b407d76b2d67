name: agent-chain
version: 0.1.0
description: Runs a task through a fixed chain of agents.
commands: [chain, chain-list]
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
  - { name: chain, type: string, description: The chain to start with }
