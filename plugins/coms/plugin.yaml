name: coms
version: 0.1.0
description: Talks to other agents on this machine.
commands: [coms]
capabilities:
  bus: true
  tools: true
  steer: true
flags:
  - { name: purpose, type: string, description: "What this agent is for, as its peers see it" }
  - { name: project, type: string, description: "The pool to join [default: default]" }
  - { name: color, type: string, description: "This agent's colour in the pool, as #RRGGBB" }
  - { name: explicit, type: boolean, description: Stay out of lists that do not ask for explicit peers }
  - { name: peer-tools, type: string, description: "The only tools that a peer's prompt may use, as read,grep" }
