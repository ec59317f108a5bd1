# Turns the input of a client into that of Claude Code.
function is_for(row, column) { return cell[row, column] == "" || index(" " cell[row, column] " ", " " event " ") || index(" " cell[row, column] " ", " " tool " ") }
function copy_fields(call, is_late,    row, from) {
  for (row = 1; row <= rows; row++)
    if (cell[row, 1] == "field" && (cell[row, 4] != "") == is_late && is_for(row, 4) && (from = find(call, cell[row, 2])))
      if (!find(call, cell[row, 3])) set(call, cell[row, 3], from)
}
function is_matched(subject) { return ENVIRON["CTRL_MATCHER"] == "" || subject ~ ENVIRON["CTRL_MATCHER"] }
# Where a name does not show where the server ends, each reading is tried against the matcher.
function tool_name(own,    row, rest, at, name, first) {
  for (row = 1; row <= rows; row++) if (cell[row, 1] == "tool" && cell[row, 2] == own) return cell[row, 3]
  name = first = ""
  for (row = 1; row <= rows; row++)
    if (cell[row, 1] == "server" && index(own, cell[row, 2]) == 1 && length(cell[row, 2]) > length(first)) {
      first = cell[row, 2]; name = "mcp__" cell[row, 3] "__" substr(own, length(first) + 1)
    }
  if (name != "") return name
  for (row = 1; row <= rows; row++) {
    if (cell[row, 1] != "servers" || substr(own, 1, length(cell[row, 2])) != cell[row, 2]) continue
    rest = substr(own, length(cell[row, 2]) + 1)
    for (at = 2; at < length(rest); at++) {
      if (index(substr(rest, at), cell[row, 3]) != 1) continue
      name = "mcp__" substr(rest, 1, at - 1) "__" substr(rest, at + length(cell[row, 3]))
      readings = readings name "\n"
      if (first == "" && (ENVIRON["CTRL_MATCHER"] == "" ? cell[row, 2] != "" : is_matched(name))) first = name
    }
  }
  return first == "" ? own : first
}
function has_failed(call,    row, is_known) {
  is_known = 0
  for (row = 1; row <= rows; row++)
    if (cell[row, 1] == "failure" && is_for(row, 4) && (is_known = 1) && get(call, cell[row, 2]) ~ cell[row, 3]) {
      if (!find(call, "error")) set(call, "error", find(call, cell[row, 2]))
      return 1
    }
  return is_known && find(call, "error")
}
function absolute(path) {
  if (path ~ /^(\/|[A-Za-z]:)/) return path
  if (path ~ /^~\//) return ENVIRON["HOME"] substr(path, 2)
  sub(/^\.\//, "", path)
  return cwd "/" path
}
function add_call(call,    path) {
  if ((path = get(call, "tool_input.file_path")) != "") set(call, "tool_input.file_path", string(absolute(path)))
  if (is_matched(get(call, "tool_name"))) calls[++call_count] = written(call)
}
function add_patched_file(call, change, path, removed, added) {
  set(call, "tool_name", string(change == "Add File" ? "Write" : "Edit"))
  set(call, "tool_input", new_node("{", ""))
  set(call, "tool_input.file_path", string(path))
  if (change == "Add File") set(call, "tool_input.content", string(added))
  else { set(call, "tool_input.old_string", string(removed)); set(call, "tool_input.new_string", string(added)) }
  add_call(call)
}
# Claude Code has no patches, so the hook runs once for each file in one.
function add_patch(call, patch,    lines, total, i, change, path, removed, removals, added, additions, sign) {
  total = split(patch, lines, /\r?\n/)
  path = ""; split("", removed); split("", added)
  for (i = 1; i <= total + 1; i++) {
    if (i > total || match(lines[i], /^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to): /)) {
      sign = RLENGTH
      if (path != "") add_patched_file(call, change, path, joined(removed, 1, removals), joined(added, 1, additions))
      change = substr(lines[i], 1, sign - 2); sub(/^[ \t*]*/, "", change)
      path = substr(lines[i], sign + 1); sub(/[ \t]+$/, "", path)
      removals = additions = 0
      continue
    }
    sign = substr(lines[i], 1, 1)
    if (sign == "-" || sign == " ") removed[++removals] = substr(lines[i], 2) "\n"
    if (sign == "+" || sign == " ") added[++additions] = substr(lines[i], 2) "\n"
  }
}
function find_folders(call,    row) {
  project = ""
  for (row = 1; row <= rows; row++)
    if (cell[row, 1] == "folder") project = substr(ENVIRON["CTRL_HOOKS"], 1, length(ENVIRON["CTRL_HOOKS"]) - length(cell[row, 2]) - 1)
  sub(/\/\.$/, "", project)
  if (get(call, "cwd") == "") set(call, "cwd", string(project == "" ? ENVIRON["PWD"] : project))
  cwd = get(call, "cwd")
}
# Fills calls[], which stays empty if Claude Code would not have run the hook.
function translate(call,    row, patch, list, i) {
  copy_fields(call, 0)
  find_folders(call)
  set(call, "hook_event_name", string(event))
  tool = find(call, "tool_name") ? tool_name(get(call, "tool_name")) : "-"
  own_input = find(call, "tool_input") ? written(find(call, "tool_input")) : "{}"
  copy_fields(call, 1)
  for (row = 1; row <= rows; row++) {
    if (cell[row, 1] == "skip" && is_for(row, 3) && find(call, cell[row, 2])) return
    if (cell[row, 1] == "skip-empty" && is_for(row, 3) && get(call, cell[row, 2]) == "") return
    if (cell[row, 1] == "value" && get(call, cell[row, 2]) == cell[row, 3]) set(call, cell[row, 2], string(cell[row, 4]))
    if (cell[row, 1] == "subject" && cell[row, 2] == event && !is_matched(get(call, cell[row, 3]))) return
  }
  if (tool == "-") { calls[++call_count] = written(call); return }
  if (event ~ /^PostToolUse/ && (has_failed(call) || find(call, "error") > 0) != (event == "PostToolUseFailure")) return
  set(call, "tool_name", string(tool))
  if (tool == "WebFetch" && !find(call, "tool_input.url") && match(patch = get(call, "tool_input.prompt"), /https?:\/\/[^ \t\n]+/))
    set(call, "tool_input.url", string(substr(patch, RSTART, RLENGTH)))
  list = find(call, "tool_input")
  for (i = 1; i <= sizes[list] && tool ~ /^(Edit|Write)$/ && !find(call, "tool_input.file_path"); i++)
    if ((patch = get(list, keys[list, i])) ~ /\*\*\* Begin Patch/) { is_patch = 1; add_patch(call, patch); return }
  if (!(list = find(call, "tool_input.replacements"))) add_call(call)
  for (i = 1; i <= sizes[list]; i++) { is_patch = 1; set(call, "tool_input", member(list, i)); copy_fields(call, 1); add_call(call) }
}
