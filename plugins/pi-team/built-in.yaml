# The presets and workflows that every project has, in the format of .pi/team-lead.yaml.
teams:
  bugfix:
    agents: [debugger, test, review]
  feature:
    agents: [builder, test, review]
  full-review:
    agents: [review, security, test]
  deep-research:
    agents: [researcher:2]
workflows:
  idc:
    roles: [think, plan, sequence, build-impl, build-review, build-finish]
    instructions: Add ripple whenever a role reports that the work has drifted from the plans.
