#!/bin/sh
# Install the test cluster's programs, where package cluster finds them. It needs root.
set -eu
prefix=/opt/sluice-test-tools-cluster
sh "$(dirname "$0")/../conda.sh" --name cluster kubernetes-server=1.34.3 kubernetes-client=1.34.3 runc=1.4.1
[ ! -x "$prefix/bin/containerd" ] || exit 0

# A pod with a user namespace needs containerd 2, which no stable Debian release has. The packages are only extracted,
# and apt gets a separate state, so the system's packages and sources do not change.
suite=forky
echo "Extracting packages of Debian $suite into $prefix"
apt_dir=$(mktemp -d)
trap 'rm -rf "$apt_dir"' EXIT
cd "$apt_dir"
mkdir -p lists/partial sources
chown -R _apt .
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
echo "deb ${mirror:?apt has no Debian source} $suite main" >sources/debian.list
run_apt() {
	apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$apt_dir/sources" \
		-o Dir::State::Lists="$apt_dir/lists" -o Dir::Cache="$apt_dir" "$@"
}
run_apt update
run_apt download catatonit containerd containernetworking-plugins etcd-server
for package in *.deb; do
	dpkg-deb --extract "$package" "$prefix/debian"
done
for program in catatonit containerd-shim-runc-v2 ctr etcd containerd; do
	ln -sf "../debian/usr/bin/$program" "$prefix/bin/"
done
