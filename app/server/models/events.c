#include "server/models/events.h"

#include "base/wait.h"
#include "format/json/json.h"

#include <stdlib.h>

const char *const MODEL_STATES[] = {"unloaded", "loading", "loaded", "sleeping"};

void model_events_free(model_events *e) {
    for (size_t i = 0; i < KEPT_EVENTS; i++) free(e->lines[i]);
    pthread_mutex_destroy(&e->lock);
    pthread_cond_destroy(&e->changed);
}

void publish_event(model_events *e, const char *model, const char *event, json_t *data) {
    json_t *all = json_pack("{s:o, s:s, s:o*}", "model", wf_json_text(model), "event", event, "data", data);
    char *line = all ? wf_json_dump(all, JSON_COMPACT) : NULL;
    json_decref(all);
    pthread_mutex_lock(&e->lock);
    char **place = &e->lines[e->count++ % KEPT_EVENTS];
    free(*place);
    *place = line;
    pthread_cond_broadcast(&e->changed);
    pthread_mutex_unlock(&e->lock);
}

// llama-server names the start of a load apart from the other changes.
void publish_state(model_events *e, const char *model, model_state state) {
    publish_event(e, model, state == MODEL_LOADING ? "model_status" : "status_change",
                  json_pack("{s:s}", "status", MODEL_STATES[state]));
}

void stream_events(model_events *e, exchange *x, const atomic_bool *stop) {
    pthread_mutex_lock(&e->lock);
    exchange_start_events(x);
    for (uint64_t next = e->count; !*stop && !*exchange_gone(x);) {
        if (next == e->count) wf_wait_for(&e->changed, &e->lock, 0.2);
        if (e->count - next > KEPT_EVENTS) next = e->count - KEPT_EVENTS;
        for (; next < e->count; next++)
            if (e->lines[next % KEPT_EVENTS]) exchange_event_text(x, NULL, e->lines[next % KEPT_EVENTS]);
    }
    pthread_mutex_unlock(&e->lock);
}
