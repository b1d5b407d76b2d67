name: ask-user
version: 0.1.0
description: Lets the model ask you several questions at once.
capabilities:
  tools: true
