name: Long checks

on:
  schedule:
    - cron: "17 2 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  long:
    name: ${{ matrix.check }} ${{ matrix.part }}
    runs-on: ubuntu-latest
    timeout-minutes: 340
    strategy:
      fail-fast: false
      matrix:
        check: [faults, cluster, histories, soak, sanitizer, 32bit, loom, fuzz]
        part: [""]
        include:
          - { check: mutants, part: 1/2 }
          - { check: mutants, part: 2/2 }
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: matrix.check == '32bit'
        run: sudo apt-get update && sudo apt-get install -y gcc-multilib
      - run: .ci/long ${{ matrix.check }}
        env:
          SLOTWHEEL_MUTANTS_PART: ${{ matrix.part }}
