name: change-meter
version: 0.1.0
description: Shows how many lines are uncommitted, and says when it is time to commit.
capabilities:
  programs: ["git diff --numstat HEAD"]
  files:
    read: [".change-limit"]
