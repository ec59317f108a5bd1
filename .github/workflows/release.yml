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
      - name: Pack
        run: |
          name=ctrlshft-$GITHUB_REF_NAME-$TARGET
          mv staged/bin "$name"
          cp README.md LICENSE-* "$name"
          mkdir dist
          if [[ $RUNNER_OS == Windows ]]; then 7z a "dist/$name.zip" "$name"; else tar czf "dist/$name.tar.gz" "$name"; fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Pack the man pages and completions
        run: |
          tar xzf ctrlshft-*-x86_64-unknown-linux-musl.tar.gz --strip-components 1 --one-top-level=programs
          mkdir completions
          for program in ctrl shft; do
            "programs/$program" man-pages man1
            "programs/$program" completions bash > "completions/$program.bash"
            "programs/$program" completions zsh > "completions/_$program"
            "programs/$program" completions fish > "completions/$program.fish"
            "programs/$program" completions powershell > "completions/$program.ps1"
          done
          tar czf "ctrlshft-$GITHUB_REF_NAME-manual.tar.gz" man1 completions
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum ctrlshft-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ctrlshft-* SHA256SUMS
