name: second-opinion
version: 0.1.0
description: Has a model criticise the last reply.
capabilities:
  conversation: true
  models: true
  steer: true
