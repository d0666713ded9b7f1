#!/bin/sh
# The mktemp of macOS ignores TMPDIR unless it is given a template there.
flags= prefix=tmp
while getopts dqut: flag 2>/dev/null; do
	case $flag in
	t) prefix=$OPTARG ;;
	\?) exec /usr/bin/mktemp "$@" ;;
	*) flags="$flags -$flag" ;;
	esac
done
[ $OPTIND -gt $# ] || exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "${TMPDIR%/}/$prefix.XXXXXXXXXX"
