name: damage-control
version: 0.1.0
description: Stops destructive commands and hides secrets. A block ends the run.
replaces: damage-control-continue
capabilities:
  restrict: true
  files:
    read: [".pi/damage-control-rules.yaml", "~/.pi/damage-control-rules.yaml"]
subcommands:
  - { name: damage-control, description: "Show the guard's verdict on a command: damage-control check 'COMMAND'" }
