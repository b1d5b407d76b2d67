name: probe
version: 0.1.0
description: Makes whatever calls a test asks for.
flags:
  - { name: setup, type: string, description: Steps to run at start, default: "[]" }
  - { name: loud, type: boolean, description: A switch for tests to read }
