name: read-many
version: 0.1.0
description: Lets the model read several files in one call.
capabilities:
  tools: true
  steer: true
