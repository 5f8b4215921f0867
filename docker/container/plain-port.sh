#!/bin/bash
# Joins the host's loopback to the container's, where alone Hutch serves plain HTTP.
#
#   plain-port.sh PORT
#
# What the engine forwards from the host's 127.0.0.1 comes from the bridge's gateway. Other machines
# and containers come with their own addresses, and are refused. So no key crosses a network.
set -euo pipefail

readonly port=${1:?give the port}
readonly folder=/run/plain-port

# On the host's own network, or a macvlan, the gateway is a real router.
read -r _ _ gateway _ device _ < <(ip -4 route show default) || exit 0
[[ $(ip -oneline link show type veth) == *" $device@"* ]] || exit 0
address=$(ip -4 -brief address show dev "$device" | awk -F '[ /]+' '{ print $3 }')

install -d -o nobody $folder
echo "$address" >$folder/address

# On the same port as Hutch, whose drain therefore waits for these connections to be sent too.
cat >$folder/nginx.conf <<END
load_module /usr/lib/nginx/modules/ngx_stream_module.so;
pid $folder/nginx.pid;
error_log stderr;
worker_rlimit_nofile 16384;

events {
    worker_connections 16384;
}

stream {
    server {
        listen $address:$port backlog=4096;
        allow $gateway;
        allow $address;
        deny all;

        proxy_pass 127.0.0.1:$port;
        proxy_buffer_size 64k;
        proxy_timeout 1d;
        error_log stderr crit;
    }
}
END

exec setpriv --reuid=nobody --regid=nogroup --clear-groups --bounding-set=-all --no-new-privs \
    --reset-env /usr/sbin/nginx -e stderr -c $folder/nginx.conf
