name: permissions
version: 0.1.0
description: Asks before writes and commands, and takes allow, ask and deny rules.
commands: [permissions]
capabilities:
  restrict: true
  files:
    # The project's files are read to show what a write would change.
    read: [".pi/permissions.yaml", "~/.pi/permissions.yaml", "~/.pi/permissions-remembered.json", "**"]
    write: ["~/.pi/permissions-remembered.json"]
