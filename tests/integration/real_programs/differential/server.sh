#!/bin/sh
# An MCP server with two tools. It notes the argument and the variable that it was given.
printf '%s|%s' "$2" "$SETTING" >"$1/seen/server"
tool() { printf '{"name":"%s","description":"A tool.","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}' "$1"; }
while IFS= read -r line; do
  id=$(printf '%s' "$line" | sed -nE 's/.*"id": ?([0-9]+|"[^"]*").*/\1/p')
  case $line in
    *'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) answer="\"result\":{\"tools\":[$(tool read_rows),$(tool drop_table)]}" ;;
    *'"read_rows"'*) answer='"result":{"content":[{"type":"text","text":"done-by-read_rows"}]}' ;;
    *'"drop_table"'*) answer='"result":{"content":[{"type":"text","text":"done-by-drop_table"}]}' ;;
    *) answer='"error":{"code":-32601,"message":"No such method."}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done
