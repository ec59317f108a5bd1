#!/bin/sh
# Installs ctrl and shft @VERSION@ in ~/.local/bin, or in the folder that is given. Needs curl and tar.
# The checksums stand in this script, so an archive from anywhere must be the one that was released.
set -eu

address=${CTRL_DOWNLOADS:-@ADDRESS@}
destination=${1:-$HOME/.local/bin}

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

folder='' sum=''
machine=$(uname -s)-$(uname -m)
case $machine in
  # archives
esac
[ -n "$sum" ] || fail "there is no build for $machine; cargo can make one"

mkdir -p "$destination"
# In the same folder, so that each program is replaced by one rename.
scratch=$(mktemp -d "$destination/.ctrl-install.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

curl --fail --silent --show-error --location --retry 3 --output "$scratch/archive" "$address/$folder.tar.gz" ||
  fail "cannot download $address/$folder.tar.gz"
case $machine in
  Darwin-*) found=$(shasum -a 256 <"$scratch/archive") ;;
  *) found=$(sha256sum <"$scratch/archive") ;;
esac
[ "${found%% *}" = "$sum" ] || fail "$folder.tar.gz has the wrong checksum, so nothing was installed"

tar xzf "$scratch/archive" -C "$scratch"
mv -f "$scratch/$folder/ctrl" "$scratch/$folder/shft" "$destination"
echo "Installed ctrl and shft @VERSION@ in $destination."
case :$PATH: in
  *:"$destination":*) ;;
  *) echo "That folder is not on your PATH. Add it in your shell's start-up file." ;;
esac
