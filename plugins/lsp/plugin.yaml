name: lsp
version: 0.1.0
description: Has language servers check each edit, and find definitions, references and symbols.
commands: [lsp]
capabilities:
  tools: true
  steer: true
  servers: [lsp]
  files:
    read: ["**"]
