// The latest changes to the models, for the clients of /models/sse.
#pragma once

#include "server/models/models.h"

#include <pthread.h>

enum { KEPT_EVENTS = 256 };

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    char *lines[KEPT_EVENTS]; // a ring; one is NULL if memory was short
    uint64_t count;
} model_events;

#define MODEL_EVENTS ((model_events){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER})
void model_events_free(model_events *e);

// Takes over `data`, which may be NULL.
void publish_event(model_events *e, const char *model, const char *event, json_t *data);
void publish_state(model_events *e, const char *model, model_state state);
// Sends those from now on, until the client has gone or `*stop` is true.
void stream_events(model_events *e, exchange *x, const atomic_bool *stop);
