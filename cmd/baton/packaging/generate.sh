#!/bin/sh
# Writes a release's man page, completions and third-party notices. Run it from the repository's root.
set -eu
out=cmd/baton/packaging/generated
mkdir -p "$out"
go build -o "$out/baton" ./cmd/baton
"$out/baton" completion bash >"$out/baton.bash"
"$out/baton" completion fish >"$out/baton.fish"
# zsh loads the file as the body of a function, on the first completion.
{ echo '#compdef baton' && "$out/baton" completion zsh && echo '_baton "$@"'; } >"$out/baton.zsh"
"$out/baton" man >"$out/baton.1"
gzip -9nf "$out/baton.1"
rm "$out/baton"

# The binary holds these modules and Go's own library, whose licences must travel with it.
{
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/baton | sort -u
	echo "Go $(go env GOROOT)"
} | while read -r module dir; do
	printf '\n==== %s ====\n\n' "$module"
	find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort | xargs -I{} cat {}
done >"$out/NOTICES"
