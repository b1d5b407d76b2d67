name: subagent-widget
version: 0.1.0
description: Runs child agents in the background, with /sub.
commands: [sub, subcont, subrm, subclear]
capabilities:
  agents: true
  tools: true
  steer: true
