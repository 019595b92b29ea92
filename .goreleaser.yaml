# Archives and images. "make snapshot" builds this platform's archive. See docs/deploy.md.
version: 2
project_name: kube-extauthz

builds:
- id: program
  main: ./cmd/kube-extauthz
  env: [CGO_ENABLED=0]
  tags: [grpcnotrace]
  flags: [-trimpath, -buildvcs=true]
  # Go stamps the version itself, from the tag.
  ldflags: [-s -w]
  mod_timestamp: "{{ .CommitTimestamp }}"
  targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
- id: module
  main: ./cmd/kube-extauthz-module
  binary: libkube_extauthz.so
  skip: '{{ and .IsSnapshot (ne .Runtime.Goos "linux") }}'
  env:
  - CGO_ENABLED=1
  # Debian's names for the cross compilers.
  - CC={{ if eq .Arch .Runtime.Goarch }}gcc{{ else if eq .Arch "arm64" }}aarch64-linux-gnu-gcc{{ else }}x86_64-linux-gnu-gcc{{ end }}
  tags: [grpcnotrace, netgo, osusergo]
  # As a flag: with GoReleaser's own "buildmode", the archive would get a C header too.
  flags: [-buildmode=c-shared, -trimpath, -buildvcs=true]
  ldflags: [-s -w]
  mod_timestamp: "{{ .CommitTimestamp }}"
  targets: [linux_amd64, linux_arm64]
  hooks:
    post: ['.ci/check-glibc "{{ .Path }}"']

archives:
- formats: [tar.gz]
  # The module is for Linux only.
  allow_different_binary_count: true
  files: [LICENSE, NOTICE, README.md, SECURITY.md, charts/kube-extauthz, docs, envoy/*.yaml, envoy/Kustomization, examples/*.csv, examples/policy, examples/kubernetes, examples/monitoring]

checksum:
  name_template: checksums.txt

# IMAGE is the repository to push to, such as registry.example.com/kube-extauthz. Envoy with the module goes to IMAGE-envoy.
# With provenance, which Docker 29 adds by default, each image is a list, and no manifest can join such lists.
dockers:
- goarch: amd64
  image_templates: [&amd64 '{{ envOrDefault "IMAGE" "kube-extauthz" }}:{{ .Version }}-amd64']
  ids: [program]
  dockerfile: release.Dockerfile
  extra_files: [LICENSE, NOTICE]
  use: buildx
  build_flag_templates: [--platform=linux/amd64, --provenance=false, "--label=org.opencontainers.image.revision={{ .FullCommit }}"]
- goarch: arm64
  image_templates: [&arm64 '{{ envOrDefault "IMAGE" "kube-extauthz" }}:{{ .Version }}-arm64']
  ids: [program]
  dockerfile: release.Dockerfile
  extra_files: [LICENSE, NOTICE]
  use: buildx
  build_flag_templates: [--platform=linux/arm64, --provenance=false, "--label=org.opencontainers.image.revision={{ .FullCommit }}"]
- goarch: amd64
  image_templates: [&envoy-amd64 '{{ envOrDefault "IMAGE" "kube-extauthz" }}-envoy:{{ .Version }}-amd64']
  ids: [module]
  dockerfile: release.envoy.Dockerfile
  extra_files: [LICENSE, NOTICE, envoy/module.yaml]
  use: buildx
  build_flag_templates: [--platform=linux/amd64, --provenance=false, "--label=org.opencontainers.image.revision={{ .FullCommit }}"]
- goarch: arm64
  image_templates: [&envoy-arm64 '{{ envOrDefault "IMAGE" "kube-extauthz" }}-envoy:{{ .Version }}-arm64']
  ids: [module]
  dockerfile: release.envoy.Dockerfile
  extra_files: [LICENSE, NOTICE, envoy/module.yaml]
  use: buildx
  build_flag_templates: [--platform=linux/arm64, --provenance=false, "--label=org.opencontainers.image.revision={{ .FullCommit }}"]

docker_manifests:
- name_template: '{{ envOrDefault "IMAGE" "kube-extauthz" }}:{{ .Version }}'
  image_templates: [*amd64, *arm64]
- name_template: '{{ envOrDefault "IMAGE" "kube-extauthz" }}-envoy:{{ .Version }}'
  image_templates: [*envoy-amd64, *envoy-arm64]

release:
  github: {owner: kube-extauthz, name: kube-extauthz}
  draft: true
