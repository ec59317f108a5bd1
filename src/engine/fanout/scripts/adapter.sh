#!/bin/sh
# Written by ctrl. Runs a hook that was made for Claude Code in a client whose protocol differs.
# Usage: ctrl-hook.sh EVENT COMMAND

event=$1
hook=$2
replies=status
path_key=
input=$(cat)
: "${CLAUDE_PROJECT_DIR:=$(git rev-parse --show-toplevel 2>/dev/null || pwd)}"
CTRL_HOOKS=${0%/*}
export CLAUDE_PROJECT_DIR CTRL_HOOKS
shell=$(command -v bash) || shell='sh'

# A quote inside a JSON string is escaped, so these patterns match only real keys.
edit() { input=$(printf '%s\n' "$input" | sed -E "$1"); }
rename() { case $input in *"\"$2\""*) edit "s/\"$1\": *\"$2\"/\"$1\":\"$3\"/" ;; esac; }
# The string under a key of the hook's reply, still escaped.
field() { printf '%s' "$reply" | tr '\n' ' ' | sed -nE "s/.*\"$1\"[[:space:]]*:[[:space:]]*\"(([^\"\\\\]|\\\\.)*)\".*/\\1/p"; }
escape() { printf '%s\n' "$1" | tr '\t' ' ' | tr -d '\000-\011\013-\037' | sed 's/[\\"]/\\&/g' | awk '{ printf "%s%s", gap, $0; gap = "\\n" }'; }

# ctrl:settings
edit "s/\"hook_event_name\": *\"[A-Za-z]*\"/\"hook_event_name\":\"$event\"/"
[ -z "$path_key" ] || edit "s/\"$path_key\": *(\"([^\"\\\\]|\\\\.)*\")/\"file_path\":\\1,&/"

# Takes the decision, and the reason as a JSON string without its quotes.
refuse() {
  reason=${2:-Blocked by a hook.}
  if [ "$replies" = json ] && [ "$event" = PreToolUse ]; then
    printf '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"%s","permissionDecisionReason":"%s"}}\n' "$1" "$reason"
    exit 0
  fi
  # These clients cannot ask, and let the call through if no reason is given.
  printf '%b\n' "$(printf '%s' "$reason" | sed 's/\\"/"/g')" >&2
  exit 2
}

errors=$(mktemp) || refuse deny 'The hook could not be run.'
trap 'rm -f "$errors"' EXIT

run() {
  reply=$(printf '%s\n' "$1" | "$shell" -c "$hook" 2>"$errors")
  status=$?
  [ "$status" -eq 2 ] && refuse deny "$(escape "$(cat "$errors")")"
  cat "$errors" >&2
  # In Claude Code a hook that fails blocks nothing.
  [ "$status" -eq 0 ] || reply=
  [ -n "$reply" ] || return 0
  decision=$(field permissionDecision)
  case $decision in deny | ask) refuse "$decision" "$(field permissionDecisionReason)" ;; esac
  case $(field decision) in block | deny) refuse deny "$(field reason)" ;; esac
  case $(printf '%s' "$reply" | tr -d ' \n') in '{'*'"continue":false'*) refuse deny "$(field stopReason)" ;; esac
}

case $input in
  *'"tool_name":"apply_patch"'*)
    # A patch has no file_path, so the hook runs once for each file in it.
    rename tool_name apply_patch Edit
    files=$(printf '%s\n' "$input" | grep -oE '\*\*\* (Add File|Update File|Delete File|Move to): ([^\\"]|\\[^n])*' | sed 's/^[^:]*: //')
    while IFS= read -r file; do
      case $file in /*) ;; *) file=$(escape "$PWD")/$file ;; esac
      run "${input%%\"tool_input\":\{*}\"tool_input\":{\"file_path\":\"$file\",${input#*\"tool_input\":\{}"
    done <<FILES
$files
FILES
    ;;
  *) run "$input" ;;
esac

case $event/$reply in
  */'{'*) context=$(field additionalContext) ;;
  SessionStart/* | UserPromptSubmit/*) context=$(escape "$reply") ;;
  *) context= ;;
esac
if [ -z "$context" ]; then
  case $reply in '{'*) printf '%s\n' "$reply" ;; esac
elif [ "$replies" = json ]; then
  printf '{"additionalContext":"%s"}\n' "$context"
else
  printf '{"hookSpecificOutput":{"hookEventName":"%s","additionalContext":"%s"}}\n' "$event" "$context"
fi
