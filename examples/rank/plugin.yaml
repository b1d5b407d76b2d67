name: rank
version: 0.1.0
description: Lets the model ask the user to put options in order.
capabilities:
  tools: true
