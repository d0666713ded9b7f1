#!/bin/sh
# Run the end-to-end tests in a privileged container, and sluice in unprivileged ones. As root:
# container.sh PACKAGE... The image is made from Debian's packages, so none has to be pulled.
set -eu
engine=podman options="--runtime runc"
if docker info >/dev/null 2>&1; then engine=docker options=; fi
image=localhost/sluice-e2e:$(echo "$@" | cksum | cut -d' ' -f1)
if ! $engine image inspect "$image" >/dev/null 2>&1; then
	echo "Making the image $image"
	mmdebstrap --quiet --variant=apt --include="$*" bookworm - | $engine import - "$image"
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
sh e2e/lab/programs.sh "$work/bin"
go test -c -o "$work/e2e.test" ./e2e
contain() {
	$engine run --rm $options --network=none --ulimit nofile=4096:4096 --ulimit nproc=4096:4096 -v "$work:/build:ro" -v "$PWD/e2e:/e2e:ro" \
		-v /opt/sluice-test-tools:/opt/sluice-test-tools:ro "$@"
}

job='mkdir /tmp/p; cd /tmp/p; echo secret >.env; HOME=/tmp/home timeout 1 /build/bin/sluice run --deny .env -c "! cat .env && ! touch /etc/x && echo confined"'
echo "Unprivileged: it refuses, and names the options"
status=0
contain --user 1000 "$image" sh -c "$job" >"$work/said" 2>&1 || status=$?
cat "$work/said"
[ $status = 125 ]
echo "With those options: it confines"
contain --user 1000 $(grep -o -- "--security-opt [^ ]*" "$work/said") "$image" sh -c "$job" | grep confined

echo "Privileged: the whole suite"
contain --privileged -v /var/tmp -w /e2e -e SLUICE_LAB_PROGRAMS=/build/bin "$image" /build/e2e.test -test.skip 'TestTools|TestCloud' ${TESTFLAGS:-}
