name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade test builds the last release
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the tests' normal user make namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo env "PATH=$PATH" .ci/run

  macos:
    runs-on: macos-26
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: make developer CMAKE_FLAGS=-DHUTCH_WERROR=ON
      # A hosted runner cannot start the virtual machines of Apple's engine.
      - run: build/tests/unit
