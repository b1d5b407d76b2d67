name: decisions
version: 0.1.0
description: Keeps a list of the session's decisions in front of the model.
capabilities:
  tools: true
  steer: true
