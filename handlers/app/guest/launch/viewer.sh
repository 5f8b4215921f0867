#!/bin/sh
# Becomes a web server for noVNC. $2 is the desktop's socket.
need websockify
[ -d /usr/share/novnc ] || exit 127

exec websockify --web /usr/share/novnc --unix-listen "$1" --unix-target "$2"
