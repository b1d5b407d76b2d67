name: damage-control-continue
version: 0.1.0
description: Stops destructive commands and hides secrets. The model is told why, and goes on.
default: true
capabilities:
  restrict: true
  files:
    read: [".pi/damage-control-rules.yaml", "~/.pi/damage-control-rules.yaml"]
subcommands:
  - { name: damage-control, description: "Show the guard's verdict on a command: damage-control check 'COMMAND'" }
