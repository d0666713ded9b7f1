#!/bin/sh
# conda.sh [--name NAME] PACKAGE...: install the conda-forge packages that this machine lacks, where the lab finds them.
# NAME selects a separate environment, for packages whose Python or Java must not shadow the system's in other tests.
set -eu
base=/opt/sluice-test-tools
prefix=$base
if [ "$1" = --name ]; then
	prefix=$base-$2
	shift 2
fi
missing=
for package; do
	ls "$prefix/conda-meta/${package%%=*}"-[0-9]*.json >/dev/null 2>&1 || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
if ! command -v micromamba >/dev/null; then
	echo "The tests need these conda-forge packages:$missing. Install micromamba, and run this again." >&2
	exit 1
fi
echo "Installing conda-forge packages in $prefix:$missing"
operation=create
[ ! -d "$prefix/conda-meta" ] || operation=install
micromamba "$operation" -y -q -r "$base.cache" -p "$prefix" -c conda-forge $missing >/dev/null
chmod -R a+rX "$prefix"
