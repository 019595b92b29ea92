# envoy.Dockerfile's last stage, around the library that GoReleaser has built.
FROM envoyproxy/envoy:distroless-v1.40.2
COPY libkube_extauthz.so /usr/local/lib/libkube_extauthz.so
COPY envoy/module.yaml /etc/envoy/envoy.yaml
COPY LICENSE NOTICE /usr/share/doc/kube-extauthz/
ENV ENVOY_DYNAMIC_MODULES_SEARCH_PATH=/usr/local/lib
USER 65532:65532
EXPOSE 8000
CMD ["-c", "/etc/envoy/envoy.yaml", "--disable-hot-restart"]
