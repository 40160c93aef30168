// libevent's HTTP code crashes, or drops a part of a message, when one of its small allocations fails. So
// those wait for requests to give memory back, and if none does, the process ends with a message.
#pragma once

#include "server/log.h"

// Call it before libevent is used. `log` must last as long.
void event_memory_install(const server_log *log);
