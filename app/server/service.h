// What the handlers work with: the server, and a model. Neither changes while a request has it, so every
// thread may read them.
#pragma once

#include "server/http/keys.h"
#include "server/http/reservation.h"

// One model, with the defaults that its flags set.
typedef struct {
    const weft_model *model;
    weft_engine *engine; // NULL for one that is only looked at
    const char *name;    // as replies and the list of models give it
    const char *path;
    int64_t started;       // in seconds since 1970
    const json_t *details; // from Ollama's store, or NULL
    size_t n_context, n_parallel;
    size_t sleep_seconds; // 0 is never
    bool generates;       // false for an embedding model or a reranker

    const weft_template *chat_template; // NULL if the model has none
    const char *defaults;               // what the flags say, as in weft_request_options
    size_t max_tokens;                  // the one among them; SIZE_MAX is no limit
    const weft_grammar *grammar;        // for a request that has none; may be NULL

    weft_pooling pooling;
    size_t embedding_norm; // as --embd-normalize; SIZE_MAX is none
    bool truncate;         // for a request that does not say

    struct server_log *log;
} service;

typedef struct {
    // One of these is NULL.
    const service *pinned; // the only model, which never unloads
    struct model_set *models;

    size_t n_parallel; // of a model, unless its preset says otherwise
    api_keys keys;
    struct server_log *log;
    struct store **stores;   // of responses, one for each key
    atomic_size_t *reserved; // memory, by all requests
} server_state;

// Logs a line about a request that was served in spite of something, the first time that it comes up.
void notice_once(struct server_log *log, const char *format, ...) WF_PRINTF(2);
// The same for each member that is in neither list. The second may be NULL.
void notice_unknown(const service *s, wf_field object, const char *const *known, const char *const *more);

// New and hard to guess, on any thread. An id is `prefix` and 24 letters and digits.
enum { ID_SIZE = 48 };
void make_id(char id[ID_SIZE], const char *prefix);
