// What the server's handlers need, made from the settings: the keys, the stores and the models.
#pragma once

#include "cli/options/settings.h"
#include "server/service.h"

typedef struct serving serving;

// With a single model, it loads that. Free it after a failure too.
weft_status serving_open(serving **out, const settings *s, weft_error *err);
const server_state *serving_state(const serving *v);
void serving_free(serving *v);
