name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # `.ci/released` reads old commits, and `cargo install --git` cannot fetch from a shallow clone.
          fetch-depth: 0
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      # The minimum version, and the one that the instruction counts were taken with.
      - run: rustup toolchain install 1.95 --profile minimal -c clippy -c rustfmt && rustup default 1.95
      - run: .ci/run
