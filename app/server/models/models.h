// The models that a server offers, which load on demand and share one budget of memory. Any thread may call.
#pragma once

#include "engine/footprint.h"
#include "server/routes.h"

// An entry lasts as long as the server, even if its file goes.
typedef struct offered_model offered_model;
typedef struct model_set model_set;

typedef enum { MODEL_UNLOADED, MODEL_LOADING, MODEL_LOADED, MODEL_SLEEPING } model_state;
extern const char *const MODEL_STATES[];

// The texts and `details` last as long as the server, and do not change.
typedef struct {
    offered_model *model;
    const char *name, *path;
    const char *source;    // "cache", "models_dir", "preset" or "ollama"
    const json_t *aliases; // an array, or NULL
    const json_t *details; // from Ollama's store; otherwise NULL
    wf_model_kind kind;    // unknown if the file is damaged
    size_t n_own_context;
    uint64_t file_bytes;
    int64_t modified; // the file's time, in seconds since 1970

    model_state state;
    bool has_failed;     // its last load
    size_t memory_bytes; // its share of the budget, or 0
    size_t n_context;    // 0 until it has been loaded
    int64_t expires;     // when it unloads if no request comes, in seconds since 1970; 0 is never
} model_status;

// In the order of their names. Release `*out` with free. It may read folders, so not for ROUTE_INSTANT.
bool list_models(call *c, model_status **out, size_t *n);
// Takes "name" and "name:latest" for each other. An unknown name is a 404 that lists the known ones. `name`
// may be NULL if only one model is offered, and a server that was started for one model takes any.
bool find_model(call *c, const char *name, model_status *out);

// The same, for a caller that needs no more. `*out` is NULL for a model that never unloads, which the calls
// below accept.
bool choose_model(call *c, const char *name, offered_model **out);
// False if the server was started for one model.
bool has_several_models(const call *c);

// Loads the model if need be, waiting for memory, and sets `c->service`. The model stays until the handler
// returns. For ROUTE_MODEL the router does this, with the body's or the query's `model`.
bool take_model(call *c, offered_model *model);
// The same even under --no-models-autoload.
bool load_model(call *c, offered_model *model);
// The same without loading: if the model is not in memory, `c->service` has no engine, and its weights are
// still in the file. It has all else, such as the metadata, the kind, the template and the defaults.
bool inspect_model(call *c, offered_model *model);
// The same if the model is in memory, to read its state. Otherwise it is false, with no error.
bool view_model(call *c, offered_model *model);
// Lets go early, so that the call can take another. The router does it after the handler.
void release_model(call *c);

// The model unloads once it has been idle for so long; 0 is as soon as no request has it, and a negative
// number is never. It holds until the next such call, or the next load. A server that was started for one
// model keeps it in any case.
void keep_model(call *c, offered_model *model, double seconds);

// The `model` of the body, or without one, of the query. `*name` is NULL if there is none, and lasts as long
// as the call.
bool read_model_name(call *c, const char **name);
// Calls `visit` with a view of each model in memory, or of the one that the query names. It never waits.
bool visit_loaded(call *c, bool (*visit)(call *c, void *user), void *user);

// As hub_progress_fn, on the calling thread.
typedef bool (*download_fn)(void *user, const char *label, uint64_t done, uint64_t total);
// Downloads owner/repo[:quant] from Hugging Face and offers it. It is a 403 without --models-download.
bool download_model(call *c, const char *spec, download_fn progress, void *user);
// The same on a thread of its own, one at a time. The events tell how it goes.
bool start_download(call *c, const char *spec);
// Stops that download, if it is this one.
bool stop_download(call *c, const char *spec);
// Deletes a download, under the same flag.
bool remove_model(call *c, const model_status *model);
// Streams llama-server's events about the models, until the client goes or the server stops.
void send_model_events(call *c);
