# Traefik, asking: kube-extauthz serve --http-addr 127.0.0.1:9193 --http-mode x-forwarded \
#   --client-address-header x-forwarded-for
#
#   client -> 127.0.0.1:8000 Traefik -> 127.0.0.1:8080 application
#
# Add TLS before it listens anywhere else. docs/proxies.md has the rest.
global:
  checkNewVersion: false
  sendAnonymousUsage: false
entryPoints:
  web:
    address: 127.0.0.1:8000
    http:
      # On the entry point, so that no router can forget it.
      middlewares: [kube-extauthz@file]
providers:
  file:
    filename: /etc/traefik/dynamic.yaml
