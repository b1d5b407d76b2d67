name: tilldone
version: 0.1.0
description: Has the model list its tasks before it works, and finish them.
commands: [tilldone]
capabilities:
  conversation: true
  restrict: true
  tools: true
  steer: true
