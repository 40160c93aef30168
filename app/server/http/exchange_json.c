// Replies, events and errors as JSON, on top of an exchange's bytes.
#include "server/http/exchange.h"

#include <stdlib.h>
#include <string.h>

// Takes over `json`.
static char *written(json_t *json) {
    char *text = wf_json_dump(json, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(json);
    return text;
}

void exchange_reply_json(exchange *x, int status, json_t *body) {
    char *text = written(body);
    exchange_reply(x, status, "application/json", text, text ? strlen(text) : 0);
    free(text);
}

void exchange_event(exchange *x, const char *name, json_t *data) {
    char *line = written(data);
    exchange_event_text(x, name, line);
    free(line);
}

void exchange_fail(exchange *x, const error_style *style, const api_error *f) {
    if (exchange_note_error(x, error_status(f))) {
        exchange_event(x, style->event_name, style->describe(f));
        return;
    }
    if (f->status == STATUS_TOO_MANY || f->status == STATUS_UNAVAILABLE)
        exchange_add_header(x, "Retry-After", "5");
    if (f->status == STATUS_UNAUTHORIZED) exchange_add_header(x, "WWW-Authenticate", "Bearer");
    exchange_reply_json(x, error_status(f), style->describe(f));
}
