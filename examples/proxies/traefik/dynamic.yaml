# The file provider's half of traefik.yaml.
http:
  middlewares:
    kube-extauthz:
      chain: {middlewares: [copied-headers, check]}
    # The application gets these headers as the check returns them, or not at all. Add each other header
    # in --token-headers or in the route map's setHeaders here, and to authResponseHeadersRegex.
    copied-headers:
      headers:
        customRequestHeaders:
          X-Authz-Copied-Headers: "x-remote-* authorization cookie sec-websocket-protocol content-type x-api-key x-scope-orgid"
    check:
      # No authRequestHeaders: the check must see all of the client's, Impersonate-* among them.
      forwardAuth:
        address: http://127.0.0.1:9193/
        # Otherwise a client's X-Forwarded-Uri could be checked in place of its request.
        # It also makes Traefik overwrite X-Forwarded-For with the client's address.
        trustForwardHeader: false
        maxResponseBodySize: 1048576
        # The client's headers that match are removed, and ours are copied. The last part takes any
        # name with "_" or ".", since some backends would read X_Remote_User as X-Remote-User.
        authResponseHeadersRegex: "(?i)^x-remote-|^(x-authz-copied-headers|authorization|cookie|sec-websocket-protocol|content-type|x-api-key|x-scope-orgid)$|[_.]"
  routers:
    app:
      # After an upgrade to h2c, requests would reach the application unchecked.
      rule: PathPrefix(`/`) && !HeaderRegexp(`Upgrade`, `(?i)h2c`)
      service: app
  services:
    app:
      loadBalancer:
        servers:
        - url: http://127.0.0.1:8080
