#!/bin/sh
# Show sluice allowing one thing and denying two. Nothing here needs a network.
sluice=$PWD/bin/sluice
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cd "$project" || exit
echo TOKEN=secret >.env

show() {
	printf '\n# %s\n$ sluice run %s -c '\''%s'\''\n' "$1" "$2" "$3"
	"$sluice" run $2 -c "$3"
}
show 'Allowed: writing in the project' '--deny .env' 'echo hello >greeting && cat greeting' || exit
show 'Denied: a file' '--deny .env' 'cat .env' && exit 1
show 'Denied: a host' --no-internet 'getent hosts example.com' && exit 1
exit 0
