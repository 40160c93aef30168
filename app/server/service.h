// What the server offers: one model, and the defaults that its flags set. It does not change while requests
// run, so every thread may read it.
#pragma once

#include "server/http/keys.h"
#include "server/http/reservation.h"

// Where a reply's reasoning goes: into its own field, into the content within <think> tags, or both.
typedef enum { REASONING_APART, REASONING_INLINE, REASONING_BOTH } reasoning_format;

typedef struct {
    const weft_model *model;
    const char *name; // as replies and the list of models give it
    const char *path;
    int64_t started; // in seconds since 1970
    size_t n_context, n_parallel;
    bool generates; // false for an embedding model or a reranker

    const weft_template *chat_template; // NULL if the model has none
    json_t *template_variables;         // an object; a request's own go over them
    reasoning_format reasoning_format;
    size_t reasoning_budget; // in tokens; SIZE_MAX is no limit

    weft_sampling sampling;
    bool has_seed;     // without one, each request that names none gets a new one
    size_t max_tokens; // for a request that names none; SIZE_MAX is no limit
    const char *const *stops;
    size_t n_stops;
    bool no_reuse;               // for a request without `cache_prompt`
    const weft_grammar *grammar; // for a request that has none; may be NULL

    weft_pooling pooling;
    size_t embedding_norm; // as --embd-normalize; SIZE_MAX is none
    bool truncate;         // for a request that does not say

    api_keys keys;
    struct scheduler *scheduler;
    struct server_log *log;
    struct store **stores;   // of responses, one for each key
    atomic_size_t *reserved; // memory, by all requests
} service;

// Logs a line about a request that was served in spite of something, the first time that it comes up.
void notice_once(const service *s, const char *format, ...) WF_PRINTF(2);

// New and hard to guess, on any thread. An id is `prefix` and 24 letters and digits.
enum { ID_SIZE = 48 };
void make_id(char id[ID_SIZE], const char *prefix);
uint32_t make_seed(void);
