#!/bin/sh
# peers.sh PACKAGE@VERSION...: install other makers' programs outside the repository, where the lab finds them.
set -eu
dir=${XDG_CACHE_HOME:-$HOME/.cache}/sluice-peers
mkdir -p "$dir/installed"
# lefthook's install script would otherwise add hooks to the repository of the working directory.
cd "$dir"
export CI=true
for package; do
	mark=$dir/installed/$(echo "$package" | tr / _)
	[ ! -e "$mark" ] || continue
	echo "Installing $package in $dir"
	case $package in
	golang.org/* | github.com/*) GOBIN=$dir/bin go install "$package" ;;
	# An alias is for a second version of a program, whose executable would collide with the first.
	*@npm:*) npm install --silent --no-bin-links --prefix "$dir" "$package" ;;
	*) npm install --silent --global --prefix "$dir" "$package" ;;
	esac
	touch "$mark"
done
