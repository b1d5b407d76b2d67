# What an assignment says after its task. A role names its usual one, and `assignmentTemplates` can name another.
fullauto-goal: >-
  Carry the task through by yourself. Decide what the goal leaves open, and say in your report what you decided. Work in
  small steps, run the project's checks after each, and commit each step that passes.
systematic-debugging: >-
  Reproduce the failure first. Find its cause before you change anything, make the smallest fix that removes that cause,
  and run the reproduction again. Commit the fix.
tdd-regression: >-
  Make sure that a test fails without the change and passes with it, and commit that test. If the change is not there
  yet, write the test, then report `waiting` with what it shows.
fail-closed-review: >-
  Review the commits on this branch since its base. If the task is about code that is there already, review that code. If
  the work to review has not been committed yet, report `waiting`. Give the verdict `approve` only if you checked the
  change and found nothing that must be fixed.
threat-model-review: >-
  Work out what an attacker controls, and follow it to whatever it could reach in the code that the task is about. If the
  work to review has not been committed yet, report `waiting`. Give the verdict `approve` only if you found no way in.
cited-research: >-
  Answer from sources that you opened, and name the file or address behind each claim. Keep what you verified apart from
  what you infer, and say what you could not find out.
