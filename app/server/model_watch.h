// Stops the server when a file that its model still reads has changed, since no request could succeed any
// more. A file whose bytes are the same, as after `touch`, has not changed.
#pragma once

#include "server/service.h"

typedef struct model_watch model_watch;

// `*out` is NULL if the model reads no file.
weft_status model_watch_start(model_watch **out, const service *s, weft_error *err);
// Accepts NULL.
void model_watch_stop(model_watch *w);
