name: ctrl

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install ctrl
        env:
          CTRL_VERSION: vVERSION
          # The address that ends in /releases/download, and the checksum of the archive, from that release's SHA256SUMS.
          CTRL_RELEASES: ${{ vars.CTRL_RELEASES }}
          CTRL_SHA256: ${{ vars.CTRL_SHA256 }}
          CTRL_GIT: ${{ vars.CTRL_GIT }}
        run: |
          if [ -z "${CTRL_RELEASES:-}" ]; then
            cargo install --locked --git "${CTRL_GIT:?set this repository variable}" ctrlshft
            exit
          fi
          name=ctrlshft-$CTRL_VERSION-$(uname -m)-unknown-linux-musl
          sum=${CTRL_SHA256:?set this repository variable}
          cd "$RUNNER_TEMP"
          curl --fail --silent --show-error --location --retry 3 --output ctrl.tar.gz "$CTRL_RELEASES/$CTRL_VERSION/$name.tar.gz"
          echo "${sum%% *}  ctrl.tar.gz" | sha256sum --check --strict
          tar xzf ctrl.tar.gz
          echo "$RUNNER_TEMP/$name" >> "$GITHUB_PATH"
      - name: Check that the clients' files match their sources
        env:
          # For private packs: a token that may read them. Git gives it only to this host.
          CTRL_PACK_TOKEN: ${{ secrets.CTRL_PACK_TOKEN }}
          GIT_CONFIG_COUNT: '1'
          GIT_CONFIG_KEY_0: credential.${{ vars.CTRL_PACK_HOST || github.server_url }}.helper
          GIT_CONFIG_VALUE_0: '!f() { test -z "$CTRL_PACK_TOKEN" || printf "username=x-access-token\npassword=%s\n" "$CTRL_PACK_TOKEN"; }; f'
        run: COMMAND
