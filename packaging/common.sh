# shellcheck shell=bash disable=SC2034
# What the scripts of this folder share.

umask 022
top=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Rust's target, npm's system and processor, the wheel's tags, Debian's architecture, and `uname -sm`.
platforms='x86_64-unknown-linux-musl linux x64 manylinux_2_17_x86_64.musllinux_1_1_x86_64 amd64 Linux-x86_64
aarch64-unknown-linux-musl linux arm64 manylinux_2_17_aarch64.musllinux_1_1_aarch64 arm64 Linux-aarch64
aarch64-apple-darwin darwin arm64 macosx_11_0_arm64 - Darwin-arm64
x86_64-apple-darwin darwin x64 macosx_10_12_x86_64 - Darwin-x86_64
x86_64-pc-windows-msvc win32 x64 win_amd64 - -'

of_crate() { sed -n "/^$1 = /{s/^[^\"]*\"//; s/\"$//; p; q;}" "$top/Cargo.toml"; }
name=$(of_crate name) version=$(of_crate version) summary=$(of_crate description) license=$(of_crate license)

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Packs the folder $1 into the folder $2. Standard input has the fields that its package.json alone has.
npm_pack() {
  jq --arg version "$version" --arg description "$summary" --arg license "$license" \
    '. + {version: $version, description: $description, license: $license}' >"$1/package.json"
  cp "$top"/LICENSE-* "$1"
  npm pack --silent --pack-destination "$2" "$1" >/dev/null
}
