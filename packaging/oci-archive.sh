#!/bin/sh
# oci-archive.sh OUTPUT NAME CONFIG LAYER...: write an image archive for this machine's architecture.
# CONFIG is the image's runtime configuration in JSON. Each LAYER is an uncompressed tar file, the lowest first.
# The archive is an OCI image layout. Its manifest.json is for versions of `docker load` that cannot read one.
set -eu
output=$1 name=$2 config=$3
shift 3
layout=$(mktemp -d)
trap 'rm -rf "$layout" "$output.partial"' EXIT
mkdir -p "$layout/root/blobs/sha256"

# add_blob FILE MEDIA_TYPE prints the blob's descriptor.
add_blob() {
	digest=$(openssl dgst -sha256 -r "$1")
	digest=${digest%% *}
	ln -sf "$(realpath "$1")" "$layout/root/blobs/sha256/$digest"
	printf '{"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %s}\n' \
		"$2" "$digest" "$(stat -Lc %s "$1")"
}

for layer; do
	add_blob "$layer" layer.v1.tar
done >"$layout/layers"
jq -s --arg architecture "$(dpkg --print-architecture)" --argjson config "$config" \
	'{$architecture, os: "linux", $config, rootfs: {type: "layers", diff_ids: map(.digest)}}' \
	"$layout/layers" >"$layout/config"
config_descriptor=$(add_blob "$layout/config" config.v1+json)
jq -s --argjson config "$config_descriptor" \
	'{schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", $config, layers: .}' \
	"$layout/layers" >"$layout/manifest"
add_blob "$layout/manifest" manifest.v1+json | jq --arg name "$name" \
	'.annotations = {"io.containerd.image.name": $name, "org.opencontainers.image.ref.name": $name}
	| {schemaVersion: 2, manifests: [.]}' >"$layout/root/index.json"
jq --arg name "$name" 'def path: "blobs/" + (.digest | sub(":"; "/"));
	[{Config: (.config | path), RepoTags: [$name], Layers: (.layers | map(path))}]' \
	"$layout/manifest" >"$layout/root/manifest.json"
echo '{"imageLayoutVersion": "1.0.0"}' >"$layout/root/oci-layout"
tar -C "$layout/root" --dereference --owner=0 --group=0 -cf "$output.partial" oci-layout index.json manifest.json blobs
mv "$output.partial" "$output"
