# Shows on each pull request who would gain and lose access. Copy it to
# .github/workflows/ in the repository that holds your policy, and set env.
name: Policy diff

# Not pull_request_target: nothing here needs a secret, or the right to write.
on: pull_request

permissions:
  contents: read

env:
  # The directory of manifests. A RouteMap among them is compared too.
  POLICY: policy
  # If there are teams, their folders, as a path from that directory.
  # KUBE_EXTAUTHZ_TEAMS: ../teams
  # Pin this to the version that you serve with.
  VERSION: latest

jobs:
  diff:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
    # This is the pull request merged into its base, which is the first parent.
    - uses: actions/checkout@v5
      with:
        path: new
        fetch-depth: 2
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false
    - name: Install kube-extauthz
      run: go install "github.com/kube-extauthz/kube-extauthz/cmd/kube-extauthz@$VERSION"
    - name: Check out the base
      run: git -C new worktree add --detach ../old HEAD^1
    # Names from the policy go from file to file, and never through an expression or a shell word.
    - name: Compare
      run: |
        status=0
        kube-extauthz diff "old/$POLICY" "new/$POLICY" -o markdown >diff.md 2>errors.txt || status=$?
        cat diff.md >>"$GITHUB_STEP_SUMMARY"
        # The runner would obey a workflow command in an error's text.
        pause=$(openssl rand -hex 16)
        echo "::stop-commands::$pause"
        cat errors.txt
        echo "::$pause::"
        case $status in
          0) ;;
          1) echo "::warning title=Policy diff::This pull request changes access. The job's summary lists how." ;;
          *) exit "$status" ;;
        esac
