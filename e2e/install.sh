#!/bin/sh
# install.sh PACKAGE...: install the Debian packages that this machine lacks.
set -eu
if ! command -v dpkg-query >/dev/null; then
	echo "This is not a Debian system. The tests need the equivalents of: $*"
	exit 0
fi
missing=
for package; do
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
echo "Installing Debian packages:$missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
