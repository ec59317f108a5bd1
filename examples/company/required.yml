# Keep this in the platform team's repository, and require it of every other with an organization's ruleset.
# The repository that is checked cannot change it, nor the policy that it names.
name: ctrl policy

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  policy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          submodules: true
      # Write the addresses and the checksum here, and not in variables: a repository can override those.
      - name: Install ctrl
        env:
          ARCHIVE: https://git.example.com/acme/ctrl/releases/download/v0.1.0/ctrlshft-v0.1.0-x86_64-unknown-linux-musl.tar.gz
          SHA256: the checksum of that archive
        run: |
          mkdir "$RUNNER_TEMP/ctrl" && cd "$RUNNER_TEMP/ctrl"
          curl --fail --silent --show-error --location --retry 3 --output ctrl.tar.gz "$ARCHIVE"
          echo "$SHA256  ctrl.tar.gz" | sha256sum --check --strict
          tar xzf ctrl.tar.gz --strip-components 1
          echo "$PWD" >> "$GITHUB_PATH"
      - name: Check the repository against the policy
        env:
          POLICY: https://git.example.com/api/v3/repos/acme/agent-pack/contents/policy.kdl
          CTRL_POLICY_TOKEN: ${{ secrets.CTRL_PACK_TOKEN }}
          # For private packs: a token that may read them. Git gives it only to this host.
          CTRL_PACK_TOKEN: ${{ secrets.CTRL_PACK_TOKEN }}
          GIT_CONFIG_COUNT: '1'
          GIT_CONFIG_KEY_0: credential.${{ github.server_url }}.helper
          GIT_CONFIG_VALUE_0: '!f() { test -z "$CTRL_PACK_TOKEN" || printf "username=x-access-token\npassword=%s\n" "$CTRL_PACK_TOKEN"; }; f'
        run: ctrl drift --locked --format github --policy "$POLICY"
