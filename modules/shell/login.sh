if [ -n "${BASH_VERSION-}" ] && [ -x "${XDG_STATE_HOME:-$HOME/.local/state}/ctrl/bin/ctrl" ]; then
  eval "$("${XDG_STATE_HOME:-$HOME/.local/state}/ctrl/bin/ctrl" shell-init bash)"
fi
