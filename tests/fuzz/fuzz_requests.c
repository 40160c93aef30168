// Request bodies, through the server's handlers and scheduler, on tiny models. An input is a line such as
// "0 /v1/messages 25", and a body: a model, a path, and optionally which of jansson's allocations fails.
#include "../unit/server/in_process.h"
#include "fuzz.h"
#include "json_mutator.h"
#include "server/api/responses/responses.h"
#include "server/api/store.h"

#include <string.h>

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t max_size, unsigned seed);

enum { TALKER, TOKEN_ROWS, EMBEDDER, RERANKER, N_SERVERS };
enum { MAX_LINE = 48, CONTEXT = 192, MAX_CHOICES = 3 };
static local_server servers[N_SERVERS];

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    local_server_open(&servers[TALKER], WEFT_TALKER, NULL, CONTEXT);
    local_server_open(&servers[TOKEN_ROWS], WEFT_FIXTURES "/tiny-qwen3", NULL, 32);
    servers[TOKEN_ROWS].service.pooling = WEFT_POOL_NONE;
    local_server_open(&servers[EMBEDDER], WEFT_FIXTURES "/encoders/bert", NULL, 32);
    local_server_open(&servers[RERANKER], WEFT_FIXTURES "/encoders/bert-reranker", NULL, 32);
    return 0;
}

// With its break; 0 if there is none.
static size_t line_length(const uint8_t *data, size_t size) {
    const uint8_t *end = size ? memchr(data, '\n', wf_min(size, MAX_LINE)) : NULL;
    return end ? (size_t)(end - data) + 1 : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    const size_t n_line = line_length(data, size);
    const size_t n_body = seed % 12 && n_line < max_size ? json_mutate(data + n_line, max_size - n_line,
                                                                       data + n_line, size - n_line, seed)
                                                         : 0;
    return n_body ? n_line + n_body : LLVMFuzzerMutate(data, size, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t max_size, unsigned seed) {
    const size_t n_line = line_length(data, size), n_other = line_length(other, other_size);
    const bool moves = seed % 8 == 0; // to the other's route
    const size_t n_out = moves ? n_other : n_line;
    if (n_out >= max_size) return 0;
    memcpy(out, moves ? other : data, n_out);
    const size_t n_body = json_cross(out + n_out, max_size - n_out, data + n_line, size - n_line,
                                     other + n_other, other_size - n_other, seed);
    return n_body ? n_out + n_body : 0;
}

// Each input finds the same earlier response, to refer to.
static void reset_store(server_state *s) {
    store_free(s->stores[0]);
    REQUIRE((s->stores[0] = store_new(1 << 20, 8)));
    json_t *conversation = json_pack("[{s:s, s:s}]", "role", "user", "content", "Hi");
    json_t *response = json_pack("{s:s, s:[{s:s, s:s, s:s}]}", "id", "resp_1", "output", "id", "msg_1",
                                 "role", "assistant", "content", "Yes?");
    response_keep(&(call){.server = s}, conversation, response, "");
    json_decref(conversation);
    json_decref(response);
}

// More choices would only take longer.
static bool is_slow(const char *body, size_t size) {
    json_t *fields = json_loadb(body, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    const double n = json_number_value(wf_field_any(wf_field_root(fields, NULL), NAMES("n", "n_cmpl")).json);
    json_decref(fields);
    return n > MAX_CHOICES && n <= WF_MAX_REPLIES;
}

static void check_error(const local_reply *r, json_t *json) {
    const json_t *error = json_object_get(json, "error");
    if (r->route && strncmp(r->route->path, "/api/", strlen("/api/")) == 0) { // Ollama's is a text
        REQUIRE(json_string_length(error) > 0);
        return;
    }
    REQUIRE(json_string_length(json_object_get(error, "message")) > 0);
    REQUIRE(json_is_string(json_object_get(error, "type")));
    if (route_errors(r->route) == &OPENAI_ERRORS)
        REQUIRE(json_object_get(error, "param") && json_object_get(error, "code"));
    else
        REQUIRE(wf_field_is(wf_field_member(wf_field_root(json, NULL), "type"), "error"));
}

// jansson reads only UTF-8.
static void check_text(const local_reply *r) {
    REQUIRE(r->text.n_bytes > 0);
    for (const char *at = r->text.bytes, *end = at + r->text.n_bytes; at < end;) {
        const size_t n = strcspn(at, "\n");
        json_error_t error;
        json_t *json = json_loadb(at, n, JSON_ALLOW_NUL, &error);
        // A token that is a zero byte is a key of `top_logprobs`: JSON, which jansson does not take.
        REQUIRE(json || json_error_code(&error) == json_error_null_byte_in_key);
        at += n + 1;
        if (at >= end && r->status != STATUS_OK) check_error(r, json);
        json_decref(json);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const size_t n_line = line_length(data, size);
    const char *body = (const char *)data + n_line;
    if (n_line < 3 || is_slow(body, size - n_line)) return 0;
    local_server *s = &servers[data[0] % N_SERVERS];
    char path[MAX_LINE] = "", *number = path;
    memcpy(path, data + 2, n_line - 3);
    strsep(&number, " ");
    if (strstr(path, "responses")) reset_store(&s->state);

    local_reply r;
    if (local_request(&r, s, "POST", path, body, size - n_line, number ? strtoul(number, NULL, 10) : 0)) {
        REQUIRE(r.is_dropped || r.status == STATUS_INTERNAL);
    } else {
        if (r.status >= STATUS_INTERNAL) fprintf(stderr, "%s\n", r.text.bytes);
        REQUIRE(!r.is_dropped && r.status >= STATUS_OK &&
                (r.status < STATUS_CLIENT_GONE || r.status == STATUS_NOT_IMPLEMENTED));
    }
    if (!r.is_dropped) check_text(&r);
    free(r.text.bytes);
    return 0;
}
