name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-latest }
          - { target: x86_64-apple-darwin, runner: macos-latest }
          - { target: x86_64-pc-windows-msvc, runner: windows-latest }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: stable
      AWS_LC_SYS_PREBUILT_NASM: '1'
      CC_x86_64_unknown_linux_musl: musl-gcc
      CC_aarch64_unknown_linux_musl: musl-gcc
    steps:
      # The modules are embedded byte for byte, and hold shell scripts.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --target "$TARGET" --no-self-update
      - name: Check that the tag is the crate's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid | sed 's/.*[#@]//')"
      - if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -qq musl-tools
      - run: cargo install --locked --path . --target "$TARGET" --root staged --no-track
      - name: Check that both programs are static
        if: runner.os == 'Linux'
        run: for program in ctrl shft; do file "staged/bin/$program" | grep -E 'static(ally|-pie) linked'; done
      - name: Converge an empty home
        if: matrix.target != 'x86_64-apple-darwin'
        run: |
          staged/bin/shft --version
          staged/bin/ctrl bootstrap --yes --home "$RUNNER_TEMP/home"
          staged/bin/ctrl drift --manifest "$RUNNER_TEMP/home/dotfiles/manifest.kdl" --home "$RUNNER_TEMP/home"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: staged/bin/

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: programs
      - name: Make the packages
        run: |
          pipx install wheel
          chmod +x programs/*/*
          packaging/manual programs/x86_64-unknown-linux-musl manual
          for folder in programs/*; do packaging/pack "${folder#*/}" "$folder" manual dist; done
          packaging/finish "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" manual dist
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
