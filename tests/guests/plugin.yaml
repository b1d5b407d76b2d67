# For the tour in each language. The test puts its own server's address in place of ORIGIN.
name: tour
version: 0.1.0
description: Uses every interface of its SDK.
capabilities:
  tools: true
  conversation: true
  restrict: true
  steer: true
  models: true
  agents: true
  bus: true
  checkpoints: true
  detached: true
  servers: [mcp]
  files:
    read: ["scratch", "scratch/**"]
    write: ["scratch/**"]
  programs: ["git log", "sh -c"]
  http: ["ORIGIN"]
  environment: [TOUR_VARIABLE]
  channels: [tour]
flags:
  - { name: tour-fault, type: string, description: Fail to start with this message }
subcommands:
  - { name: tour, description: Describe a script }
