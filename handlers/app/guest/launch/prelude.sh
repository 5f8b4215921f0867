#!/bin/sh
# Comes before each of the other scripts. $1 is the socket to listen on.
set -eu

# Saying nothing, with this status, means that the app is not installed.
need() {
    command -v "$1" >/dev/null || exit 127
}

umask 077
mkdir -p "${1%/*}"
umask 022
rm -f "$1"

# An app outlasts the call that started it, and a person types in its terminals.
unset HUTCH_REQUEST_ID TRACEPARENT
[ "${PAGER-}" != cat ] || unset PAGER
[ "${GIT_TERMINAL_PROMPT-}" != 0 ] || unset GIT_TERMINAL_PROMPT
[ "${DEBIAN_FRONTEND-}" != noninteractive ] || unset DEBIAN_FRONTEND
