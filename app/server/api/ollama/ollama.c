// The list of Ollama's routes, and what they share.
#include "server/api/ollama/ollama.h"

#include "base/clock.h"
#include "engine/prompts/digest.h"

#include <inttypes.h>
#include <time.h>

// Clients compare this with the releases of Ollama that brought what they need.
#define API_VERSION "0.24.0"

json_t *ollama_nanoseconds(double seconds) { return json_integer((json_int_t)(seconds * 1e9)); }

json_t *ollama_durations(const ollama_model *m) {
    return json_pack("{s:o, s:o}", "total_duration", ollama_nanoseconds(wf_seconds() - m->started),
                     "load_duration", ollama_nanoseconds(m->load_seconds));
}

json_t *ollama_time(double seconds) {
    const double last = 9e9; // in 2255: Go's durations reach no further
    seconds = seconds < 0 ? 0 : seconds > last ? last : seconds;
    const time_t whole = (time_t)seconds;
    char text[32] = "";
    struct tm parts;
    if (gmtime_r(&whole, &parts)) (void)strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    return json_sprintf("%s.%06dZ", text, (int)((seconds - (double)whole) * 1e6));
}

json_t *ollama_digest(const char *prefix, const char *text, uint64_t number) {
    uint64_t parts[4];
    for (size_t i = 0; i < WF_COUNT(parts); i++) parts[i] = number = wf_digest(number, text, strlen(text));
    return json_sprintf("%s%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64, prefix, parts[0], parts[1],
                        parts[2], parts[3]);
}

// Go's form, such as "1h30m".
static bool parse_duration(double *out, const char *text) {
    static const struct {
        const char *name;
        double seconds;
    } UNITS[] = {{"ns", 1e-9}, {"us", 1e-6}, {"\u00b5s", 1e-6}, {"ms", 1e-3},
                 {"s", 1},     {"m", 60},    {"h", 3600}};
    const double sign = *text == '-' ? -1 : 1;
    text += *text == '-' || *text == '+';
    *out = 0;
    if (strcmp(text, "0") == 0) return true;
    do {
        char *unit;
        const double number = strtod(text, &unit);
        if (unit == text || unit != text + strspn(text, "0123456789.")) return false;
        size_t i = 0;
        while (i < WF_COUNT(UNITS) && strncmp(unit, UNITS[i].name, strlen(UNITS[i].name)) != 0) i++;
        if (i == WF_COUNT(UNITS)) return false;
        *out += sign * number * UNITS[i].seconds;
        text = unit + strlen(UNITS[i].name);
    } while (*text);
    return true;
}

static bool read_keep_alive(double *seconds, wf_field given) {
    const char *text = json_string_value(given.json);
    *seconds = json_number_value(given.json);
    if (given.json && !json_is_number(given.json) && !(text && parse_duration(seconds, text)))
        return refuse_field(given, "must be a number of seconds, or a time such as \"5m\" or \"1h30m\"");
    if (*seconds > INT32_MAX) *seconds = -1;
    return true;
}

wf_field ollama_model_field(call *c) {
    const wf_field model = wf_field_member(body_of(c), "model"), name = wf_field_member(body_of(c), "name");
    return name.json && (!model.json || wf_field_is(model, "")) ? name : model;
}

bool ollama_take(ollama_model *out, call *c, bool is_empty) {
    const wf_field keep_alive = wf_field_member(body_of(c), "keep_alive");
    *out = (ollama_model){.started = wf_seconds()};
    double seconds;
    model_status found;
    TRY(read_keep_alive(&seconds, keep_alive) && wf_read_string(ollama_model_field(c), &out->name));
    TRY(ollama_find(&found, c, out->name));
    if (!out->name || !*out->name) out->name = found.name;
    out->is_unloaded = is_empty && keep_alive.json && seconds == 0;
    if (!out->is_unloaded) TRY(is_empty ? load_model(c, found.model) : take_model(c, found.model));
    if (keep_alive.json) keep_model(c, found.model, seconds);
    out->load_seconds = wf_seconds() - out->started;
    return true;
}

static bool get_version(call *c) {
    exchange_reply_json(c->exchange, STATUS_OK,
                        json_pack("{s:s, s:s}", "version", API_VERSION, "weft", weft_version()));
    return true;
}

static bool refuse_change(call *c) {
    return fail(
        &c->error, STATUS_NOT_IMPLEMENTED, NULL,
        "weft does not create, copy, delete or push models through Ollama's API. Use Ollama itself for "
        "its store, and `weft quantize` or `weft rm` for weft's own models");
}

static bool answer_probe(call *c) {
    static const char ALIVE[] = "Ollama is running"; // clients compare the words
    exchange_reply(c->exchange, STATUS_OK, "text/plain; charset=utf-8", ALIVE, sizeof ALIVE - 1);
    return true;
}

static json_t *describe_error(const api_error *e) {
    return json_pack("{s:o}", "error", wf_json_text(e->cause.message));
}

static const error_style ERRORS = {.describe = describe_error};

enum { REFUSED = ROUTE_INSTANT | ROUTE_NO_BODY };

const route OLLAMA_ROUTES[] = {
    {"POST", "/api/chat", ollama_chat, 0, &ERRORS},
    {"POST", "/api/generate", ollama_generate, 0, &ERRORS},
    {"POST", "/api/embed", ollama_embed, 0, &ERRORS},
    {"POST", "/api/embeddings", ollama_embeddings, 0, &ERRORS},
    {"GET", "/api/tags", ollama_tags, 0, &ERRORS},
    {"GET", "/api/ps", ollama_ps, 0, &ERRORS},
    {"POST", "/api/show", ollama_show, 0, &ERRORS},
    {"POST", "/api/pull", ollama_pull, 0, &ERRORS},
    {"GET", "/api/version", get_version, ROUTE_INSTANT, &ERRORS},
    {"POST", "/api/create", refuse_change, REFUSED, &ERRORS},
    {"POST", "/api/copy", refuse_change, REFUSED, &ERRORS},
    {"POST", "/api/push", refuse_change, REFUSED, &ERRORS},
    {"DELETE", "/api/delete", refuse_change, REFUSED, &ERRORS},
    {"POST", "/api/blobs/*", refuse_change, REFUSED, &ERRORS},
    {"GET", "/api/blobs/*", refuse_change, REFUSED, &ERRORS},
    {0},
};

const route *ollama_probe(const char *path, const char *host, const char *accepted) {
    static const route PROBE = {"GET", "/", answer_probe, ROUTE_PUBLIC | ROUTE_INSTANT, &ERRORS};
    const char *port = host ? strrchr(host, ':') : NULL;
    const bool is_browser = accepted && strstr(accepted, "text/html");
    return strcmp(path, "/") == 0 && port && strcmp(port, ":11434") == 0 && !is_browser ? &PROBE : NULL;
}
