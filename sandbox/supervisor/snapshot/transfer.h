/* Exports and imports. The archive is the porter's business (sandbox/porter); we pass bytes on. */
#pragma once

#include "sandbox/supervisor/exchange.h"

request_handler snapshot_send, snapshot_receive;
