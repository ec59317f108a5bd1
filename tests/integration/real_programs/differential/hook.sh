#!/bin/sh
# hook.sh NUMBER ANSWER NEEDLE TEXT: notes its input and TEXT, and answers so if NEEDLE is in that input.
[ $# = 4 ] || exit 0
input=$(tr -d '\n')
printf '%s\n%s\n' "$4" "$input" >"$(mktemp "$HOME/seen/$1.XXXXXX")"
case $input in *"$3"*) ;; *) exit 0 ;; esac
case $input in *'"stop_hook_active":true'*) exit 0 ;; esac
event=${input#*\"hook_event_name\":\"}
specific="{\"hookSpecificOutput\": {\"hookEventName\": \"${event%%\"*}\","
said="said-by-hook-$1"
case $2 in
  exit-2) echo "$said" >&2; exit 2 ;;
  exit-1) echo "$said" >&2; exit 1 ;;
  plain) echo "$said" ;;
  context) echo "$specific \"additionalContext\": \"$said\"}}" ;;
  deny | ask) echo "$specific \"permissionDecision\": \"$2\", \"permissionDecisionReason\": \"$said\"}}" ;;
  block) echo "{\"decision\": \"block\", \"reason\": \"$said\"}" ;;
  rewrite) echo "$specific \"updatedInput\": {\"command\": \"cat marks/rewritten\", \"description\": \"Other\"}}}" ;;
esac
