version: "2"
run:
  build-tags: [e2e, soak]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kube-extauthz/kube-extauthz]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, revive, unconvert, usestdlibvars, zerologlint]
  exclusions:
    rules:
    - {path: _test\.go, linters: [depguard]}
    # The benchmark is the yardstick, and stays as it was calibrated.
    - {path: loadbench/, linters: [errcheck, errorlint, revive]}
    # On a request's way to its verdict, not even "_" may drop an error. Elsewhere it may.
    - linters: [errcheck]
      source: '\b_\b.*=[^=]'
      path-except: '^(attributes|engines|extauthz|internal/(deadline|identity|policyrule|quote|review|routes|sar|selectors|snapshot|target|upstream|wire))/'
    - {linters: [errcheck], source: '\b_\b.*=[^=]', path: _test\.go}
  settings:
    errcheck: {check-blank: true}
    # Imports run one way: cmd -> cli -> serving -> extauthz -> engines -> attributes.
    depguard:
      rules:
        attributes:
          files: ["**/attributes/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/engines, desc: engines import attributes}
          - {pkg: github.com/kube-extauthz/kube-extauthz/extauthz, desc: extauthz imports attributes}
        engines:
          files: ["**/engines/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/extauthz, desc: extauthz imports engines}
          - {pkg: github.com/rs/zerolog, desc: engines return facts and never log}
        pure-engines:
          files: ["**/engines/rbac/**", "**/engines/abac/**", "**/engines/node/**", "**/engines/deny/**"]
          deny:
          - {pkg: os, desc: these engines do no I/O}
          - {pkg: net, desc: these engines do no I/O}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/source, desc: these engines are built from objects}
        below-serving:
          files: ["!**/cmd/**", "!**/internal/cli/**", "!**/internal/server/serving/**", "!**/internal/testkit/**", "!**/bench/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/server/serving, desc: only the command line runs a server}
        below-cli:
          files: ["!**/cmd/**", "!**/internal/cli/**", "!**/internal/testkit/**", "!**/bench/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/cli, desc: only main imports the command line}
        apiserver:
          files: ["!**/internal/upstream/**"]
          deny:
          - {pkg: k8s.io/apiserver, desc: its API changes between releases; keep it behind internal/upstream}
