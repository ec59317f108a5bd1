#!/bin/sh
# Written by ctrl. Holds each subagent to its tools, in a client whose agent files cannot. Exit status 2 refuses a call.
set -f
input=$(cat)
envelope=${input%%\"tool_input\"*}
case $envelope in *'"agent_type"'*) ;; *) exit 0 ;; esac

field() { printf '%s\n' "$envelope" | sed -n 's/.*"'"$1"'": *"\([^"]*\)".*/\1/p'; }
agent=$(field agent_type)
tool=$(field tool_name)

is_among() {
  for pattern in $1; do
    # shellcheck disable=SC2254
    case $tool in $pattern) return 0 ;; esac
  done
  return 1
}

# Whether the call's command runs only the programs in $1, with nothing that writes or starts another.
only_reads() {
  printf '%s\n' "$input" | awk -v programs=" cd pwd $1 " '
    function end_word() {
      if (!in_word) return
      if (++count == 1) { program = word; if (word ~ / / || !index(programs, " " word " ")) exit }
      else if (program == "sed") { if (count == 2 ? word != "-n" : count == 3 ? word !~ /^[0-9,$p;]+$/ : word ~ /^-/) exit }
      else if (program == "rg" && word ~ /^--(pre|hostname-bin)(=|$)/) exit
      else if (program == "find" && word ~ /^-(exec|ok|delete|fprint|fls)/) exit
      word = ""; in_word = 0
    }
    { json = json $0 }
    END { if (!is_checked) exit 1 }
    match(json, /"command": *"([^"\\]|\\.)*"/) {
      text = substr(json, RSTART + 10, RLENGTH - 11); sub(/^ *"/, "", text)
      gsub(/ 2>\/dev\/null| 2>&1/, " ", text)
      for (at = 1; at <= length(text); at++) {
        c = substr(text, at, 1)
        if (c == "\\") { c = substr(text, ++at, 1); if (c == "n") c = "\n"; else if (c !~ /["\\\/]/) exit }
        if (is_escaped) { if (c == "\n") exit; word = word c; is_escaped = 0 }
        else if (c == quote) quote = ""
        else if (quote == "\047") word = word c
        else if (c == "\\") is_escaped = in_word = 1
        else if (c == "$" || c == "`") exit
        else if (quote != "") word = word c
        else if (c == "\047" || c == "\"") { quote = c; in_word = 1 }
        else if (c ~ /[<>(){}#]/) exit
        else if (c ~ /[ \n;|&]/) { end_word(); if (c != " ") count = 0 }
        else { word = word c; in_word = 1 }
      }
      end_word(); is_checked = 1; exit
    }'
}

# The agent, the tools that it may use, those among them that it may not, and the programs by which it may read.
limit() {
  [ "$agent" = "$1" ] || return 0
  if is_among "$2" && ! is_among "$3"; then exit 0; fi
  if [ "$tool" = Bash ] && [ -n "$4" ]; then
    only_reads "$4" && exit 0
    echo "The agent $1 may only read. It may run $4, with no redirection or substitution, and sed as: sed -n 1,9p FILE" >&2
  else
    echo "The agent $1 may not use $tool." >&2
  fi
  exit 2
}

# ctrl:rows
