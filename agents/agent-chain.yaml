# The bundled chains. $INPUT is the answer of the step before, or the task in the first. $ORIGINAL is always the task.

plan-build-review:
  description: Plan a change, make it, and have it reviewed
  steps:
    - &plan
      agent: planner
      prompt: "Write a plan for this request:\n\n$ORIGINAL"
    - &build
      agent: builder
      prompt: "The request:\n\n$ORIGINAL\n\nCarry out this plan for it:\n\n$INPUT"
    - &review
      agent: reviewer
      prompt: "The request:\n\n$ORIGINAL\n\nSay what was changed for it, and review that. The builder reports:\n\n$INPUT"

plan-build:
  description: Plan a change and make it
  steps: [*plan, *build]

scout-plan:
  description: Survey the code and write a plan, changing nothing
  steps:
    - &survey
      agent: scout
      prompt: "Find the code that this request concerns:\n\n$ORIGINAL"
    - &plan-from-notes
      agent: planner
      prompt: "Write a plan for this request:\n\n$ORIGINAL\n\nThe scout's notes:\n\n$INPUT"

full-review:
  description: Survey, plan, build and review
  steps: [*survey, *plan-from-notes, *build, *review]

audit:
  description: Survey the code and look for security holes, changing nothing
  steps:
    - *survey
    - agent: red-team
      prompt: "Look for weaknesses, as this request asks:\n\n$ORIGINAL\n\nThe scout's notes:\n\n$INPUT"
