FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -tags grpcnotrace -trimpath -ldflags='-s -w' -o /out/kube-extauthz ./cmd/kube-extauthz

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/kube-extauthz /usr/local/bin/kube-extauthz
COPY LICENSE NOTICE /usr/share/doc/kube-extauthz/
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 65532:65532
# To move the admin listener set KUBE_EXTAUTHZ_ADMIN_ADDR, which this reads too.
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s \
    CMD ["kube-extauthz", "healthcheck"]
ENTRYPOINT ["kube-extauthz"]
CMD ["serve"]
