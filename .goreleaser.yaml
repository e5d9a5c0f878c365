# Build the archives and packages into dist/ with: goreleaser release --snapshot --clean
version: 2
project_name: baton

before:
  hooks:
    - sh cmd/baton/packaging/generate.sh

builds:
  - main: ./cmd/baton
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true] # the version comes from git, whatever GOFLAGS says
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files:
      - README.md
      - LICENSE
      - CHANGELOG.md
      - docs
      - {src: cmd/baton/packaging/generated/NOTICES, strip_parent: true}
      - {src: cmd/baton/packaging/generated/baton.1.gz, dst: man, strip_parent: true}
      - {src: "cmd/baton/packaging/generated/baton.*sh", dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    description: |-
      durable coding agent whose whole state is plain files in git
      Each step reads a task from .agent/, does one unit of work and commits, so
      a task survives a crash, moves by git push, and can be driven by cron.
    homepage: https://github.com/baton/baton
    maintainer: Baton maintainers <maintainers@users.noreply.baton.example>
    license: MIT
    section: devel
    dependencies: [git]
    scripts:
      postinstall: cmd/baton/packaging/postinstall.sh
      preremove: cmd/baton/packaging/preremove.sh
    contents:
      - {src: cmd/baton/packaging/apparmor, dst: /usr/share/baton/apparmor}
      - {src: cmd/baton/packaging/generated/baton.1.gz, dst: /usr/share/man/man1/baton.1.gz}
      - {src: cmd/baton/packaging/generated/baton.bash, dst: /usr/share/bash-completion/completions/baton}
      - {src: cmd/baton/packaging/generated/baton.zsh, dst: /usr/share/zsh/vendor-completions/_baton}
      - {src: cmd/baton/packaging/generated/baton.fish, dst: /usr/share/fish/vendor_completions.d/baton.fish}
      - {src: LICENSE, dst: /usr/share/doc/baton/copyright}
      - {src: cmd/baton/packaging/generated/NOTICES, dst: /usr/share/doc/baton/NOTICES}
      - {src: README.md, dst: /usr/share/doc/baton/README.md}
      - {src: docs, dst: /usr/share/doc/baton/docs, type: tree}

release:
  github: {owner: baton, name: baton}
