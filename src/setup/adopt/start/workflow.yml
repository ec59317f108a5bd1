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
          CTRL_GIT: ${{ vars.CTRL_GIT }}
        run: cargo install --locked --git "${CTRL_GIT:?set this repository variable}" ctrlshft
      - name: Check that the clients' files match their sources
        run: COMMAND
