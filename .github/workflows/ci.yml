# Runs every check on a pull request.
name: CI

on:
  pull_request:

permissions: {}

# A new push to a pull request cancels the run for the push before.
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      # The test cluster's node needs root. sudo resets the environment, so tell it where Rust is.
      - name: Run .ci/run as root
        run: >-
          sudo env "PATH=$PATH" "RUSTUP_TOOLCHAIN=$RUSTUP_TOOLCHAIN"
          "RUSTUP_HOME=$(rustup show home)" "CARGO_HOME=${CARGO_HOME:-$HOME/.cargo}"
          .ci/run

  # A release also builds the command line for macOS, which .ci/run does not compile.
  macos:
    runs-on: macos-15
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo check --locked --package stanchion
