#!/bin/bash
# Becomes Chromium, with the DevTools protocol on descriptor 3. $1 is its policies, as JSON, and
# $2 the display to show on, if any.
set -eu

profile=/root/.config/hutch-browser
policies=/dev/hutch/chromium # the image links Chromium's own folder here
mkdir -p "$profile" "$policies"
printf '%s\n' "$1" >"$policies/hutch.json"
cp -f /dev/egress/chromium.json "$policies/egress.json"
# The lock names a pid, which after a restart may be anything's.
rm -f "$profile"/Singleton*

# Chromium's own sandbox needs user namespaces. Without it, a process for each site would protect
# nothing, so a page and all its frames share one.
flags=(--no-sandbox --no-zygote --disable-site-isolation-trials --remote-debugging-pipe)
if [[ $2 ]]; then
    export DISPLAY=$2
    flags+=(--ozone-platform=x11 --start-maximized --hide-crash-restore-bubble)
    flags+=(--disable-smooth-scrolling)
else
    flags+=(--headless --hide-scrollbars --no-startup-window)
fi
flags+=(--disable-gpu --mute-audio --no-first-run --no-default-browser-check)
# Restoring the session is what keeps cookies that have no expiry.
flags+=(--user-data-dir="$profile" --password-store=basic --restore-last-session)
flags+=(--disable-background-networking --disable-component-update --disable-sync --no-pings)
# Some components are fetched even so. Chromium refuses this port without dialling it.
flags+=(--component-updater=url-source=http://localhost:1)
flags+=(--disable-breakpad --disable-default-apps --disable-component-extensions-with-background-pages)
flags+=(--disable-background-timer-throttling --disable-renderer-backgrounding)
flags+=(--disable-backgrounding-occluded-windows --disable-ipc-flooding-protection)
flags+=(--disable-popup-blocking --disable-prompt-on-repost --disable-hang-monitor)
flags+=(--disable-back-forward-cache --allow-pre-commit-input)
flags+=(--enable-features='CDPScreenshotNewSurface,SkipListAccountsWithoutGaiaCookies')

disabled=(IsolateSandboxedIframes PaintHolding HttpsUpgrades MediaRouter OptimizationHints Translate)
disabled+=(AutofillServerCommunication NetworkTimeServiceQuerying AimEnabled PreconnectToSearch)
# These draw the window's own controls with a renderer, even when there is no window.
disabled+=(WebUIOmniboxPopup WebUIOmniboxAimPopup PreloadTopChromeWebUI InitialWebUI WebUIReloadButton)
flags+=(--disable-features="$(IFS=, && echo "${disabled[*]}")")

exec /usr/lib/chromium/chromium "${flags[@]}" 4>&3
