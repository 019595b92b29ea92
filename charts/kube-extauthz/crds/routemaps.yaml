# Generated from docs/schemas/routemap.json by "go run ./charts/crdgen". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routemaps.kube-extauthz.github.io
spec:
  group: kube-extauthz.github.io
  names:
    categories:
    - extauthz
    kind: RouteMap
    plural: routemaps
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .routes[0].name
      name: First-Route
      type: string
    - jsonPath: .routes[0]..hosts
      name: First-Hosts
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Says what each request needs. Give it with --routes, or keep
          it in a team's folder or in a cluster.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          parameters:
            additionalProperties:
              nullable: true
              type: string
            description: Values for {param.NAME}, filled in when the file loads.
            nullable: true
            type: object
          routes:
            description: The first route that matches decides. A request that matches
              none is refused.
            items:
              description: 'A route. It has exactly one of public, require, requireAny
                and kubernetes. With preset: Brings in the routes of a built-in route
                map.'
              properties:
                admit:
                  additionalProperties:
                    minLength: 1
                    nullable: true
                    type: string
                  description: From a placeholder to a regular expression (RE2). Each
                    value must match it whole, or the request is 400.
                  nullable: true
                  type: object
                allowEncodedSlash:
                  description: Lets an {x} segment hold %2F.
                  nullable: true
                  type: boolean
                audience:
                  description: The claim aud of the token in X-Remote-Identity. Left
                    out, it is the request's host.
                  minLength: 1
                  nullable: true
                  type: string
                caseSensitive:
                  description: Lets this route's variables take what differs from
                    an earlier route's literal only in case. Use it before a backend
                    that does not ignore case.
                  nullable: true
                  type: boolean
                credential:
                  description: With keep, a credential that the server accepted goes
                    on to the backend. Use it for a backend that reads it too.
                  enum:
                  - remove
                  - keep
                  nullable: true
                  type: string
                dryRun:
                  description: Decides and logs, but lets forbidden requests pass.
                  nullable: true
                  type: boolean
                fallback:
                  description: Tries this route after all others, and does not warn
                    if they hide it.
                  nullable: true
                  type: boolean
                filter:
                  description: In the module, a signed-in caller who lacks what the
                    route requires gets the list with only the items that keep allows.
                    It is for GET routes and MCP's list methods.
                  nullable: true
                  properties:
                    items:
                      description: The path of the list in the JSON answer, such as
                        data or result.tools. With ".", the answer is the list.
                      minLength: 1
                      nullable: true
                      type: string
                    keep:
                      description: All of these checks must be allowed for an item.
                        They may use {item.FIELD}, or {item} for an item that is text.
                      items:
                        description: One question for the policy. Values may use {x}
                          from the match, {query.NAME}, {header.NAME}, {body.A.B},
                          {context.NAME} and {param.NAME}, in quotes.
                        properties:
                          apiGroup:
                            description: The resource's API group. Left out, it is
                              the core group.
                            nullable: true
                            type: string
                          name:
                            description: The name of one object.
                            nullable: true
                            type: string
                          namespace:
                            description: The namespace. Left out, the check is at
                              the cluster scope.
                            nullable: true
                            type: string
                          nonResourceURL:
                            description: A path, in place of a resource. Only a verb
                              may go with it.
                            nullable: true
                            type: string
                          properties:
                            additionalProperties:
                              minLength: 1
                              nullable: true
                              type: string
                            description: Values for conditions, by name. A whole "{body.A.B}"
                              keeps its JSON type, and may be absent. Any other is
                              a string.
                            minProperties: 1
                            nullable: true
                            type: object
                          resource:
                            description: The resource, in the plural, such as pods.
                            nullable: true
                            type: string
                          subresource:
                            description: A subresource, such as log.
                            nullable: true
                            type: string
                          verb:
                            description: Left out, it follows from the method and
                              from whether there is a name. A gRPC route must give
                              one.
                            nullable: true
                            type: string
                          version:
                            description: The API version. RBAC ignores it.
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                      x-kubernetes-validations:
                      - message: 'in an item: a key is unknown, or has no value. The
                          keys are: apiGroup, name, namespace, nonResourceURL, properties,
                          resource, subresource, verb, version'
                        rule: '[0, 1, 2].all(i, i >= size(self) || size(dyn(self[i]))
                          == (has(self[i].apiGroup) ? 1 : 0) + (has(self[i].name)
                          ? 1 : 0) + (has(self[i].__namespace__) ? 1 : 0) + (has(self[i].nonResourceURL)
                          ? 1 : 0) + (has(self[i].properties) ? 1 : 0) + (has(self[i].resource)
                          ? 1 : 0) + (has(self[i].subresource) ? 1 : 0) + (has(self[i].verb)
                          ? 1 : 0) + (has(self[i].version) ? 1 : 0))'
                      - message: 'in an item: give exactly one of: resource, nonResourceURL'
                        rule: '[0, 1, 2].all(i, i >= size(self) || (has(self[i].resource)
                          ? 1 : 0) + (has(self[i].nonResourceURL) ? 1 : 0) == 1)'
                    pass:
                      description: The paths of other fields that the caller gets
                        too. All others are left out.
                      items:
                        minLength: 1
                        type: string
                      maxItems: 64
                      nullable: true
                      type: array
                  required:
                  - items
                  - keep
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'a key is unknown, or has no value. The keys are: items,
                      keep, pass'
                    rule: 'size(dyn(self)) == (has(self.items) ? 1 : 0) + (has(self.keep)
                      ? 1 : 0) + (has(self.pass) ? 1 : 0)'
                form:
                  description: Whether a form's or JSON body's values for checked
                    query parameters must be allowed too (inspect), or the backend
                    keeps the query and the body apart (ignore). urlencoded is inspect,
                    and refuses a multipart body whatever the route checks.
                  enum:
                  - inspect
                  - ignore
                  - urlencoded
                  nullable: true
                  type: string
                hosts:
                  description: Limits the routes to these hosts.
                  items:
                    type: string
                  minItems: 1
                  nullable: true
                  type: array
                kubernetes:
                  description: Reads the URL as kube-apiserver does.
                  nullable: true
                  properties:
                    selectors:
                      description: With false, a field selector does not narrow a
                        list to one name. Use that before a backend that ignores selectors.
                      nullable: true
                      type: boolean
                    stripPrefix:
                      description: The start of match.path that is no part of the
                        Kubernetes URL.
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'a key is unknown, or has no value. The keys are: selectors,
                      stripPrefix'
                    rule: 'size(dyn(self)) == (has(self.selectors) ? 1 : 0) + (has(self.stripPrefix)
                      ? 1 : 0)'
                match:
                  description: The requests that this route decides. A key that is
                    left out matches everything.
                  nullable: true
                  properties:
                    body:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Fields of a JSON body, such as params.name, that
                        must be there and fit. The proxy must send bodies.
                      minProperties: 1
                      nullable: true
                      type: object
                    grpc:
                      description: package.Service/Method or package.Service/{method},
                        in place of path and methods.
                      nullable: true
                      type: string
                    headers:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Headers that must be there and fit. No other route
                        takes a request that has one, unless it selects on it too.
                      minProperties: 1
                      nullable: true
                      type: object
                    hosts:
                      description: Host names, *.example.com for any below one, or
                        {x}.example.com for one label. Case and port are ignored.
                      items:
                        type: string
                      minItems: 1
                      nullable: true
                      type: array
                    methods:
                      description: HTTP methods. GET also matches HEAD.
                      items:
                        type: string
                      minItems: 1
                      nullable: true
                      type: array
                    path:
                      description: 'Literal segments, {x} for one segment, and one
                        {x...} for several. A custom method may follow a last variable:
                        {x}:purge.'
                      nullable: true
                      pattern: ^/
                      type: string
                    preflight:
                      description: Matches only a CORS preflight.
                      nullable: true
                      type: boolean
                    query:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Query parameters that must be there and fit. No
                        other route takes a request that has one, unless it selects
                        on it too.
                      minProperties: 1
                      nullable: true
                      type: object
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'a key is unknown, or has no value. The keys are: body,
                      grpc, headers, hosts, methods, path, preflight, query'
                    rule: 'size(dyn(self)) == (has(self.body) ? 1 : 0) + (has(self.grpc)
                      ? 1 : 0) + (has(self.headers) ? 1 : 0) + (has(self.hosts) ?
                      1 : 0) + (has(self.methods) ? 1 : 0) + (has(self.path) ? 1 :
                      0) + (has(self.preflight) ? 1 : 0) + (has(self.query) ? 1 :
                      0)'
                name:
                  description: Names the route in logs and metrics. It must be unique,
                    and printable ASCII.
                  nullable: true
                  type: string
                otherCredentials:
                  description: With ignore, an Authorization scheme that the server
                    does not read counts as no credential, and goes on to the backend.
                  enum:
                  - refuse
                  - ignore
                  nullable: true
                  type: string
                prefix:
                  description: A path to put before each route's, without variables.
                  nullable: true
                  pattern: ^/
                  type: string
                preset:
                  description: The built-in route map, such as prometheus.
                  nullable: true
                  type: string
                protocol:
                  description: With mcp, a request must be one message of the Model
                    Context Protocol, its Mcp-* headers must agree with its body,
                    and a refused call gets a JSON-RPC error. With openai, refusals
                    have the shape of OpenAI's errors.
                  enum:
                  - mcp
                  - openai
                  nullable: true
                  type: string
                public:
                  description: Anyone passes, and deny rules are skipped. A bad credential
                    is still refused.
                  enum:
                  - true
                  nullable: true
                  type: boolean
                require:
                  description: All of these checks must be allowed.
                  items:
                    description: One question for the policy. Values may use {x} from
                      the match, {query.NAME}, {header.NAME}, {body.A.B}, {context.NAME}
                      and {param.NAME}, in quotes.
                    properties:
                      apiGroup:
                        description: The resource's API group. Left out, it is the
                          core group.
                        nullable: true
                        type: string
                      name:
                        description: The name of one object.
                        nullable: true
                        type: string
                      namespace:
                        description: The namespace. Left out, the check is at the
                          cluster scope.
                        nullable: true
                        type: string
                      nonResourceURL:
                        description: A path, in place of a resource. Only a verb may
                          go with it.
                        nullable: true
                        type: string
                      properties:
                        additionalProperties:
                          minLength: 1
                          nullable: true
                          type: string
                        description: Values for conditions, by name. A whole "{body.A.B}"
                          keeps its JSON type, and may be absent. Any other is a string.
                        minProperties: 1
                        nullable: true
                        type: object
                      resource:
                        description: The resource, in the plural, such as pods.
                        nullable: true
                        type: string
                      subresource:
                        description: A subresource, such as log.
                        nullable: true
                        type: string
                      verb:
                        description: Left out, it follows from the method and from
                          whether there is a name. A gRPC route must give one.
                        nullable: true
                        type: string
                      version:
                        description: The API version. RBAC ignores it.
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxItems: 100
                  minItems: 1
                  nullable: true
                  type: array
                  x-kubernetes-validations:
                  - message: 'in an item: a key is unknown, or has no value. The keys
                      are: apiGroup, name, namespace, nonResourceURL, properties,
                      resource, subresource, verb, version'
                    rule: '[0, 1, 2].all(i, i >= size(self) || size(dyn(self[i]))
                      == (has(self[i].apiGroup) ? 1 : 0) + (has(self[i].name) ? 1
                      : 0) + (has(self[i].__namespace__) ? 1 : 0) + (has(self[i].nonResourceURL)
                      ? 1 : 0) + (has(self[i].properties) ? 1 : 0) + (has(self[i].resource)
                      ? 1 : 0) + (has(self[i].subresource) ? 1 : 0) + (has(self[i].verb)
                      ? 1 : 0) + (has(self[i].version) ? 1 : 0))'
                  - message: 'in an item: give exactly one of: resource, nonResourceURL'
                    rule: '[0, 1, 2].all(i, i >= size(self) || (has(self[i].resource)
                      ? 1 : 0) + (has(self[i].nonResourceURL) ? 1 : 0) == 1)'
                requireAny:
                  description: One of these checks must be allowed.
                  items:
                    description: One question for the policy. Values may use {x} from
                      the match, {query.NAME}, {header.NAME}, {body.A.B}, {context.NAME}
                      and {param.NAME}, in quotes.
                    properties:
                      apiGroup:
                        description: The resource's API group. Left out, it is the
                          core group.
                        nullable: true
                        type: string
                      name:
                        description: The name of one object.
                        nullable: true
                        type: string
                      namespace:
                        description: The namespace. Left out, the check is at the
                          cluster scope.
                        nullable: true
                        type: string
                      nonResourceURL:
                        description: A path, in place of a resource. Only a verb may
                          go with it.
                        nullable: true
                        type: string
                      properties:
                        additionalProperties:
                          minLength: 1
                          nullable: true
                          type: string
                        description: Values for conditions, by name. A whole "{body.A.B}"
                          keeps its JSON type, and may be absent. Any other is a string.
                        minProperties: 1
                        nullable: true
                        type: object
                      resource:
                        description: The resource, in the plural, such as pods.
                        nullable: true
                        type: string
                      subresource:
                        description: A subresource, such as log.
                        nullable: true
                        type: string
                      verb:
                        description: Left out, it follows from the method and from
                          whether there is a name. A gRPC route must give one.
                        nullable: true
                        type: string
                      version:
                        description: The API version. RBAC ignores it.
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  maxItems: 100
                  minItems: 1
                  nullable: true
                  type: array
                  x-kubernetes-validations:
                  - message: 'in an item: a key is unknown, or has no value. The keys
                      are: apiGroup, name, namespace, nonResourceURL, properties,
                      resource, subresource, verb, version'
                    rule: '[0, 1, 2].all(i, i >= size(self) || size(dyn(self[i]))
                      == (has(self[i].apiGroup) ? 1 : 0) + (has(self[i].name) ? 1
                      : 0) + (has(self[i].__namespace__) ? 1 : 0) + (has(self[i].nonResourceURL)
                      ? 1 : 0) + (has(self[i].properties) ? 1 : 0) + (has(self[i].resource)
                      ? 1 : 0) + (has(self[i].subresource) ? 1 : 0) + (has(self[i].verb)
                      ? 1 : 0) + (has(self[i].version) ? 1 : 0))'
                  - message: 'in an item: give exactly one of: resource, nonResourceURL'
                    rule: '[0, 1, 2].all(i, i >= size(self) || (has(self[i].resource)
                      ? 1 : 0) + (has(self[i].nonResourceURL) ? 1 : 0) == 1)'
                scopes:
                  description: OAuth scopes that the token must all have, on top of
                    what the route requires.
                  items:
                    pattern: ^[!#-\[\]-~]+$
                    type: string
                  maxItems: 100
                  minItems: 1
                  nullable: true
                  type: array
                setHeaders:
                  additionalProperties:
                    nullable: true
                    type: string
                  description: Headers to overwrite for the backend. Their placeholders
                    must be checked ones, or {user.name}, {user.uid} and {user.extra.KEY}.
                  nullable: true
                  type: object
                split:
                  additionalProperties:
                    nullable: true
                    type: string
                  description: From a placeholder to a separator. The value is then
                    a list, and each item must be allowed.
                  nullable: true
                  type: object
                streams:
                  description: With outlive, a stream goes on after the token, key
                    or Grant that admitted it has expired.
                  enum:
                  - end
                  - outlive
                  nullable: true
                  type: string
                with:
                  additionalProperties:
                    nullable: true
                    type: string
                  description: Values for the preset's parameters.
                  nullable: true
                  type: object
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
              - message: 'a key is unknown, or has no value. The keys are: admit,
                  allowEncodedSlash, audience, caseSensitive, credential, dryRun,
                  fallback, filter, form, kubernetes, match, name, otherCredentials,
                  protocol, public, require, requireAny, scopes, setHeaders, split,
                  streams'
                rule: 'has(self.preset) || size(dyn(self)) == (has(self.admit) ? 1
                  : 0) + (has(self.allowEncodedSlash) ? 1 : 0) + (has(self.audience)
                  ? 1 : 0) + (has(self.caseSensitive) ? 1 : 0) + (has(self.credential)
                  ? 1 : 0) + (has(self.dryRun) ? 1 : 0) + (has(self.fallback) ? 1
                  : 0) + (has(self.filter) ? 1 : 0) + (has(self.form) ? 1 : 0) + (has(self.kubernetes)
                  ? 1 : 0) + (has(self.match) ? 1 : 0) + (has(self.name) ? 1 : 0)
                  + (has(self.otherCredentials) ? 1 : 0) + (has(self.protocol) ? 1
                  : 0) + (has(self.public) ? 1 : 0) + (has(self.require) ? 1 : 0)
                  + (has(self.requireAny) ? 1 : 0) + (has(self.scopes) ? 1 : 0) +
                  (has(self.setHeaders) ? 1 : 0) + (has(self.split) ? 1 : 0) + (has(self.streams)
                  ? 1 : 0)'
              - message: 'give exactly one of: public, require, requireAny, kubernetes'
                rule: 'has(self.preset) || (has(self.public) ? 1 : 0) + (has(self.require)
                  ? 1 : 0) + (has(self.requireAny) ? 1 : 0) + (has(self.kubernetes)
                  ? 1 : 0) == 1'
              - message: 'these are required: name, match'
                rule: 'has(self.preset) || (has(self.name) ? 1 : 0) + (has(self.match)
                  ? 1 : 0) == 2'
              - message: 'a key is unknown, or has no value. The keys are: audience,
                  credential, dryRun, hosts, name, prefix, preset, scopes, streams,
                  with'
                rule: '!has(self.preset) || size(dyn(self)) == (has(self.audience)
                  ? 1 : 0) + (has(self.credential) ? 1 : 0) + (has(self.dryRun) ?
                  1 : 0) + (has(self.hosts) ? 1 : 0) + (has(self.name) ? 1 : 0) +
                  (has(self.prefix) ? 1 : 0) + (has(self.preset) ? 1 : 0) + (has(self.scopes)
                  ? 1 : 0) + (has(self.streams) ? 1 : 0) + (has(self.with) ? 1 : 0)'
            maxItems: 50000
            minItems: 1
            nullable: true
            type: array
        required:
        - apiVersion
        - kind
        - routes
        type: object
        x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - message: 'a key is unknown, or has no value. The keys are: apiVersion, kind,
            metadata, parameters, routes'
          rule: 'size(dyn(self)) == (has(self.apiVersion) ? 1 : 0) + (has(self.kind)
            ? 1 : 0) + (has(self.metadata) ? 1 : 0) + (has(self.parameters) ? 1 :
            0) + (has(self.routes) ? 1 : 0)'
    served: true
    storage: true
