#!/bin/sh
if [ -L /etc/apparmor.d/sluice ] && [ ! -e /etc/apparmor.d/sluice ]; then
	rm /etc/apparmor.d/sluice
fi
