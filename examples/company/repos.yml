# Checks or updates every repository of an organization that has the topic `ctrl`. Each job takes its share of them.
name: ctrl repos

on:
  schedule:
    - cron: '17 5 * * 1'
  workflow_dispatch:
    inputs:
      ref:
        description: The tag to move the pack to. Leave it empty to only check
        default: ''

permissions:
  contents: read

concurrency: ctrl-repos

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      # GitHub limits how fast one account opens pull requests. A rerun opens those that are missing.
      max-parallel: 4
      matrix:
        # About one for every 200 repositories.
        shard: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install ctrl
        env:
          CTRL_VERSION: v0.1.0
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
      - name: Clone this shard's repositories, and check or update them
        env:
          # A token that may read the pack, push branches and open pull requests.
          GH_TOKEN: ${{ secrets.CTRL_REPOS_TOKEN }}
          GH_ENTERPRISE_TOKEN: ${{ secrets.CTRL_REPOS_TOKEN }}
          GIT_CONFIG_COUNT: '1'
          GIT_CONFIG_KEY_0: credential.${{ github.server_url }}.helper
          GIT_CONFIG_VALUE_0: '!f() { printf "username=x-access-token\npassword=%s\n" "$GH_TOKEN"; }; f'
          SHARD: ${{ strategy.job-index }}
          SHARDS: ${{ strategy.job-total }}
          SOURCE: acme
          REF: ${{ inputs.ref }}
        run: |
          export GH_HOST=${GITHUB_SERVER_URL#*://}
          policy=$PWD/policy.kdl
          mkdir "$RUNNER_TEMP/repos" && cd "$RUNNER_TEMP/repos"
          # By its number, so that a repository stays in one shard while others come and go.
          gh api --paginate "orgs/$GITHUB_REPOSITORY_OWNER/repos?per_page=100" \
            --jq '.[] | select((.archived | not) and (.topics | index("ctrl"))) | "\(.id) \(.name)"' > ../all
          awk -v shard="$SHARD" -v shards="$SHARDS" '$1 % shards == shard { print "./" $2 }' ../all > ../mine
          mapfile -t repos < ../mine
          [ "${#repos[@]}" -gt 0 ] || exit 0
          # One that cannot be cloned is an error in the table below.
          cut -c3- ../mine | xargs -P 8 -I NAME git clone --quiet --filter=blob:none \
            "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY_OWNER/NAME.git" ./NAME || true
          if [ -z "$REF" ]; then
            ctrl repos status --policy "$policy" "${repos[@]}"
          else
            ctrl repos update --policy "$policy" --source "$SOURCE" --ref "$REF" --pr "${repos[@]}"
          fi
