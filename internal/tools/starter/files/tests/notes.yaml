# yaml-language-server: $schema=../schemas/policytest.json
apiVersion: kube-extauthz.github.io/v1
kind: PolicyTest
tests:
- {as: "system:anonymous", request: GET /healthz, expect: allow}
- {as: "system:anonymous", request: GET /v1/teams/blue/notes, expect: 401}

- {as: reader, groups: [readers], request: GET /v1/teams/blue/notes, expect: allow}
- {as: reader, groups: [readers], request: GET /v1/teams/blue/notes/1, expect: allow}
- {as: reader, groups: [readers], request: DELETE /v1/teams/blue/notes/1, expect: deny}
- {as: reader, groups: [readers], request: GET /v1/teams/red/notes, expect: deny}

- {as: writer, groups: [writers], request: POST /v1/teams/blue/notes, expect: allow}
- {as: writer, groups: [writers], request: DELETE /v1/teams/blue/notes/1, expect: allow}
- {as: writer, groups: [writers], request: DELETE /v1/teams/blue/notes/charter, expect: deny}
