name: checkpoint
version: 0.1.0
description: Takes back the changes that a turn made to files, with /undo and /redo.
commands: [undo, redo]
default-if: { within: .git }
capabilities:
  checkpoints: true
  steer: true
flags:
  - { name: checkpoint-megabytes, type: string, default: "512", description: The disk space that checkpoints may take }
