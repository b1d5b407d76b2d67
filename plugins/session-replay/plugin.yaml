name: session-replay
version: 0.1.0
description: Shows the session as a timeline, with /replay.
capabilities:
  conversation: true
