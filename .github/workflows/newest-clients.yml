# Clients change weekly. This runs the proofs against their newest versions, so that a change shows before users meet it.
name: newest clients

on:
  schedule:
    - cron: '17 5 * * 1,4'
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  prove:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      CARGO_INCREMENTAL: '0'
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rust=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --component rustfmt --no-self-update
          echo "RUSTUP_TOOLCHAIN=$rust" >> "$GITHUB_ENV"
      - uses: mamba-org/setup-micromamba@v2
      # Each test runs in a network namespace of its own, which Ubuntu lets only root make.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the newest clients
        run: |
          tools=$(CLIENTS=newest .ci/install-tools)
          echo "CTRL_TEST_TOOLS=$tools" >> "$GITHUB_ENV"
          jq -r '.dependencies | to_entries[] | "- \(.key) \(.value)"' "$tools/../npm/package.json" >> "$GITHUB_STEP_SUMMARY"
      - name: Install the sandboxes
        run: |
          sandboxes=$(.ci/install-shft-tools)
          echo "CTRL_TEST_SHFT=$sandboxes" >> "$GITHUB_ENV"
      - name: Run the proofs
        run: >-
          cargo test --locked --no-fail-fast --test integration -- --ignored
          real_programs::clients real_programs::guards real_programs::probe real_programs::servers
          real_programs::behaviour real_programs::translation real_programs::differential shft::agents
