# JSON as a tree of numbered nodes; 0 is none. A string stays escaped, with \001 after each escaped
# backslash and \002 for each escaped quote, so that a long one is never walked a character at a time.
function new_node(type, text) { types[++nodes] = type; texts[nodes] = text; sizes[nodes] = 0; return nodes }
function member(parent, key) { return (parent, key) in members ? members[parent, key] : 0 }
function put(parent, key, child) {
  if (!member(parent, key)) keys[parent, ++sizes[parent]] = key
  return members[parent, key] = child
}
function attach(node) {
  if (nesting == 0) { if (root) is_broken = 1; root = node }
  else put(open[nesting], types[open[nesting]] == "[" ? sizes[open[nesting]] + 1 : pending, node)
  return node
}
function parse(source,    pieces, total, i, at, rest, c, node) {
  gsub(/\\\\/, "&\001", source); gsub(/\\"/, "\002", source)
  # Some awks split at a newline too, whatever the separator.
  gsub(/\n/, " ", source)
  total = split(source, pieces, "\"")
  root = nesting = is_broken = 0
  for (i = 1; i <= total && !is_broken; i++) {
    if (i % 2 == 0) {
      if (pieces[i + 1] ~ /^[ \t\r\n]*:/) pending = pieces[i]; else attach(new_node("\"", pieces[i]))
      continue
    }
    for (at = 1; (c = substr(pieces[i], at, 1)) != "" && !is_broken; at++) {
      if (c == "{" || c == "[") { node = attach(new_node(c, "")); open[++nesting] = node }
      else if (c == "}" || c == "]") is_broken = --nesting < 0
      else if (c !~ /[ \t\r\n,:]/) {
        rest = substr(pieces[i], at, 400)
        if (!match(rest, /^(true|false|null|-?[0-9][-+.0-9eE]*)/)) is_broken = 1
        else { attach(new_node("word", substr(rest, 1, RLENGTH))); at += RLENGTH - 1 }
      }
    }
  }
  return is_broken || nesting > 0 || total % 2 == 0 ? 0 : root
}
# Halving keeps a long text from being copied once for each piece.
function joined(pieces, first, last,    middle) {
  if (first >= last) return first == last ? pieces[first] : ""
  middle = int((first + last) / 2)
  return joined(pieces, first, middle) joined(pieces, middle + 1, last)
}
function quoted(text) { gsub(/\001/, "", text); gsub(/\002/, "\\\"", text); return "\"" text "\"" }
function written(node,    i, parts) {
  if (types[node] == "\"") return quoted(texts[node])
  if (types[node] == "word") return texts[node]
  split("", parts)
  for (i = 1; i <= sizes[node]; i++)
    parts[i] = (i > 1 ? "," : "") (types[node] == "{" ? quoted(keys[node, i]) ":" : "") written(member(node, keys[node, i]))
  return types[node] joined(parts, 1, sizes[node]) (types[node] == "{" ? "}" : "]")
}
# A path is keys with dots between them. The members of a list are numbered from 1.
function find(node, path,    steps, total, i) {
  total = split(path, steps, ".")
  for (i = 1; i <= total; i++) node = member(node, steps[i])
  return node
}
function set(node, path, value,    steps, total, i) {
  total = split(path, steps, ".")
  for (i = 1; i < total; i++)
    node = types[member(node, steps[i])] == "{" ? member(node, steps[i]) : put(node, steps[i], new_node("{", ""))
  put(node, steps[total], value)
}
function string(text) {
  gsub(/\\/, "&&\001", text); gsub(/"/, "\002", text)
  gsub(/\n/, "\\n", text); gsub(/\t/, "\\t", text); gsub(/[\003-\037]/, "", text)
  return new_node("\"", text)
}
function hex(digits,    i, value) {
  value = 0
  for (i = 1; i <= 4; i++) value = value * 16 + index("0123456789abcdef", tolower(substr(digits, i, 1))) - 1
  return value
}
function utf8(code,    bytes, room) {
  if (code < 128) return code < 3 ? "" : code == 92 ? "\001" : sprintf("%c", code)
  bytes = ""
  for (room = 64; code >= room; room /= 2) { bytes = sprintf("%c", 128 + code % 64) bytes; code = int(code / 64) }
  return sprintf("%c", 256 - 2 * room + code) bytes
}
function get(node, path,    text, pieces, total, i, code, high) {
  text = texts[find(node, path)]
  gsub(/\\\\\001/, "\001", text); gsub(/\002/, "\"", text); gsub(/\\\//, "/", text)
  gsub(/\\n/, "\n", text); gsub(/\\t/, "\t", text); gsub(/\\r/, "\r", text); gsub(/\\[bf]/, "", text)
  total = split(text, pieces, /\\u/)
  high = 0
  for (i = 2; i <= total; i++) {
    code = hex(pieces[i])
    if (code >= 55296 && code < 56320) { high = code; pieces[i] = ""; continue }
    pieces[i] = utf8(high ? (high - 55296) * 1024 + code + 9216 : code) substr(pieces[i], 5)
    high = 0
  }
  text = joined(pieces, 1, total)
  gsub(/\001/, "\\", text)
  return text
}
# The rows that the script around this program has gathered, as cell[row, column].
function read_rows(    lines, row, column, cells, width) {
  rows = split(ENVIRON["CTRL_ROWS"], lines, "\n")
  for (row = 1; row <= rows; row++) {
    width = split(lines[row], cells, "\t")
    for (column = 1; column <= width; column++) cell[row, column] = cells[column]
  }
}
