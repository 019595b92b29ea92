# Archives and images. "make snapshot" builds this platform's archive. See docs/deploy.md.
version: 2
project_name: kube-extauthz

builds:
- main: ./cmd/kube-extauthz
  env: [CGO_ENABLED=0]
  tags: [grpcnotrace]
  flags: [-trimpath, -buildvcs=true]
  # Go stamps the version itself, from the tag.
  ldflags: [-s -w]
  mod_timestamp: "{{ .CommitTimestamp }}"
  targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]

archives:
- formats: [tar.gz]
  files: [LICENSE, NOTICE, README.md, SECURITY.md, docs, envoy/*.yaml, envoy/Kustomization, examples/*.csv, examples/policy, examples/kubernetes, examples/monitoring]

checksum:
  name_template: checksums.txt

# IMAGE is the repository to push to, such as registry.example.com/kube-extauthz.
# With provenance, which Docker 29 adds by default, each image is a list, and no manifest can join such lists.
dockers:
- goarch: amd64
  image_templates: [&amd64 '{{ envOrDefault "IMAGE" "kube-extauthz" }}:{{ .Version }}-amd64']
  dockerfile: release.Dockerfile
  extra_files: [LICENSE, NOTICE]
  use: buildx
  build_flag_templates: [--platform=linux/amd64, --provenance=false, "--label=org.opencontainers.image.revision={{ .FullCommit }}"]
- goarch: arm64
  image_templates: [&arm64 '{{ envOrDefault "IMAGE" "kube-extauthz" }}:{{ .Version }}-arm64']
  dockerfile: release.Dockerfile
  extra_files: [LICENSE, NOTICE]
  use: buildx
  build_flag_templates: [--platform=linux/arm64, --provenance=false, "--label=org.opencontainers.image.revision={{ .FullCommit }}"]

docker_manifests:
- name_template: '{{ envOrDefault "IMAGE" "kube-extauthz" }}:{{ .Version }}'
  image_templates: [*amd64, *arm64]

release:
  github: {owner: kube-extauthz, name: kube-extauthz}
  draft: true
