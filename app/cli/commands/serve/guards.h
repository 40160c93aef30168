// From the flags to the server's options.
#pragma once

#include "cli/commands/commands.h"
#include "server/server.h"

// `out` starts zeroed. Free it after a failure too.
weft_status read_server_options(server_options *out, const settings *s, weft_error *err);
weft_status read_keys(api_keys *keys, const settings *s, weft_error *err);
void server_options_free(server_options *options);
