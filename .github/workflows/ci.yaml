name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run --without-public-policies, make long-checks]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        # go.mod names the oldest patch that builds. This takes the newest.
        go-version: "1.26"
        check-latest: true
    - uses: mamba-org/setup-micromamba@v2
      with:
        # The script calls the program, so no shell needs its hook.
        init-shell: none
    # The runner image has Chromium and ChromeDriver, and the pip with which .ci/with-envoy installs Envoy.
    - run: ${{ matrix.command }}
