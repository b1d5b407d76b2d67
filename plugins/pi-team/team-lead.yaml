# Settings for /team. The defaults apply to whatever is commented out. This file may be committed.
version: 1

# Runs once in each new worktree, before any member starts.
# setup: npm ci

# What one run may spend, in US dollars, before it pauses and asks you.
# limit: 10

# With false, finalize pushes the branch and stops there.
# pullRequest: true

# defaults:
#   dashboard: terminal  # or off

# A model for each role, as --model takes it. Other roles use the lead's.
# models:
#   review: strongest
#   researcher: fast

# Presets, for `/team on NAME TASK`.
# teams:
#   api:
#     agents:
#       - builder:2
#       - { role: review, model: strongest, thinking: high }
#       - { role: test, task: Cover each endpoint that changes. }

# In a workflow the first role starts, and the lead adds each of the others in turn.
# workflows:
#   careful:
#     roles: [researcher, builder, review]

# What a role's assignment says after the task: the name of a template, or your own text.
# assignmentTemplates:
#   builder: fullauto-goal
#   test: Use table-driven tests, and run them with `make check`.
