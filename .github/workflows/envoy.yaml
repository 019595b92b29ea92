# The Compose stack in its containers. "make e2e" runs the same assertions on plain processes,
# which leaves out the images, users, mounts and networks.
name: Envoy

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  walkthrough:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - run: bash examples/compose/walkthrough.sh
