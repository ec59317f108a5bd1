#!/bin/sh
# Stands in for the hook with this number: notes its input, and answers as its row says.
[ $# = 1 ] || exit 0
answer='' event='' needle='' said="ctrl-probe-hook-$1."
case $1 in
  # ctrl:rows
esac
input=$(cat)
printf '%s\n' "$input" >"$(mktemp "${0%/*}/$1.XXXXXX")"
case $input in *"$needle"*) ;; *) exit 0 ;; esac
case $answer in
  plain) echo "$said" ;;
  context) printf '{"hookSpecificOutput": {"hookEventName": "%s", "additionalContext": "%s"}}\n' "$event" "$said" ;;
  refuse)
    # A stop is refused only once.
    [ "$event" != Stop ] || mkdir "${0%/*}/refused" 2>/dev/null || exit 0
    echo "$said" >&2
    exit 2
    ;;
esac
