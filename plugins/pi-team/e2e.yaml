# The replies that `pihost team e2e` plays, for the lead and for each member.
main:
  - calls: [{ name: team_add, arguments: { role: test, task: Cover negative numbers too. } }]
  - text: The fix is committed, and test-1 is covering it.
  - calls: [{ name: team_add, arguments: { role: review } }]
  - text: The new test is committed, and review-1 is reading both.
  - calls: [{ name: team_finalize, arguments: { summary: sum.sh subtracted. } }]
  - text: The lead has finalized the run.
debugger-1:
  - calls: [{ name: bash, arguments: { command: sh tests/sum.sh } }]
  - calls: [{ name: read, arguments: { path: sum.sh } }]
  - calls: [{ name: edit, arguments: { path: sum.sh, edits: [{ oldText: $1 - $2, newText: $1 + $2 }] } }]
  - calls: [{ name: bash, arguments: { command: sh tests/sum.sh } }]
  - calls: [{ name: team_commit, arguments: { message: Make sum.sh add } }]
  - calls: [{ name: team_report, arguments: { state: done, tests: passed, summary: It subtracted. } }]
test-1:
  - calls: [{ name: write, arguments: { path: tests/negative.sh, content: "[ \"$(sh sum.sh 2 -3)\" = -1 ]\n" } }]
  - calls: [{ name: bash, arguments: { command: sh tests/negative.sh } }]
  - calls: [{ name: team_commit, arguments: { message: Test a negative number } }]
  - calls: [{ name: team_report, arguments: { state: done, tests: passed, summary: Negative numbers are covered. } }]
review-1:
  - calls: [{ name: bash, arguments: { command: git diff main...HEAD && sh tests/sum.sh } }]
  - calls:
      - { name: team_report, arguments: { state: done, tests: passed, verdict: approve, summary: Both commits are right. } }
