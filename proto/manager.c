#include "proto/manager.h"

#define SETTING(member, kind) .name = #member, MEMBER(struct manager_settings, member, kind)

const struct field manager_settings_fields[] = {
    { SETTING(log_level, TEXT) },          { SETTING(state_dir, TEXT) },
    { SETTING(plain_address, TEXT) },      { SETTING(tls_address, TEXT) },
    { SETTING(node_address, TEXT) },       { SETTING(workers, INTEGER) },
    { SETTING(drain_seconds, INTEGER) },   { SETTING(external_redis, FLAG) },
    { SETTING(postgres, FLAG) },           { SETTING(cluster, FLAG) },
    { SETTING(custom_tools, FLAG) },       { SETTING(nginx_changed, FLAG) },
    { SETTING(background_changed, FLAG) }, { SETTING(meter_changed, FLAG) },
    { SETTING(relay_changed, FLAG) },      { 0 },
};
