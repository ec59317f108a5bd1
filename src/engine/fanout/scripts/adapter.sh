#!/bin/sh
# Written by ctrl. Runs a hook that was made for Claude Code in a client whose protocol differs.
# Usage: ctrl-hook.sh [OPTION]... EVENT COMMAND
#   -m REGEX  only if the tool, or what else the event is about, matches
#   -i RULE   only if this row of ctrl-deny.sh covers the call
#   -b        in the background
#   -s        for a second time, since the client also runs the hook itself
#   -k        run nothing, and add Claude Code's keys to the tool's input for the hooks that follow

CTRL_MATCHER='' CTRL_IF='' CTRL_MODE=''
while getopts m:i:bsk option; do
  case $option in m) CTRL_MATCHER=$OPTARG ;; i) CTRL_IF=$OPTARG ;; *) CTRL_MODE=$option ;; esac
done
shift $((OPTIND - 1))

CTRL_ROWS=
row() {
  for cell; do CTRL_ROWS="$CTRL_ROWS$cell	"; done
  CTRL_ROWS="$CTRL_ROWS
"
}

# ctrl:rows

case $0 in /*) CTRL_HOOKS=${0%/*} ;; *) CTRL_HOOKS=$PWD/${0%/*} ;; esac
CTRL_SHELL=$(command -v bash) || CTRL_SHELL='sh'
CTRL_TEMP=$(mktemp -d) || { echo 'The hook could not be run.' >&2; exit 2; }
trap 'rm -rf "$CTRL_TEMP"' EXIT
trap 'exit 1' HUP INT TERM
export CTRL_MATCHER CTRL_IF CTRL_MODE CTRL_ROWS CTRL_HOOKS CTRL_SHELL CTRL_TEMP
export CTRL_EVENT="$1" CTRL_COMMAND="$2" CTRL_LOCALE="${LC_ALL-}"

LC_ALL=C awk '
# ctrl:program
'
