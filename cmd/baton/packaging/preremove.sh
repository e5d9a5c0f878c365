#!/bin/sh
set -e
if [ "$1" = remove ] && [ "$(readlink /etc/apparmor.d/usr.bin.baton)" = /usr/share/baton/apparmor ]; then
	if aa-enabled --quiet 2>/dev/null; then
		apparmor_parser --remove /etc/apparmor.d/usr.bin.baton || true
	fi
	rm /etc/apparmor.d/usr.bin.baton
fi
