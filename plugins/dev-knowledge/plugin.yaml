name: dev-knowledge
version: 0.1.0
description: Lets the model search your Markdown wiki and logbook.
commands: [knowledge]
capabilities:
  tools: true
  # For DEV_KNOWLEDGE_AUTO_CONTEXT alone.
  steer: true
  files:
    read:
      - ".pi/knowledge/**"
      - "~/.pi/knowledge/**"
      - "$DEV_KNOWLEDGE_HOME/wiki/**"
      - "$DEV_KNOWLEDGE_HOME/logbook/**"
      - "$DEV_KNOWLEDGE_WIKI/**"
      - "$DEV_KNOWLEDGE_LOGBOOK/**"
  environment: [DEV_KNOWLEDGE_HOME, DEV_KNOWLEDGE_WIKI, DEV_KNOWLEDGE_LOGBOOK, DEV_KNOWLEDGE_AUTO_CONTEXT]
