name: bash-via
version: 0.1.0
description: Runs the model's shell commands in a container or over SSH.
capabilities:
  tools: true
  steer: true
  programs: ["docker exec", "ssh"]
flags:
  - { name: bash-container, type: string, description: Run bash commands in this running Docker container }
  - { name: bash-host, type: string, description: Run bash commands on this SSH host }
