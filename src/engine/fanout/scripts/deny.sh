#!/bin/sh
# Written by ctrl from the permissions in a settings.json. Change them there.
# A PreToolUse hook for the rules that this client cannot enforce itself. Like Claude Code's own
# rules it prevents accidents, and is no boundary: `sh -c '…'` gets past it.
# Given the name of an `if` row, it only says by its status whether that row covers the call.

CTRL_ROWS=
# Takes the decision, what it is about, an extended regular expression, and the rule as written.
rule() {
  CTRL_ROWS="$CTRL_ROWS$1	$2	$3	$4
"
}

# ctrl:rows

export CTRL_ROWS CTRL_IF="${1-}"
LC_ALL=C exec awk '
# ctrl:program
'
