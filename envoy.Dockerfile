# Envoy with the module. It compiles C, so Docker emulates any other platform than its own.
# Built on Debian 12 the library needs glibc 2.34, which Envoy's image has. A later Debian may ask for more.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=1 go build -buildmode=c-shared -trimpath -tags grpcnotrace,netgo,osusergo -ldflags='-s -w' \
    -o /out/libkube_extauthz.so ./cmd/kube-extauthz-module

FROM envoyproxy/envoy:distroless-v1.40.2
COPY --from=build /out/libkube_extauthz.so /usr/local/lib/libkube_extauthz.so
COPY envoy/module.yaml /etc/envoy/envoy.yaml
COPY LICENSE NOTICE /usr/share/doc/kube-extauthz/
ENV ENVOY_DYNAMIC_MODULES_SEARCH_PATH=/usr/local/lib
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
EXPOSE 8000
CMD ["-c", "/etc/envoy/envoy.yaml", "--disable-hot-restart"]
