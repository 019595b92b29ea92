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
      path-except: '^(attributes|engines|extauthz|internal/(kube|decide|frontend|identity|remote|routes|authn|reload|format/(peer|quote|wire)|policy/(authzconfig|condition|snapshot)))/'
    - {linters: [errcheck], source: '\b_\b.*=[^=]', path: _test\.go}
  settings:
    errcheck: {check-blank: true}
    # Imports run one way between the rooms of CONTRIBUTING.md. The rule of an early room
    # lists the packages that it may use, and that of a late one those that it may not.
    depguard:
      rules:
        size:
          files: ["!**/examples/**", "!$test"]
          list-mode: lax
          deny:
          - {pkg: text/template$, desc: &methods "it makes the linker keep every method, which adds a quarter to the program"}
          - {pkg: html/template, desc: *methods}
        kube:
          files: ["**/internal/kube/**", "**/attributes/**", "**/internal/guard/**"]
          list-mode: lax
          deny: &ours
          - {pkg: github.com/kube-extauthz/kube-extauthz, desc: &order this import runs against the order of the rooms; see CONTRIBUTING.md}
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/engines$
          - github.com/kube-extauthz/kube-extauthz/internal/kube
        format:
          files: ["**/internal/format/**"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/engines$
          - github.com/kube-extauthz/kube-extauthz/internal/kube
          - github.com/kube-extauthz/kube-extauthz/internal/format
          - github.com/kube-extauthz/kube-extauthz/internal/guard
        remote:
          files: ["**/internal/remote/**"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/internal/format
          - github.com/kube-extauthz/kube-extauthz/internal/remote
          - github.com/kube-extauthz/kube-extauthz/internal/guard
        engines:
          files: ["**/engines/**", "!**/engines/grant/**"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/engines$
          - github.com/kube-extauthz/kube-extauthz/internal/kube
          - github.com/kube-extauthz/kube-extauthz/internal/format
          - github.com/kube-extauthz/kube-extauthz/internal/remote
        # A Grant refers to RBAC's ClusterRoles. No other engine knows another.
        grant:
          files: ["**/engines/grant/**"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/engines$
          - github.com/kube-extauthz/kube-extauthz/engines/rbac
          - github.com/kube-extauthz/kube-extauthz/internal/kube
        decide:
          files: ["**/internal/decide/**"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/engines$
          - github.com/kube-extauthz/kube-extauthz/engines/deny
          - github.com/kube-extauthz/kube-extauthz/internal/kube
          - github.com/kube-extauthz/kube-extauthz/internal/format
          - github.com/kube-extauthz/kube-extauthz/internal/remote$
        frontend:
          files: ["**/internal/frontend/**", "**/extauthz/*.go"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/engines$
          - github.com/kube-extauthz/kube-extauthz/internal/kube
          - github.com/kube-extauthz/kube-extauthz/internal/format
          - github.com/kube-extauthz/kube-extauthz/internal/remote$
          - github.com/kube-extauthz/kube-extauthz/internal/decide
          - github.com/kube-extauthz/kube-extauthz/internal/frontend
          - github.com/kube-extauthz/kube-extauthz/internal/guard
        identity:
          files: ["**/internal/identity/**"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/internal/kube
          - github.com/kube-extauthz/kube-extauthz/internal/format
          - github.com/kube-extauthz/kube-extauthz/internal/remote
          - github.com/kube-extauthz/kube-extauthz/internal/decide
          - github.com/kube-extauthz/kube-extauthz/internal/identity
        routes:
          files: ["**/internal/routes/**"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/engines
          - github.com/kube-extauthz/kube-extauthz/policies
          - github.com/kube-extauthz/kube-extauthz/internal/kube
          - github.com/kube-extauthz/kube-extauthz/internal/format
          - github.com/kube-extauthz/kube-extauthz/internal/decide
        objects:
          files: ["**/internal/objects/**"]
          list-mode: lax
          deny: *ours
          allow:
          - github.com/kube-extauthz/kube-extauthz/attributes
          - github.com/kube-extauthz/kube-extauthz/engines
          - github.com/kube-extauthz/kube-extauthz/policies
          - github.com/kube-extauthz/kube-extauthz/internal/kube
          - github.com/kube-extauthz/kube-extauthz/internal/format
          - github.com/kube-extauthz/kube-extauthz/internal/routes
        source:
          files: ["**/internal/source/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/authn, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/policy, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/reload, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/access, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/tools, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/server, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/cli, desc: *order}
        authn:
          files: ["**/internal/authn/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/policy, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/reload, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/access, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/tools, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/server, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/cli, desc: *order}
        policy:
          files: ["**/internal/policy/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/reload, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/access, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/tools, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/server, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/cli, desc: *order}
        reload:
          files: ["**/internal/reload/**", "**/extauthz/load/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/access, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/tools, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/server, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/cli, desc: *order}
        access:
          files: ["**/internal/access/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/tools, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/server, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/cli, desc: *order}
        tools:
          files: ["**/internal/tools/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/server, desc: *order}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/cli, desc: *order}
        server:
          files: ["**/internal/server/**"]
          deny:
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/cli, desc: *order}
        no-transport:
          files: ["**/internal/decide/**"]
          deny:
          - {pkg: google.golang.org/grpc, desc: a transport belongs in internal/frontend}
          - {pkg: github.com/envoyproxy, desc: a transport belongs in internal/frontend}
        engines-never-log:
          files: ["**/engines/**"]
          deny:
          - {pkg: github.com/rs/zerolog, desc: engines return facts and never log}
        pure-engines:
          files: ["**/engines/**", "!**/engines/webhook/**"]
          deny:
          - {pkg: os, desc: these engines do no I/O}
          - {pkg: net$, desc: these engines do no I/O}
          - {pkg: net/http, desc: these engines do no I/O}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/remote, desc: these engines do no I/O}
          - {pkg: github.com/kube-extauthz/kube-extauthz/internal/format/files, desc: these engines are built from objects}
        apiserver:
          files: ["!**/internal/identity/claims/**", "!**/internal/policy/condition/**"]
          deny:
          - {pkg: k8s.io/apiserver, desc: its API changes between releases; only the two packages that compile CEL use it}
