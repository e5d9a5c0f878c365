#!/bin/sh
# An AppArmor older than 4.0 cannot read the profile, and does not need it.
set -e
if [ "$1" = configure ] && [ -f /etc/apparmor.d/abi/4.0 ]; then
	ln -sf /usr/share/baton/apparmor /etc/apparmor.d/usr.bin.baton
	if aa-enabled --quiet 2>/dev/null; then
		apparmor_parser --replace /etc/apparmor.d/usr.bin.baton || echo "baton: could not load its AppArmor profile; run: baton doctor" >&2
	fi
fi
