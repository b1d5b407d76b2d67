name: my-plugin
version: 0.1.0
description: Greets people.
capabilities:
  tools: true
