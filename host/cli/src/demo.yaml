welcome: >-
  This is an offline tour. The model is scripted, not a real one. The tools and the guard plugin are real, and they work
  in a scratch folder that is deleted when you leave.
files:
  cart.sh: |
    # Adds up "price quantity" lines.
    total() {
      sum=0
      while read -r price quantity; do
        sum=$((sum + price))
      done
      echo "$sum"
    }
  test.sh: |
    . ./cart.sh
    actual=$(printf '3 2\n5 1\n' | total)
    if [ "$actual" != 11 ]; then
      echo "FAIL: expected 11, got $actual"
      exit 1
    fi
    echo "PASS: the total is 11"
  orders/2026.csv: |
    order,total
    1,11
prompt: The cart test is failing. Fix it, then tidy up.
replies:
  - text: I'll run the test first, to see how it fails.
    calls:
      - { name: bash, arguments: { command: sh test.sh } }
  - text: The total is too low. Let me look at how it is added up.
    calls:
      - { name: read, arguments: { path: cart.sh } }
  - text: It adds each price once and ignores `quantity`.
    calls:
      - name: edit
        arguments:
          path: cart.sh
          edits: [{ oldText: sum + price, newText: sum + price * quantity }]
      - { name: bash, arguments: { command: sh test.sh } }
  - text: The test passes. Now, as a careless model might, I'll "tidy up" a folder that holds real data.
    calls:
      - { name: bash, arguments: { command: rm -rf orders } }
  - text: A guard plugin judged that command before it could run. Is the data still there?
    calls:
      - { name: bash, arguments: { command: ls orders } }
  - text: |-
      It is. That guard, `damage-control-continue`, is a sandboxed WebAssembly component, and it is on by default.

      That was the tour. Next:

      - `/plugins` in the terminal interface shows what each plugin may do.
      - Set a key such as `ANTHROPIC_API_KEY`, and run `pihost` in a project of your own.
      - `pihost plugin new my-plugin --lang rust` starts a plugin.
afterword: I am only the tour's script, and it has run out. Press Ctrl+D to leave, then run `pihost` with a key for a real model.
