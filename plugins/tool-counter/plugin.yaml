name: tool-counter
version: 0.1.0
description: A two-line footer with context, tokens, cost, branch and calls per tool.
