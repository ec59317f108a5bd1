# Bash has no hook for a change of folder, so this compares before each prompt.
_ctrl_folder=$PWD
_ctrl_hook() {
  local status=$?
  if [[ $PWD != "$_ctrl_folder" && -x ${_ctrl_program-} ]]; then
    _ctrl_folder=$PWD
    eval "$("$_ctrl_program" context --export bash 2>/dev/null)"
  fi
  return "$status"
}
if [[ ${PROMPT_COMMAND[*]-} != *_ctrl_hook* ]]; then
  # Where PROMPT_COMMAND is an array, this changes its first element and keeps the rest.
  # Where it is exported, a child shell has the text without the function, and skips the call.
  PROMPT_COMMAND="\${_ctrl_folder+_ctrl_hook}${PROMPT_COMMAND:+$'\n'$PROMPT_COMMAND}"
fi
