name: role-guard
version: 0.1.0
description: Takes on a specialist's or an IDC role, and holds it to its write roots and git rights.
capabilities:
  restrict: true
  steer: true
  files:
    read: [".pi/specialists-overrides.yaml"]
  environment: ["PI_IDC_*", "PI_HARNESS_*"]
flags:
  - { name: role, type: string, description: "The role to take on, such as builder or build-review" }
  - { name: idc-role, type: string, description: The same as --role }
  - { name: idc-guard-mode, type: string, description: "block (the default), check, warn or off" }
  - { name: role-extra-roots, type: string, description: "More write roots, as a JSON list, in place of the project's overrides" }
