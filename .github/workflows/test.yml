name: test

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      CARGO_INCREMENTAL: '0'
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the oldest supported Rust
        run: |
          rust=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --component clippy,rustfmt --no-self-update
          echo "RUSTUP_TOOLCHAIN=$rust" >> "$GITHUB_ENV"
      # The cases use GNU options. Before the system's folders, their PATH has the one that git is found in.
      - name: Put the GNU utilities beside git
        if: runner.os == 'macOS'
        run: |
          brew install coreutils diffutils findutils gnu-sed grep
          tools=$RUNNER_TEMP/gnu
          mkdir "$tools"
          ln -s "$(command -v git)" "$(brew --prefix diffutils)"/bin/* "$tools"
          for formula in coreutils findutils gnu-sed grep; do
            ln -s "$(brew --prefix "$formula")"/libexec/gnubin/* "$tools"
          done
          echo "$tools" >> "$GITHUB_PATH"
      - run: cargo test --locked --no-fail-fast
      - if: ${{ !cancelled() }}
        run: cargo fmt --check && cargo clippy --locked --all-targets -- -D warnings
