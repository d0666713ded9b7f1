#!/bin/sh
# Build the archives and packages in dist/.
set -eu
# The version is defined in cmd/internal/version.
VERSION=$(bin/sluice version)
VERSION=${VERSION#sluice }
export VERSION ARCH TREE
rm -rf dist
for target in linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64; do
	os=${target%/*} ARCH=${target#*/}
	name=sluice_${VERSION}_${os}_$ARCH TREE=dist/$name
	GOOS=$os GOARCH=$ARCH go build -trimpath -ldflags=-s -o "$TREE/bin/" ./cmd/...
	sh packaging/share.sh "$TREE/share"
	tar -C dist -czf "$TREE.tar.gz" "$name"
	[ "$os" != linux ] || for format in deb rpm; do
		go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 package --config packaging/nfpm.yaml --packager $format --target dist/
	done
	rm -r "$TREE"
done
cd dist
shasum -a 256 sluice* >checksums.txt
