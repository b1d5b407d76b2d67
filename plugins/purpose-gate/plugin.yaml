name: purpose-gate
version: 0.1.0
description: Has you declare the purpose of a session, and holds the model to it.
commands: [purpose]
capabilities:
  restrict: true
  steer: true
flags:
  - { name: purpose, type: string, description: What this session is for }
