name: review-orchestrator
version: 0.1.0
description: Has a diff or a pull request reviewed by several agents at once, with a verdict that fails closed.
commands: [review-diff, review-pr, review-cancel, review-status]
capabilities:
  agents: true
  tools: true
  steer: true
  files:
    # The repository may reach above the project's folder. Trying a read is also how it learns what a guard hides.
    read: ["/**"]
    write: [".pi/review/**", "docs/reviews/**"]
  programs:
    - git rev-parse
    - git merge-base
    - git diff
    - git ls-files
    - git ls-tree
    - git cat-file
    - git grep
    - git remote --verbose
    - git ls-remote
    - git fetch
    - gh pr view
    - gh pr review
  environment: [PI_REVIEW_WORKER_MODEL, PI_REVIEW_WORKER_THINKING]
flags:
  - { name: review-workers, type: string, description: "How many reviewers work at once, from 1 to 4", default: "4" }
  - { name: review-timeout, type: string, description: "Seconds that a reviewer has for each page of a diff", default: "600" }
