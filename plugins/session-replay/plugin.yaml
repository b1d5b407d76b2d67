name: session-replay
version: 0.1.0
description: Shows the session as a timeline, with /replay.
commands: [replay]
capabilities:
  conversation: true
