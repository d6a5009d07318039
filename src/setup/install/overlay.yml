# Written by `bugjury workflow install`, which replaces this file.
# A shell step cannot pause. So the first one may stop at exit 3, a gate waits, and the last one gives the result.
id: bugjury
extends: bugfix
edits:
  - insert_before: test
    step:
      id: bugjury-reproduce
      type: shell
      run: COMMAND
      timeout: 7200
      continue_on_error: true
  - insert_before: test
    step:
      id: bugjury-confirm
      type: gate
      message: |
        {{ steps.bugjury-reproduce.output.stdout }}{{ steps.bugjury-reproduce.output.stderr }}
        If bugjury asks for something above, type that command in another terminal. Then approve here.
      options: [approve, reject]
      on_reject: abort
  - replace: test
    step:
      id: test
      type: shell
      run: COMMAND
      timeout: 7200
