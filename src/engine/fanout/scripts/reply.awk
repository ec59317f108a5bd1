# Runs the hook, and turns what it says into the reply that the client wants.
function word(text) { gsub(/\047/, "\047\"\047\"\047", text); return "\047" text "\047" }
function read_file(path,    line, text, is_first) {
  text = ""
  for (is_first = 1; (getline line < path) > 0; is_first = 0) text = text (is_first ? "" : "\n") line
  close(path)
  sub(/^[ \t\r\n]+/, "", text); sub(/[ \t\r\n]+$/, "", text)
  return text
}
function write_file(path, text) { print text > path; close(path) }
function either(text, other) { return text == "" ? other : text }
function note(effect, text) { if (effect in said && said[effect] != text) text = said[effect] "\n" text; said[effect] = text }
function run(call,    temp, script, status, row) {
  temp = ENVIRON["CTRL_TEMP"]
  write_file(temp "/in", call)
  script = "cd " word(cwd) " 2>/dev/null; "
  if (project != "") script = script "CLAUDE_PROJECT_DIR=" word(project) "; "
  script = script "export CLAUDE_PROJECT_DIR=\"${CLAUDE_PROJECT_DIR:-$(git rev-parse --show-toplevel 2>/dev/null || pwd)}\"; "
  script = script "export CTRL_TOOL_READINGS=" word(readings) " LC_ALL=\"$CTRL_LOCALE\"; [ -n \"$LC_ALL\" ] || unset LC_ALL; "
  script = script "t=$CTRL_TEMP; exec >\"$t/out\" 2>\"$t/err\"; "
  if (ENVIRON["CTRL_IF"] != "") script = script "sh \"$CTRL_HOOKS/ctrl-deny.sh\" \"$CTRL_IF\" <\"$t/in\" || exit 0; "
  script = script "exec 3<\"$t/in\"; env"
  for (row = 1; row <= rows; row++) if (cell[row, 1] == "variable") script = script " " word(cell[row, 2] "=" cell[row, 3])
  script = script " \"$CTRL_SHELL\" -c \"$CTRL_COMMAND\" <&3 3<&-"
  system(script (ENVIRON["CTRL_MODE"] == "b" ? " >/dev/null 2>&1 &" : "; echo $? >\"$t/status\""))
  status = read_file(temp "/status") + 0
  write_file(temp "/status", 0)
  hear(status, read_file(temp "/out"), read_file(temp "/err"))
}
# As in Claude Code, JSON counts whatever the status, and no status but 2 blocks.
function hear(status, out, err,    reply, specific, decision) {
  reply = out ~ /^[{]/ ? parse(out) : 0
  specific = find(reply, "hookSpecificOutput")
  decision = either(get(specific, "permissionDecision"), either(get(specific, "decision.behavior"), get(reply, "decision")))
  if (decision == "approve") decision = "allow"
  if (decision == "block") decision = "deny"
  if (decision ~ /^(deny|ask|allow)$/)
    note(decision, either(get(specific, "permissionDecisionReason"), either(get(specific, "decision.message"), get(reply, "reason"))))
  if (status == 2 && said_for("deny") == "" && event != "PermissionRequest") said["deny"] = err
  else if (err != "") print err | "cat >&2"
  if (get(reply, "continue") == "false") note("stop", get(reply, "stopReason"))
  if (get(specific, "additionalContext") != "") note("context", get(specific, "additionalContext"))
  # A hook that sees which client it is in may answer as that one does.
  else if (ENVIRON["CTRL_MODE"] != "s" && find(reply, "additionalContext")) note("context", get(reply, "additionalContext"))
  else if (find(reply, "additional_context")) note("context", get(reply, "additional_context"))
  if (get(reply, "systemMessage") != "") note("message", get(reply, "systemMessage"))
  if (!reply && status == 0 && out != "") note("plain", out)
  if (types[find(specific, "updatedInput")] == "{") updated = find(specific, "updatedInput")
}
function said_for(effect) { return effect in said ? said[effect] : "" }
function form(effect,    row) {
  for (row = 1; row <= rows; row++) if (cell[row, 1] == "reply" && cell[row, 2] == event && cell[row, 3] == effect) return cell[row, 4]
  return ""
}
# A form is "exit", or assignments such as "decision=block reason={text}".
function answer(effect, node,    parts, total, i, at, value) {
  if (form(effect) == "exit") { print get(node, "") | "cat >&2"; close("cat >&2"); exit 2 }
  total = split(form(effect), parts, " ")
  for (i = 1; i <= total; i++) {
    at = index(parts[i], "="); value = substr(parts[i], at + 1)
    if (value == "{event}") value = event
    set(output, substr(parts[i], 1, at - 1), value == "{text}" ? node : value ~ /^(true|false)$/ ? new_node("word", value) : string(value))
  }
  return total
}
function refuse(effect) { return effect in said && answer(effect, string(either(said[effect], "Blocked by a hook."))) }
# The input that a hook asks for, under the keys of the client.
function own_keys(wanted,    input, i, row, value) {
  input = parse(own_input)
  for (i = 1; i <= sizes[wanted]; i++) if (!is_added(keys[wanted, i])) put(input, keys[wanted, i], member(wanted, keys[wanted, i]))
  for (row = 1; row <= rows; row++)
    if (is_argument(row) && find(input, substr(cell[row, 2], 12)) && (value = find(wanted, substr(cell[row, 3], 12))))
      set(input, substr(cell[row, 2], 12), value)
  return input
}
function is_argument(row) { return cell[row, 1] == "field" && is_for(row, 4) && cell[row, 2] cell[row, 3] ~ /^tool_input\..*tool_input\./ }
function is_added(key,    row) {
  for (row = 1; row <= rows; row++) if (is_argument(row) && cell[row, 3] == "tool_input." key) return !find(parse(own_input), key)
  return 0
}
# What must outlast one run of a hook is kept for a day, by session.
function kept(call, ending,    name) {
  name = get(call, "session_id") "-" ending; gsub(/[^-A-Za-z0-9]/, "", name)
  return either(ENVIRON["XDG_CACHE_HOME"], ENVIRON["HOME"] "/.cache") "/ctrl/hooks/" name
}
function keep(file, redirection, text,    writer) {
  writer = "umask 077; f=" word(file) "; mkdir -p \"${f%/*}\"; find \"${f%/*}\" -type f -mtime +0 -delete; cat " redirection "\"$f\" || cat >/dev/null"
  print text | writer
  close(writer)
}
function own_name(    command, sum) {
  command = "printf %s \"$CTRL_HOOKS$CTRL_COMMAND\" | cksum"
  command | getline sum
  close(command)
  return event sum
}
# Claude Code lets hooks refuse a stop eight times in a row. Some clients would go on for ever.
function may_refuse_stop(call,    file, count) {
  file = kept(call, own_name())
  count = get(call, "stop_hook_active") == "true" ? read_file(file) + 1 : 1
  keep(file, ">", count)
  keep(kept(call, "reasons"), ">>", either(said["deny"], "Blocked by a hook."))
  return count <= 8
}
# Where only the last hook that speaks is heard, each repeats what those before it have said at that moment.
function repeat_others(call, effect,    row, file) {
  for (row = 1; row <= rows; row++) {
    if (cell[row, 1] != "last-wins" || !is_for(row, 2) || !(effect in said) || !find(call, "timestamp")) continue
    keep(file = kept(call, event get(call, "timestamp")), ">>", said[effect])
    said[effect] = either(read_file(file), said[effect])
  }
}
# Some clients hand the reason for a refused stop back as a prompt, though the user has not written it.
function is_sent_back(call,    reasons, lines, i) {
  if (event != "UserPromptSubmit" || (reasons = read_file(kept(call, "reasons"))) == "") return 0
  for (i = split(get(call, "prompt"), lines, "\n"); i > 0; i--) if (lines[i] != "" && !index("\n" reasons "\n", "\n" lines[i] "\n")) return 0
  return 1
}
{ everything = everything $0 "\n" }
END {
  read_rows()
  event = ENVIRON["CTRL_EVENT"]
  if (types[given = parse(everything)] != "{") given = new_node("{", "")
  translate(given)
  output = new_node("{", "")
  if (ENVIRON["CTRL_MODE"] == "k") {
    if (call_count && !is_patch && written(find(given, "tool_input")) != own_input) answer("input", find(given, "tool_input"))
  } else if (!is_sent_back(given)) for (turn = 1; turn <= call_count; turn++) run(calls[turn])

  if ("plain" in said && form("plain") != "") note("context", said["plain"])
  if (event ~ /Stop$/ && "context" in said) { note("deny", said["context"]); delete said["context"] }
  if (event ~ /Stop$/ && "deny" in said && ("stop" in said || !may_refuse_stop(given))) delete said["deny"]
  repeat_others(given, event ~ /Stop$/ ? "deny" : "context")
  if (event ~ /^PostToolUse/ && "deny" in said) { note("context", either(said["deny"], "Blocked by a hook.")); delete said["deny"] }
  if (!refuse("stop") && !refuse("deny")) {
    if (!refuse("ask") && "allow" in said) answer("allow", string(said["allow"]))
    if (updated && (is_patch || !answer("input", own_keys(updated)))) note("message", "This client cannot let a hook change the call.")
  }
  if ("context" in said && !answer("context", string(said["context"]))) note("message", said["context"])
  if ("message" in said) answer("message", string(said["message"]))
  if (sizes[output]) print written(output)
}
