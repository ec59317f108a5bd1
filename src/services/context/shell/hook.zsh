_ctrl_hook() {
  if [[ -x ${_ctrl_program-} ]]; then
    eval "$("$_ctrl_program" context --export zsh 2>/dev/null)"
  fi
}
autoload -Uz add-zsh-hook
add-zsh-hook chpwd _ctrl_hook
