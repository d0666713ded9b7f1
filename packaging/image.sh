#!/bin/sh
# image.sh OUTPUT NAME PROGRAM_DIR [LAYER...]: write the image of cloud sessions as an archive.
# It has Debian, sluice's programs from PROGRAM_DIR, and each further LAYER, which is a tar file.
set -eu
output=$1 name=$2 program_dir=$3
shift 3

suite=bookworm
packages="bash ca-certificates curl git git-lfs iproute2 iptables jq less make netbase openssh-client patch procps
	ripgrep slirp4netns socat unzip vim-tiny xz-utils"
add_user='chroot "$1" useradd --uid 1000 --user-group --create-home --shell /bin/bash agent'

# The base layer is reused until its inputs change. Remove the cache directory to get Debian's updates.
cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/sluice-image
base_layer=$cache_dir/$(echo "$suite $packages $add_user" | cksum | cut -d' ' -f1).tar
if [ ! -f "$base_layer" ]; then
	echo "Building the base layer in $cache_dir"
	mkdir -p "$cache_dir"
	mmdebstrap --quiet --variant=minbase --format=tar --include="$(echo $packages)" --customize-hook="$add_user" \
		--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--customize-hook='rm -f "$1/etc/hostname" "$1/etc/resolv.conf"' "$suite" "$base_layer.$$"
	mv "$base_layer.$$" "$base_layer"
fi

program_layer=$(mktemp)
trap 'rm -f "$program_layer"' EXIT
(cd "$program_dir" && tar --owner=0 --group=0 --mode=755 --mtime=@0 --transform='s,^,usr/local/bin/,' -c sluice*) \
	>"$program_layer"
sh "$(dirname "$0")/oci-archive.sh" "$output" "$name" '{
	"User": "1000:1000",
	"WorkingDir": "/home/agent",
	"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/home/agent", "LANG=C.UTF-8"],
	"Cmd": ["bash"]
}' "$base_layer" "$program_layer" "$@"
