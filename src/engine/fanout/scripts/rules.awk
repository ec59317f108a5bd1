# Judges a tool call by the permission rules, as Claude Code does.
function covers(row, kind, text) { return cell[row, 2] == kind && text ~ ("^(" cell[row, 3] ")$") }
function hit(row) { if (!(cell[row, 1] in hits)) hits[cell[row, 1]] = row; covered[cell[row, 4]] = 1 }
function check(kind, text,    row) {
  for (row = 1; row <= rows; row++) if (covers(row, kind, text) && !is_asked_for(row)) hit(row)
}
# The client itself asks about a command that matches as it is written, or only if the whole line is plain words too.
function is_asked_for(row) {
  return covers(row, "command", as_written) && (cell[row, 1] == "ask-if-hidden" || (cell[row, 1] == "ask-unless-plain" && is_plain))
}
function tidy(path,    total, i, parts, kept, count) {
  if (match(path, /^(~|\$HOME|\$[{]HOME[}])(\/|$)/)) path = ENVIRON["HOME"] "/" substr(path, RLENGTH + 1)
  total = split(path ~ /^\// ? path : folder "/" path, parts, "/")
  count = 0
  for (i = 1; i <= total; i++)
    if (parts[i] == "..") count -= (count > 0)
    else if (parts[i] != "" && parts[i] != ".") kept[++count] = parts[i]
  path = ""
  for (i = 1; i <= count; i++) path = path "/" kept[i]
  return path
}
function real(path,    command, target) {
  command = path; gsub(/\047/, "\047\"\047\"\047", command)
  command = "readlink -f \047" command "\047 2>/dev/null"
  if ((command | getline target) <= 0) target = path
  close(command)
  return target
}
# As in a gitignore file, the last row that matches decides, and nothing comes back out of a folder that is shut.
function check_below(kind, anchor, base, path, only,    parts, total, i, row, last, decision) {
  if (index(path "/", base "/") != 1) return
  total = split(tolower(substr(path, length(base) + 2)), parts, "/")
  for (i = 0; i <= total; i++) {
    anchor = anchor (i ? parts[i] "/" : "")
    split("", last)
    for (row = 1; row <= rows; row++) {
      if (!covers(row, kind, anchor)) continue
      if (cell[row, 1] == "if") hit(row)
      else if (cell[row, 1] ~ /^not-/) delete last[substr(cell[row, 1], 5)]
      else if (only == "" || cell[row, 1] == only) last[cell[row, 1]] = row
    }
    for (decision in last) hit(last[decision])
  }
}
function check_spelling(kind, path, only, top) {
  check_below(kind, "/", "", path, only); check_below(kind, "~/", ENVIRON["HOME"], path, only); check_below(kind, "./", top, path, only)
}
# A link is judged with what it leads to.
function check_path(kind, path, only) {
  if (path == "" || !(kind in kinds)) return
  path = tidy(path)
  if (real_project == "") real_project = real(project)
  check_spelling(kind, path, only, project)
  check_spelling(kind, real(path), only, real_project)
  if (index(cwd "/", project "/") != 1) check_below(kind, "./", cwd, path, only)
}
# These are the programs that Claude Code knows. Only a deny rule reaches into the shell.
function check_files(name, first, rest,    i, is_operand, wants_pattern, option) {
  if (name == "git") name = words[++first] ~ /^(diff|grep)$/ ? words[first] : ""
  wants_pattern = name ~ /^(e?grep|rg|sed|awk|jq)$/ && rest !~ / (-[ef]|--regexp|--file|--expression|--files)([ =]|$)/
  is_operand = 0
  for (i = first + 1; i <= size; i++) {
    option = is_operand ? "" : words[i]
    if (name == "find" && option ~ /^([(!]|-[^HLP])/) break
    if (option ~ /^-./) {
      is_operand = option == "--"
      if (name ~ /^(e?grep|rg|sed|awk|jq)$/ && option ~ /^(-f|--file)(=|$)/) check_path("read", option ~ /=/ ? substr(option, index(option, "=") + 1) : words[++i], "deny")
      else if ((name " " option) ~ WITH_VALUE) i++
      continue
    }
    if (wants_pattern) { wants_pattern = 0; continue }
    if (name ~ READERS && (name !~ /^(cp|mv)$/ || i < size)) check_path("read", words[i], "deny")
    if (name ~ WRITERS || (name == "sed" && rest ~ / -(i|-in-place)/)) check_path("edit", words[i], "deny")
  }
}
function end_word() {
  if (!has_word) return
  if (redirect != "") check_path(redirect, word, "deny"); else words[++size] = word
  word = redirect = ""; has_word = 0
}
function end_command(text, at,    first, i, name, rest, wrapper, next_folder) {
  end_word()
  as_written = substr(text, start, at - start); start = at + 1
  gsub(/^([ \t]|[!{] |(if|then|elif|else|while|until|do) )*|[ \t]+$/, "", as_written)
  check("command", as_written)
  wrapper = ""
  for (first = 1; first <= size; first++) {
    name = words[first]; rest = ""
    for (i = first + 1; i <= size; i++) rest = rest " " words[i]
    check("command", name rest)
    if (name ~ /^[A-Za-z_][A-Za-z0-9_]*=/) continue
    if (sub(/.*\//, "", name)) check("command", name rest)
    if (name == "command" && words[first + 1] ~ /^-[vV]$/) break
    if ((wrapper " " name) ~ WITH_VALUE) first++
    if (name ~ WRAPPERS) { if (name !~ /^-/) wrapper = name; continue }
    check_files(name, first, rest)
    if (name == "cd") {
      next_folder = words[size] == "-" ? last_folder : tidy(first < size ? words[size] : "~")
      last_folder = folder; folder = next_folder
    }
    break
  }
  size = 0
}
function add(c) { word = word c; has_word = 1 }
# Splits at operators outside quotes. A substitution inside double quotes is a command too.
function check_shell(text,    i, c, quote, outer, level, width, has_escapes) {
  is_plain = text !~ /[<>$`(){}*?\\]|(^|[;\n] *)(if|for|while|until|case) |(^|[;&|\n] *)[A-Za-z_0-9]+=/
  # Only a rule with an operator in it is about the whole line.
  as_written = text
  for (i = 1; i <= rows; i++) if (cell[i, 3] ~ /[;&<>`]|\\[|$]/ && covers(i, "command", text) && !is_asked_for(i)) hit(i)
  width = length(text); quote = ""; level = 0; start = 1
  for (i = 1; i <= width; i++) {
    c = substr(text, i, 1)
    if (quote == "\047") { if (c == quote) quote = ""; else add(c == "\\" && has_escapes ? substr(text, ++i, 1) : c) }
    else if (c == "\\") { c = substr(text, ++i, 1); if (c != "\n") add(c) }
    else if (c == "(" && (quote == "" || substr(text, i - 1, 1) == "$")) { end_command(text, i); outer[++level] = quote; outer[level, "folder"] = folder; quote = "" }
    else if (c == "`") { end_command(text, i); if (outer["`"] != "") { quote = outer["`"]; outer["`"] = "" } else { outer["`"] = quote; quote = "" } }
    else if (quote != "") { if (c == quote) quote = ""; else add(c) }
    else if (c == ")") { end_command(text, i); if (level > 0) { folder = outer[level, "folder"]; quote = outer[level--] } }
    else if (c == "\"" || c == "\047") { has_escapes = c == "\047" && sub(/[$]$/, "", word); quote = c; add("") }
    else if (c == "#" && !has_word) { while (i < width && substr(text, i + 1, 1) != "\n") i++ }
    else if (substr(text, i, 2) == "<<" && match(substr(text, i), /^<<-? *["\047]?[A-Za-z_][A-Za-z0-9_]*["\047]?/)) {
      text = without_document(text, i, RLENGTH); width = length(text)
    }
    else if (c == "<" || c == ">") {
      if (word ~ /^[0-9]$/) { word = ""; has_word = 0 }
      end_word(); redirect = c == "<" ? "read" : "edit"
      if (substr(text, i + 1, 1) ~ /[&|]/) i++
    }
    else if (c ~ /[;&|\n]/) end_command(text, i)
    else if (c ~ /[ \t\r]/) end_word()
    else add(c)
  }
  end_command(text, i)
}
# The lines of a here-document are text, and may hold a lone quote.
function without_document(text, at, width,    mark, rest, line) {
  mark = substr(text, at, width); gsub(/[^A-Za-z0-9_]/, "", mark)
  rest = substr(text, at + width) "\n"
  line = substr(rest, 1, index(rest, "\n"))
  rest = substr(rest, length(line))
  return substr(text, 1, at - 1) " " line (match(rest, "\n[ \t]*" mark "\n") ? substr(rest, RSTART + RLENGTH) : rest)
}
function check_hosts(text,    host) {
  while (match(text, /:\/\/[^\/" ?#\\]+/)) {
    host = tolower(substr(text, RSTART + 3, RLENGTH - 3)); text = substr(text, RSTART + RLENGTH)
    sub(/.*@/, "", host); sub(/\.?(:[0-9]*)?$/, "", host)
    check("domain", host)
  }
}
function check_call(tool, input,    names, i, path) {
  check("tool", tool)
  for (i = split(ENVIRON["CTRL_TOOL_READINGS"], names, "\n"); i > 0; i--) if (names[i] != "") check("tool", names[i])
  for (i = 1; i <= sizes[input] && "argument" in kinds; i++) check("argument", tool " " keys[input, i] ":" get(input, keys[input, i]))
  path = get(input, find(input, "file_path") ? "file_path" : "path")
  if (tool == "Bash") check_shell(get(input, "command"))
  if (tool == "WebFetch") check_hosts(written(input))
  if (tool ~ /^(Read|Grep|Glob)$/) check_path("read", path, "")
  if (tool ~ /^(Edit|Write)$/) { check_path("edit", path, ""); check_path("read", path, "deny") }
  check_path(tool, path, "")
}
function decide(decision, row,    reply) {
  reply = new_node("{", "")
  set(reply, "hookSpecificOutput.hookEventName", string("PreToolUse"))
  set(reply, "hookSpecificOutput.permissionDecision", string(decision))
  set(reply, "hookSpecificOutput.permissionDecisionReason", string("The " decision " rule " cell[row, 4] " covers this."))
  print written(reply)
  exit
}
{ everything = everything $0 "\n" }
END {
  READERS = "^(cat|head|tail|ls|find|stat|file|sort|uniq|wc|cut|paste|column|diff|cmp|comm|awk|sed|e?grep|rg|jq|cd|cp|mv|tr|strings|hexdump|od|base64|nl|tac|rev|fold|expand|(sha1|sha256|md5)sum)$"
  WRITERS = "^(tee|rm|rmdir|cp|mv|touch|mkdir)$"
  WRAPPERS = "^(!|[{]|if|then|elif|else|while|until|do|time|command|builtin|noglob|exec|env|nice|nohup|stdbuf|sudo|timeout|xargs|-.*|[0-9.]+[smh]?)$"
  # The options whose value is the next word.
  WITH_VALUE = "^((e?grep|rg) (-[eABCmgtT]|--(regexp|i?glob|type|type-not|include|exclude|exclude-dir|max-count|max-depth|context))|sed -e|awk -[Fv]"
  WITH_VALUE = WITH_VALUE "|(head|tail) -[nc]|cut -[dfc]|sort -[kt]|(ls|diff) (-I|-x|--ignore|--exclude)"
  WITH_VALUE = WITH_VALUE "|sudo (-[ugCDhpRTU]|--(user|group))|timeout (-[sk]|--(signal|kill-after))|env (-[uC]|--(unset|chdir))|xargs -[IadELnPs]|stdbuf -[ioe]|exec -a)$"
  read_rows()
  for (each = 1; each <= rows; each++) {
    kinds[cell[each, 2]] = 1
    # Not every awk reads these escapes in a pattern that comes from a string.
    gsub(/\\200-\\277/, "\200-\277", cell[each, 3])
  }
  given = parse(everything)
  project = ENVIRON["CLAUDE_PROJECT_DIR"]
  last_folder = folder = cwd = find(given, "cwd") ? get(given, "cwd") : project
  if (project == "") project = cwd
  if (get(given, "tool_input.workdir") != "") folder = tidy(get(given, "tool_input.workdir"))
  check_call(get(given, "tool_name"), find(given, "tool_input"))
  if (ENVIRON["CTRL_IF"] != "") exit !(("if " ENVIRON["CTRL_IF"]) in covered)
  if ("deny" in hits) decide("deny", hits["deny"])
  if ("ask" in hits) decide("ask", hits["ask"])
  for (each in hits) if (each ~ /^ask-/) decide("ask", hits[each])
}
