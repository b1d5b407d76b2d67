name: pi-team
version: 0.1.0
description: Leads a team of agents in a shared git worktree, from one sentence to a pull request.
commands: [team]
capabilities:
  bus: true
  conversation: true
  detached: true
  restrict: true
  steer: true
  tools: true
  programs: [git, gh pr create, gh auth status, tmux -V, mktemp -d, rm -rf]
  environment: ["PI_HARNESS_*", "PI_IDC_*", DEV_KNOWLEDGE_HOME]
  files:
    read:
      - "**/.gitignore"
      - "**/WORKFLOW-config.yaml"
      - ".pi/*.yaml"
      - ".worktrees/**"
      - "~/.pi/knowledge/logbook/**"
      - "$DEV_KNOWLEDGE_HOME/logbook/**"
    write:
      - ".gitignore"
      - ".pi/team-lead.yaml"
      - ".pi/team-lead/**"
      - ".worktrees/.gitignore"
      - "~/.pi/knowledge/logbook/**"
      - "$DEV_KNOWLEDGE_HOME/logbook/**"
subcommands:
  - { name: team, description: "Set up, check and launch teams: team help" }
