name: unruly
version: 0.1.0
description: Misbehaves on request.
capabilities:
  tools: true
  restrict: true
  steer: true
  channels: [flood]
flags:
  - { name: misbehave-in, type: string, description: "Also misbehave in init, guard, input or session-end" }
  - { name: misdeed, type: string, description: What to do there }
