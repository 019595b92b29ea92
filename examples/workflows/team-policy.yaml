# Holds a team's folder to the platform's policy on each pull request, so that the gateway will load
# what is merged. Copy it to .github/workflows/ in the team's repository, and set env and repository.
name: Team policy

on: pull_request

permissions:
  contents: read

env:
  # The Team's name, and its folder in this repository.
  TEAM: payments
  FOLDER: authz
  # The server's --policy, in the platform's repository.
  POLICY: policy
  # Give the server's other policy flags in the same way.
  # KUBE_EXTAUTHZ_ROUTES: platform/routes
  # Pin this to the version that the platform serves with.
  VERSION: latest

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
    # Side by side, so that none of the team's files can pass for the platform's.
    - uses: actions/checkout@v5
      with:
        path: team
        persist-credentials: false
    # For a private repository, add a read-only deploy key as ssh-key.
    - uses: actions/checkout@v5
      with:
        repository: example/gateway-policy
        path: platform
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false
    - name: Install kube-extauthz
      run: go install "github.com/kube-extauthz/kube-extauthz/cmd/kube-extauthz@$VERSION"
    - name: Lint, and run the folder's PolicyTests
      run: |
        # The runner would obey a workflow command in an error's text.
        pause=$(openssl rand -hex 16)
        echo "::stop-commands::$pause"
        trap 'echo "::$pause::"' EXIT
        kube-extauthz lint --policy "platform/$POLICY" --team "$TEAM=team/$FOLDER"
        kube-extauthz test --policy "platform/$POLICY" --team "$TEAM=team/$FOLDER"
