#!/bin/bash
# sluice-connect HOST PORT: a ProxyCommand for ssh. The system's nc cannot give a proxy its credential.
proxy=${HTTPS_PROXY#http://} host=$1
[[ $host != *:* ]] || host=[$host]
exec 3<>"/dev/tcp/127.0.0.1/${proxy##*:}" || exit
printf 'CONNECT %s:%s HTTP/1.1\r\nHost: sluice\r\nProxy-Authorization: Basic %s\r\n\r\n' "$host" "$2" "$(printf %s "${proxy%@*}" | base64)" >&3
read -r _ status _ <&3
while read -r line <&3 && [[ $line != $'\r' ]]; do :; done
if [[ $status != 200 ]]; then
	cat <&3 >&2
	exit 1
fi
exec 4<&0
cat <&4 >&3 2>/dev/null &
exec cat <&3
