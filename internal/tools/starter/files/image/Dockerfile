# This base has a C library, which a binary from "go install" may need.
FROM gcr.io/distroless/base-debian13:nonroot
# Put a Linux build of kube-extauthz beside this file: see ../README.md.
COPY --chmod=755 kube-extauthz /usr/local/bin/kube-extauthz
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s \
    CMD ["kube-extauthz", "healthcheck"]
ENTRYPOINT ["kube-extauthz"]
