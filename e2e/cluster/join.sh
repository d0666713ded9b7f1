#!/bin/bash
# join.sh [COMMAND...]: run COMMAND, or bash, as the user of the newest cluster that `make cluster` keeps up.
# It needs root.
set -eu
if ! pid=$(pgrep --newest --full '^sluice-cluster-hold '); then
	echo "No cluster is up. Run make cluster in another terminal." >&2
	exit 1
fi
mapfile -d '' environment <"/proc/$pid/environ"
uid=$(stat -c %u "/proc/$pid")
exec nsenter --target "$pid" --mount --net --pid --wd --setuid "$uid" --setgid "$uid" \
	env -i "${environment[@]}" "${@:-bash}"
