// What the server offers: one model, and the defaults that its flags set. It does not change while requests
// run, so every thread may read it.
#pragma once

#include "server/http/keys.h"
#include "server/http/reservation.h"

typedef struct {
    const weft_model *model;
    weft_engine *engine;
    const char *name; // as replies and the list of models give it
    const char *path;
    int64_t started; // in seconds since 1970
    size_t n_context;
    bool generates; // false for an embedding model or a reranker

    const weft_template *chat_template; // NULL if the model has none
    const char *defaults;               // what the flags say, as in weft_request_options
    size_t max_tokens;                  // the one among them; SIZE_MAX is no limit
    const weft_grammar *grammar;        // for a request that has none; may be NULL

    weft_pooling pooling;
    size_t embedding_norm; // as --embd-normalize; SIZE_MAX is none
    bool truncate;         // for a request that does not say

    api_keys keys;
    struct server_log *log;
    struct store **stores;   // of responses, one for each key
    atomic_size_t *reserved; // memory, by all requests
} service;

// Logs a line about a request that was served in spite of something, the first time that it comes up.
void notice_once(const service *s, const char *format, ...) WF_PRINTF(2);
// The same for each member that is in neither list. The second may be NULL.
void notice_unknown(const service *s, wf_field object, const char *const *known, const char *const *more);

// New and hard to guess, on any thread. An id is `prefix` and 24 letters and digits.
enum { ID_SIZE = 48 };
void make_id(char id[ID_SIZE], const char *prefix);
