/* How `hutch up` directs its services: by an argument that picks a mode, and by signals. */
#pragma once

#include <signal.h>

#include "proto/layout.h"

/* A worker does one job in each of these, and exits. After a failure its output is the error. */
#define PREPARE_MODE "--prepare"         /* makes the database ready, at each start */
#define RELOAD_MODE "--reload"           /* checks and applies new settings */
#define TOOLS_CHECK_MODE "--check-tools" /* reads MANIFESTS_DRAFT */
#define REDIS_CHECK_MODE "--check-redis" /* tries a Redis that is not the server's own */
#define NODE_LEAVE_MODE "--leave"        /* tells the cluster that this node is stopping */

/* The relay's. */
#define FORWARD_MODE "--forward"
#define FORWARD_CHECK_MODE "--check-forward" /* connects once, and exits */
#define BUILD_PROXY_MODE "--build"           /* the proxy alone, for `hutch image build` */
#define BUILD_POLICY "build"                 /* the name of its policy file */

/* The supervisor's. */
#define METER_MODE "--meter"
#define WATCHDOG_MODE "--watchdog"
#define PROBE_MODE "--probe" /* tries the isolation, and exits */

/* For a worker that has been replaced. Its calls and streams run for as long as they last. */
#define RETIRE_SIGNAL SIGHUP
/* SIGTERM ends streams, and calls after --drain-seconds. The worker is gone this much later. */
#define DRAIN_GRACE_SECONDS 3
/* Exists while nginx reloads. root/manager/reload.c says why. */
#define HOLD_FILE RUN_DIR "/hold"
