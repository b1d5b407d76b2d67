# The bundled teams. Each lists agents by name, and "*" stands for every agent.

all: ["*"]
plan-build: [planner, builder, reviewer]
full: [scout, planner, builder, reviewer, documenter, red-team]
research: [scout, librarian, oracle]
audit: [scout, reviewer, red-team]
