#!/bin/sh
# Written by ctrl from the permissions in a settings.json. Change them there.
# A PreToolUse hook for the rules that this client cannot enforce itself. Like Claude Code's own
# rules it prevents accidents, and is no boundary: `sh -c '…'` gets past it.

RULES=
# Takes the decision, what it is about, an extended regular expression, and the rule as written.
rule() { RULES="$RULES$(printf '%s\t%s\t%s\t%s' "$@")
"; }

# ctrl:rows

export RULES
# shellcheck disable=SC2016 # The dollars are awk's.
LC_ALL=C exec awk '
# The JSON string under a key.
function field(key,    text) {
  if (!match(input, "\"" key "\" *: *\"")) return ""
  text = substr(input, RSTART + RLENGTH)
  gsub(/\\\\/, "\001", text); gsub(/\\"/, "\002", text)
  text = substr(text, 1, index(text, "\"") - 1)
  gsub(/\\n/, "\n", text); gsub(/\\[tr]/, " ", text); gsub(/\\\//, "/", text)
  gsub(/\\u0026/, "\\&", text); gsub(/\\u003[cC]/, "<", text); gsub(/\\u003[eE]/, ">", text)
  gsub(/\002/, "\"", text)
  return replace(text, "\001", "\\")
}
function replace(text, from, to,    at, done) {
  while ((at = index(text, from)) > 0) { done = done substr(text, 1, at - 1) to; text = substr(text, at + 1) }
  return done text
}
function check(kind, text,    i) {
  for (i = 1; i <= count; i++)
    if (kinds[i] == kind && text ~ ("^(" patterns[i] ")$") && (!hit || decisions[i] == "deny")) hit = i
}
function check_path(kind, path,    n, i, parts, kept, depth) {
  if (path == "") return
  if (match(path, /^(~|\$HOME|\$[{]HOME[}])\//)) path = ENVIRON["HOME"] substr(path, RLENGTH)
  if (path !~ /^\//) path = cwd "/" path
  n = split(path, parts, "/")
  for (i = 1; i <= n; i++)
    if (parts[i] == "..") depth -= (depth > 0)
    else if (parts[i] != "" && parts[i] != ".") kept[++depth] = parts[i]
  path = "/"
  for (i = 1; i <= depth; i++) path = path kept[i] "/"
  check(kind, path)
  if (index(path, ENVIRON["HOME"] "/") == 1) check(kind, "~" substr(path, length(ENVIRON["HOME"]) + 1))
  if (index(path, project "/") == 1) check(kind, "." substr(path, length(project) + 1))
}
function end_word() {
  if (word == "") return
  if (redirect != "") check_path(redirect, word); else words[++size] = word
  word = redirect = ""
}
function end_command(    first, i, name, rest) {
  end_word()
  for (first = 1; first <= size; first++) {
    name = words[first]; rest = ""
    for (i = first + 1; i <= size; i++) rest = rest " " words[i]
    check("command", name rest)
    if (name ~ /^[A-Za-z_][A-Za-z0-9_]*=/) continue
    sub(/.*\//, "", name)
    check("command", name rest)
    if (name ~ /^(!|[{]|if|then|elif|else|while|until|do|time|command|exec|env|nice|nohup|sudo|timeout|xargs|-.*|[0-9.]+[smh]?)$/) continue
    for (i = first + 1; i <= size; i++) {
      if (name !~ /^(ls|test|\[|stat|echo|printf|git|touch|mkdir|cd|chmod|find|rm)$/) check_path("read", words[i])
      if (name ~ /^(tee|rm|mv|touch|truncate)$/ || (name == "cp" && i == size) || (name == "sed" && rest ~ / -i/)) check_path("edit", words[i])
    }
    break
  }
  size = 0
}
# Splits at operators outside quotes. A substitution inside double quotes is a command too.
function check_shell(text,    i, c, quote, outer, depth) {
  check("command", text)
  for (i = 1; i <= length(text); i++) {
    c = substr(text, i, 1)
    if (quote == "\047") { if (c == quote) quote = ""; else word = word c }
    else if (c == "\\") { c = substr(text, ++i, 1); if (c != "\n") word = word c }
    else if (c == "(" && (quote == "" || substr(text, i - 1, 1) == "$")) { end_command(); outer[++depth] = quote; quote = "" }
    else if (c == "`") { end_command(); if (outer["`"] != "") { quote = outer["`"]; outer["`"] = "" } else { outer["`"] = quote; quote = "" } }
    else if (quote != "") { if (c == quote) quote = ""; else word = word c }
    else if (c == ")") { end_command(); if (depth > 0) quote = outer[depth--] }
    else if (c == "\"" || c == "\047") quote = c
    else if (c == "#" && word == "") { while (i < length(text) && substr(text, i + 1, 1) != "\n") i++ }
    else if (substr(text, i, 2) == "<<" && match(substr(text, i), /^<<-? *["\047]?[A-Za-z_][A-Za-z0-9_]*["\047]?/)) text = without_document(text, i, RLENGTH)
    else if (c == "<" || c == ">") { if (word ~ /^[0-9]$/) word = ""; end_word(); redirect = c == "<" ? "read" : "edit" }
    else if (c ~ /[;&|\n]/) end_command()
    else if (c == " ") end_word()
    else word = word c
  }
  end_command()
}
# The lines of a here-document are text, and may hold a lone quote.
function without_document(text, at, width,    mark, rest, line) {
  mark = substr(text, at, width); gsub(/[^A-Za-z0-9_]/, "", mark)
  rest = substr(text, at + width) "\n"
  line = substr(rest, 1, index(rest, "\n"))
  rest = substr(rest, length(line))
  return substr(text, 1, at - 1) " " line (match(rest, "\n *" mark "\n") ? substr(rest, RSTART + RLENGTH) : rest)
}
{ input = input $0 }
END {
  count = split(ENVIRON["RULES"], lines, "\n")
  for (i = 1; i <= count; i++) {
    split(lines[i], row, "\t")
    decisions[i] = row[1]; kinds[i] = row[2]; patterns[i] = row[3]; names[i] = row[4]
  }
  tool = field("tool_name"); cwd = field("cwd"); project = ENVIRON["CLAUDE_PROJECT_DIR"]
  # VS Code loads these hooks too, and has its own names.
  if (tool ~ /^(run_in|send_to)_terminal$/) tool = "Bash"
  if (tool == "read_file") tool = "Read"
  if (tool == "create_file") tool = "Write"
  if (tool ~ /^((multi_)?replace_string_in|insert_edit_into|edit_notebook)_file$/) tool = "Edit"
  if (tool ~ /^(Read|Edit|Write)$/) check_path(tool == "Read" ? "read" : "edit", field("filePath"))
  check("tool", tool)
  if (tool == "Bash") check_shell(field("command"))
  if (tool ~ /^(Read|Grep)$/) { check_path("read", field("file_path")); check_path("read", field("path")); check_path("read", field("dir_path")) }
  if (tool ~ /^(Edit|Write)$/) check_path("edit", field("file_path"))
  for (rest = input; tool == "WebFetch" && match(rest, /:\/\/[^\/:" ?#\\]+/); rest = substr(rest, after)) {
    after = RSTART + RLENGTH
    check("domain", tolower(substr(rest, RSTART + 3, RLENGTH - 3)))
  }
  if (!hit) exit
  reason = replace(replace(names[hit], "\\", "\\\\"), "\"", "\\\"")
  printf "{\"hookSpecificOutput\":{\"hookEventName\":\"PreToolUse\",\"permissionDecision\":\"%s\",", decisions[hit]
  printf "\"permissionDecisionReason\":\"The %s rule %s covers this.\"}}\n", decisions[hit], reason
}'
