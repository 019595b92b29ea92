# Dockerfile's last stage, around the program that GoReleaser has built.
FROM gcr.io/distroless/static-debian13:nonroot
COPY kube-extauthz /usr/local/bin/kube-extauthz
COPY LICENSE NOTICE /usr/share/doc/kube-extauthz/
USER 65532:65532
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s \
    CMD ["kube-extauthz", "healthcheck"]
ENTRYPOINT ["kube-extauthz"]
CMD ["serve"]
