#!/bin/sh
# An older AppArmor cannot read the profile, and has no need of it.
if [ -e /etc/apparmor.d/abi/4.0 ]; then
	[ -e /etc/apparmor.d/sluice ] || ln -s /usr/share/sluice/apparmor /etc/apparmor.d/sluice
	if aa-enabled --quiet 2>/dev/null; then
		apparmor_parser -r /etc/apparmor.d/sluice || echo "sluice: the AppArmor profile did not load; see sluice doctor" >&2
	fi
fi
