#!/usr/bin/env bash
# The steps of action.yml. Its inputs arrive in variables, so they stay text.
set -euo pipefail

root=$RUNNER_TEMP/ctrl-action

case $1 in
  key)
    # A branch or a tag may move, so the cache goes by the source itself.
    cd "$GITHUB_ACTION_PATH"
    key=$(find Cargo.* build.rs src modules clients -type f | LC_ALL=C sort |
      git hash-object --stdin-paths --no-filters | git hash-object --stdin)
    echo "key=$key" >>"$GITHUB_OUTPUT"
    ;;
  install)
    cd "$GITHUB_ACTION_PATH"
    rust=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)
    rustup toolchain install "$rust" --profile minimal --no-self-update
    AWS_LC_SYS_PREBUILT_NASM=1 cargo "+$rust" install --locked --path . --bin ctrl --root "$root"
    ;;
  drift)
    flags=(--locked --format github)
    [[ -z $INPUT_MANIFEST ]] || flags+=("--manifest=$INPUT_MANIFEST")
    case $INPUT_STRICT in
      true) flags+=(--strict) ;;
      false) ;;
      *)
        echo "::error::the input strict must be true or false"
        exit 64
        ;;
    esac
    exec "$root/bin/ctrl" drift "${flags[@]}"
    ;;
esac
