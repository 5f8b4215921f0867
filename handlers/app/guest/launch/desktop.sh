#!/bin/sh
# Becomes an X server that speaks RFB. $2 is its display.
need Xtigervnc
need matchbox-window-manager

# It fails until the server listens, and is ended along with that.
while sleep 0.2; do
    matchbox-window-manager -display "$2" >/dev/null 2>&1 || true
done &

# X clients use the abstract socket, so nothing is left in /tmp.
exec Xtigervnc "$2" -nolisten tcp -nolisten unix -nolock -noreset -geometry 1280x800 -depth 24 \
    -rfbport -1 -rfbunixpath "$1" -SecurityTypes None -UseBlacklist=0 -AlwaysShared -desktop Hutch
