# Three workers share this repository's backlog each night. Copy this to .github/workflows/.
name: shft

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

# shft pushes with a token of its own App, never with the workflow's.
permissions:
  contents: read

jobs:
  work:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        worker: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install the sandbox and the agent
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq bubblewrap socat ripgrep
          # Ubuntu otherwise denies bubblewrap its user namespace.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global @anthropic-ai/sandbox-runtime @anthropic-ai/claude-code
      - name: Install ctrl and shft
        env:
          CTRL_GIT: ${{ vars.CTRL_GIT }}
        run: cargo install --locked --git "${CTRL_GIT:?set this repository variable}" ctrlshft
      - name: Work through the backlog
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GITHUB_APP_ID: ${{ vars.SHFT_APP_ID }}
          GITHUB_APP_PRIVATE_KEY_B64: ${{ secrets.SHFT_APP_PRIVATE_KEY_B64 }}
        # With `exec`, a cancelled job's signal reaches shft, which then gives its issue back.
        run: exec shft afk 3 --sandbox srt --max-cost 5
