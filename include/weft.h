// weft runs language models on CPUs, and gives the same logits on every one of them.
//
// Most programs need a model, an engine and requests: a request is a conversation or a prompt with its
// options, and gives events. Sequences, sampling, constraints and streams are the lower level that requests
// are built on.
//
// A model is immutable and can be shared between threads. An engine holds the worker threads and the KV cache
// for one model. The library never prints, aborts or exits. Pointer arguments are borrowed, and every `_free`
// accepts NULL. The full rules are at the end.
//
// Options start with their own size, so that later releases can add fields. Zero means the default, and
// NULL means all defaults:
//
//     weft_engine_options options = {.size = sizeof options, .n_threads = 4};
#ifndef WEFT_H
#define WEFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define WEFT_API __attribute__((visibility("default")))
#else
#define WEFT_API
#endif

WEFT_API const char *weft_version(void);

// Errors

typedef enum weft_status {
    WEFT_OK = 0,
    WEFT_BAD_ARGUMENT = 1,
    WEFT_NO_MEMORY = 2,
    WEFT_IO = 3,           // a file could not be read or written
    WEFT_BAD_MODEL = 4,    // the file is damaged, or is not a model
    WEFT_UNSUPPORTED = 5,  // a sound model or request that this release or this CPU cannot run
    WEFT_CONTEXT_FULL = 6, // the tokens do not fit in the context
    WEFT_NOT_FINITE = 7,   // the model computed NaN or infinite logits
    WEFT_CANCELLED = 8,    // a callback asked to stop
} weft_status;

// Filled when a call fails. Every `err` argument may be NULL. The message's wording may change.
typedef struct weft_error {
    weft_status status;
    char message[1020];
} weft_error;

// Reports long work, on the calling thread. Returning false cancels it.
typedef bool (*weft_progress_fn)(void *user, uint64_t done, uint64_t total);
// Receives a sentence for the user about work that went on in spite of something.
typedef void (*weft_notice_fn)(void *user, const char *message);

// Threads

// Worker threads for several engines, which then take turns of equal time on them, instead of competing for
// the cores. A program with one engine has no need of this.
typedef struct weft_threads weft_threads;

typedef struct weft_threads_options {
    size_t size;
    size_t n_threads; // default: the physical cores that the process may use
    const char *numa; // as in the options of the models that run on them
} weft_threads_options;

WEFT_API weft_status weft_threads_new(weft_threads **out, const weft_threads_options *options,
                                      weft_error *err);
// Free their engines first.
WEFT_API void weft_threads_free(weft_threads *threads);

// Models

typedef struct weft_model weft_model;

typedef struct weft_model_options {
    size_t size;
    const char *isa;  // a lower instruction set, such as "avx2". Default: $WEFT_ISA, or the CPU's best
    size_t n_threads; // for loading. Default: the physical cores that the process may use
    weft_progress_fn progress;
    void *progress_user;
    bool no_repack;      // leave the weights in the file: an instant start, and slower passes
    bool tokenizer_only; // load no weights; such a model cannot have an engine

    // In place of the model's own RoPE settings. Layers with a RoPE of their own for a window keep theirs.
    const char *rope_scaling; // "none", "linear" or "yarn"
    double rope_base;
    double rope_factor;    // how many times longer the context becomes
    double rope_magnitude; // a further factor on the sines and cosines
    size_t yarn_original_context;
    double yarn_beta_fast, yarn_beta_slow;

    // Where the weights and the engines' threads go on a machine with several NUMA nodes: "distribute"
    // (default) over all that the process may use, "isolate" on the calling thread's, or "off".
    const char *numa;
    weft_threads *threads; // loading takes turns with the engines that run on these

    // For an engine's `draft_model`: the model that it drafts for, which must outlive it. A draft head (MTP,
    // EAGLE-3, DFlash or Gemma 4's assistant) opens only with this.
    const weft_model *draft_for;
    uint64_t no_draft_head; // if not 0, do not load a draft head that the model's own files have
} weft_model_options;

// `path` is a GGUF file, the first part of a split one, or a Hugging Face folder.
WEFT_API weft_status weft_model_open(weft_model **out, const char *path, const weft_model_options *options,
                                     weft_error *err);
// Free a model's engines first.
WEFT_API void weft_model_free(weft_model *model);
// The number of token ids, which is the length of a row of logits.
WEFT_API size_t weft_model_vocab_size(const weft_model *model);
// The context that the model was trained for, in tokens.
WEFT_API size_t weft_model_context_size(const weft_model *model);
// The number of floats in an embedding that the model takes as input.
WEFT_API size_t weft_model_width(const weft_model *model);
// A sentence for the user about what was not loaded, such as a vision encoder; or NULL. The model owns it.
WEFT_API const char *weft_model_note(const weft_model *model);

// Text

typedef int32_t weft_token;

enum {
    WEFT_ADD_SPECIAL = 1,   // add the BOS and EOS tokens that the model asks for
    WEFT_PARSE_SPECIAL = 2, // turn a control token's spelling into that token
};

// Any bytes are accepted, invalid UTF-8 too. Release `*tokens` with weft_free.
WEFT_API weft_status weft_tokenize(const weft_model *model, const char *text, size_t n_bytes, unsigned flags,
                                   weft_token **tokens, size_t *n_tokens, weft_error *err);
// The inverse, without the spaces that tokenizing adds. WEFT_ADD_SPECIAL leaves out the BOS and EOS that it
// would add, and WEFT_PARSE_SPECIAL spells the other control tokens, which are otherwise left out. `*text` is
// terminated, but may hold any bytes. Release it with weft_free.
WEFT_API weft_status weft_detokenize(const weft_model *model, const weft_token *tokens, size_t n_tokens,
                                     unsigned flags, char **text, size_t *n_bytes, weft_error *err);
// The bytes that a token stands for, owned by the model and not terminated. They may be part of a UTF-8
// character, and a control token gives its spelling. NULL for an id outside the vocabulary.
WEFT_API const char *weft_token_text(const weft_model *model, weft_token token, size_t *n_bytes);
// Whether a token is markup, such as BOS, that is not shown as text.
WEFT_API bool weft_token_is_control(const weft_model *model, weft_token token);
// Whether a token ends a generation.
WEFT_API bool weft_token_is_end(const weft_model *model, weft_token token);
// The token that begins a text, or -1 if the model has none.
WEFT_API weft_token weft_token_bos(const weft_model *model);
WEFT_API void weft_free(void *memory);

// Bytes, or if those are NULL, tokens.
typedef struct weft_input {
    const char *bytes;
    size_t n_bytes;
    const weft_token *tokens;
    size_t n_tokens;
} weft_input;

// Chat templates

// A compiled Jinja template. It is immutable and can be shared between threads.
typedef struct weft_template weft_template;

// Compiles `source`, which is Jinja or JSON with a `chat_template`, or the model's own templates if it is
// NULL. A model that has none gives WEFT_UNSUPPORTED, and a source that never shows the messages
// WEFT_BAD_ARGUMENT. The model must outlive the template.
WEFT_API weft_status weft_template_new(weft_template **out, const weft_model *model, const char *source,
                                       weft_error *err);
WEFT_API void weft_template_free(weft_template *chat_template);

// UTF-8. The other fields of a message need `weft_conversation.json`.
typedef struct weft_message {
    const char *role; // "system", "user" or "assistant"
    const char *content;
} weft_message;

typedef struct weft_conversation {
    size_t size;
    // An OpenAI-style request, or only its array of messages. May be NULL. weft reads `messages`, `tools`,
    // `system`, `documents`, `reasoning_effort`, `enable_thinking`, `chat_template_kwargs`,
    // `add_generation_prompt` and `continue_final_message`. By default a final assistant message is
    // continued, and any other is answered.
    const char *json;
    const weft_message *messages; // these follow any that `json` has
    size_t n_messages;
    int64_t time; // the template's clock, in seconds since 1970. Default: $SOURCE_DATE_EPOCH, or now
} weft_conversation;

// Gives the prompt as text, as tokens, or both: pass NULL for what is not wanted, and release the rest with
// weft_free. The text ends in a zero byte, which `*n_bytes` does not count. The tokens start with BOS if the
// model or the template asks for it, and a control token's spelling in a message stays text.
// Turns and tools that the template would refuse or drop are rewritten so that it shows them. A malformed
// conversation gives WEFT_BAD_ARGUMENT.
WEFT_API weft_status weft_template_render(const weft_template *chat_template,
                                          const weft_conversation *conversation, char **text, size_t *n_bytes,
                                          weft_token **tokens, size_t *n_tokens, weft_error *err);

// Engines

typedef struct weft_engine weft_engine;

typedef struct weft_engine_options {
    size_t size;
    size_t n_threads;       // default: the physical cores that the process may use
    size_t n_context;       // tokens of cache, shared by all sequences. Default: the model's context size
    size_t n_batch;         // the most tokens in one pass. Default: 512
    const char *key_type;   // "f16" (default), "f32" or "q8_0"
    const char *value_type; // the same
    // Memory for the checkpoints that shorten a replay; see weft_sequence_truncate. Default: room for four,
    // and at least 32 MiB.
    size_t checkpoint_bytes;

    // Speculation changes no logit, only the speed. After a sequence's single pending token, a step also
    // evaluates guesses at the next ones, as many as pay. Appending a token that was guessed evaluates it at
    // once, so go on with a sequence while nothing of it is pending.
    bool lookup_drafts;            // guess from the sequence's own earlier tokens
    const weft_model *draft_model; // a smaller one, or a draft head. It must outlive the engine
    size_t max_draft;              // the most guesses for a sequence in one step. Default: 32
    size_t n_batch_threads;        // for a pass of more than one token. Default: `n_threads`

    // For requests.
    size_t n_parallel; // the most replies that are generated together. Default: 16
    // Memory that keeps finished prompts for later requests, within `n_context`. Default: a quarter of the
    // free memory, up to 8 GiB. WEFT_NO_PROMPT_CACHE keeps none.
    size_t prompt_cache_bytes;
    const char *disk_cache;    // a folder that keeps evaluated prompts too, across restarts
    uint64_t disk_cache_bytes; // the most that it holds. Default: 16 GiB
    weft_notice_fn notice;     // told of a failed write to it, on a thread of the engine's
    void *notice_user;

    // Shared with other engines, and the default for `n_threads`. With another count, the engine starts
    // threads of its own, and still takes turns. They must outlive it.
    weft_threads *threads;

    // Both are on if not 0.
    uint32_t no_draft_head; // without `draft_model`, do not draft with the model's own head either
    uint32_t fixed_draft;   // draft `max_draft` tokens wherever there are guesses, even at a loss
} weft_engine_options;

enum { WEFT_NO_PROMPT_CACHE = 1 };

WEFT_API weft_status weft_engine_new(weft_engine **out, const weft_model *model,
                                     const weft_engine_options *options, weft_error *err);
// Free its requests first. It also frees the sequences that the engine still has.
WEFT_API void weft_engine_free(weft_engine *engine);
// The most tokens that a sequence can hold.
WEFT_API size_t weft_engine_context_size(const weft_engine *engine);
// Evaluates one batch of pending tokens, from all sequences together. Calling it is optional: it lets a
// program report progress, or stop, within a long prompt.
WEFT_API weft_status weft_engine_step(weft_engine *engine, weft_error *err);
// Any threads may use an engine's requests, weft_embed and weft_rerank at once. weft_engine_step and the
// engine's sequences belong to one thread at a time, and while any of the former may be under way, they need
// this lock. Its holder waits for at most a batch of each other user, and must not wait for a request.
WEFT_API void weft_engine_lock(weft_engine *engine);
WEFT_API void weft_engine_unlock(weft_engine *engine);

// Sequences

typedef struct weft_sequence weft_sequence;

WEFT_API weft_status weft_sequence_new(weft_sequence **out, weft_engine *engine, weft_error *err);
// A copy that shares the cache of `sequence` until one of them changes. It has no watcher.
WEFT_API weft_status weft_sequence_fork(weft_sequence **out, const weft_sequence *sequence, weft_error *err);
WEFT_API void weft_sequence_free(weft_sequence *sequence);
// Adds tokens, which stay pending until a step evaluates them. On failure the sequence is unchanged. With
// LongRoPE, an append that outgrows the model's original context makes every token pending again.
WEFT_API weft_status weft_sequence_append(weft_sequence *sequence, const weft_token *tokens, size_t n_tokens,
                                          weft_error *err);
// Adds positions whose input is a row of weft_model_width floats, in place of a token's embedding. The rows
// are copied, and taken as they are: a model's scale for its token embeddings does not apply.
WEFT_API weft_status weft_sequence_append_embeddings(weft_sequence *sequence, const float *rows,
                                                     size_t n_rows, weft_error *err);
// Keeps the first `n_tokens`, or all if there are fewer. In a model with a sliding window or recurrent
// layers, those after the nearest checkpoint become pending again. With LongRoPE, a sequence that goes back
// into the original context is evaluated again when it is next used, and then needs pages of its own.
WEFT_API void weft_sequence_truncate(weft_sequence *sequence, size_t n_tokens);
WEFT_API size_t weft_sequence_length(const weft_sequence *sequence);
WEFT_API size_t weft_sequence_pending(const weft_sequence *sequence);
// Evaluates what is pending, and gives the logits for the next token. They last until the sequence changes.
WEFT_API weft_status weft_sequence_logits(weft_sequence *sequence, const float **logits, weft_error *err);

// Receives the logits that follow the token at `position`. It must not call the engine or its sequences.
typedef void (*weft_logits_fn)(void *user, size_t position, const float *logits);
// Hands `fn` the logits of every position from `first_position` on, in order, as they are evaluated.
// A NULL `fn` stops that.
WEFT_API void weft_sequence_watch(weft_sequence *sequence, size_t first_position, weft_logits_fn fn,
                                  void *user);

// Sampling

typedef struct weft_logit_bias {
    weft_token token;
    float bias; // added to the token's logit; -INFINITY rules it out
} weft_logit_bias;

// The steps have llama.cpp's meaning and order: biases, penalties, DRY, top-k, typical-p, top-p, min-p, and
// then the temperature. Zero turns a step off, so the default is greedy.
typedef struct weft_sampling {
    size_t size;
    uint64_t seed;
    size_t top_k;
    float top_p;
    float min_p;
    float temperature;
    bool never_end;  // rule out the tokens that end a generation
    uint32_t choice; // another number gives another text from the same seed
    float typical_p;
    const weft_logit_bias *biases;
    size_t n_biases;

    // For each token among the sequence's last `repeat_last_n`, the prompt's included.
    size_t repeat_last_n;
    float repeat_penalty;    // divides a positive logit, and multiplies a negative one
    float frequency_penalty; // subtracted for each time that the token occurs
    float presence_penalty;  // subtracted once

    // DRY: a token that would extend a repeat of n >= `dry_allowed_length` tokens, within the last
    // `dry_last_n`, loses dry_multiplier * dry_base ^ (n - dry_allowed_length).
    float dry_multiplier;
    float dry_base; // 1 or more
    size_t dry_allowed_length;
    size_t dry_last_n;
    const char *const *dry_breakers; // texts that a repeat does not reach across
    size_t n_dry_breakers;
} weft_sampling;

// Set `size` first. The other fields get the model's own recommendation, or else llama.cpp's default.
WEFT_API weft_status weft_model_sampling(const weft_model *model, weft_sampling *sampling, weft_error *err);

// Evaluates what is pending, and picks the next token without appending it. The pick is a function of the
// logits, the options and the sequence's tokens. It passes over the tokens that the model's files suppress.
WEFT_API weft_status weft_sequence_sample(weft_sequence *sequence, const weft_sampling *sampling,
                                          weft_token *token, weft_error *err);

// Constrained output

// The texts that a model may generate. It is immutable and can be shared between threads.
typedef struct weft_grammar weft_grammar;

// From llama.cpp's GBNF, or from the text of a JSON Schema; both are UTF-8. What is malformed gives
// WEFT_BAD_ARGUMENT, and what cannot be enforced WEFT_UNSUPPORTED. The model must outlive the grammar.
WEFT_API weft_status weft_grammar_from_gbnf(weft_grammar **out, const weft_model *model, const char *gbnf,
                                            weft_error *err);
WEFT_API weft_status weft_grammar_from_schema(weft_grammar **out, const weft_model *model, const char *schema,
                                              weft_error *err);
WEFT_API void weft_grammar_free(weft_grammar *grammar);

typedef struct weft_constraint_options {
    size_t size;
    // The text from weft_template_render that is being answered. With it, the model may reason freely first.
    const char *chat_prompt;
    // With these, the marker that closes the reasoning is forced after `reasoning_budget` tokens of it, which
    // may be 0. That needs `chat_prompt`, and works with a NULL grammar too.
    bool limits_reasoning;
    size_t reasoning_budget;
} weft_constraint_options;

// From the sequence's present length on, weft_sequence_sample first rules out every token that would leave
// `grammar`, and the end tokens until its text is complete. That holds in forks, and after any truncation.
// A later call replaces the constraint, and a NULL grammar allows any text. The grammar must last while it is
// sampled under. Once a token that does not fit has been appended, sampling gives WEFT_BAD_ARGUMENT.
WEFT_API weft_status weft_sequence_constrain(weft_sequence *sequence, const weft_grammar *grammar,
                                             const weft_constraint_options *options, weft_error *err);

// Streamed text

// Turns generated tokens into text as they come. Control tokens are left out, bytes that are not UTF-8 become
// U+FFFD, and text that may begin a stop string or a marker of reasoning is held until that is decided.
typedef struct weft_stream weft_stream;

// Later releases may add kinds, which only new options will turn on.
typedef enum weft_text_kind { WEFT_TEXT_ANSWER = 0, WEFT_TEXT_REASONING = 1 } weft_text_kind;
// Receives one or more whole characters, with no zero byte after them. It must not call the stream.
typedef void (*weft_text_fn)(void *user, weft_text_kind kind, const char *text, size_t n_bytes);

typedef struct weft_stream_options {
    size_t size;
    // UTF-8. The text, or in a chat the answer, ends before the first of these to be completed. They must
    // outlive the stream.
    const char *const *stops;
    size_t n_stops;
    // The text from weft_template_render that is being answered. With it, reasoning is told apart from the
    // answer, and the markers around it are left out.
    const char *chat_prompt;
} weft_stream_options;

// The model must outlive the stream.
WEFT_API weft_status weft_stream_new(weft_stream **out, const weft_model *model,
                                     const weft_stream_options *options, weft_text_fn fn, void *user,
                                     weft_error *err);
WEFT_API void weft_stream_free(weft_stream *stream);
// Tokens after a stop string, or after weft_stream_finish, are ignored.
WEFT_API weft_status weft_stream_push(weft_stream *stream, weft_token token, weft_error *err);
// Hands over the text that is still held. Call it when generation ends, whatever the reason.
WEFT_API weft_status weft_stream_finish(weft_stream *stream, weft_error *err);
// The one of `stops` that ended the text, or NULL.
WEFT_API const char *weft_stream_stopped_at(const weft_stream *stream);

// Requests

// An engine runs all its requests in shared batches, on a thread of its own, and reuses what it has evaluated
// of earlier prompts. None of that changes a reply. A request belongs to one thread at a time.
typedef struct weft_request weft_request;

// What a program can say of a refused request, besides the error's message, which starts with "FIELD: ".
typedef struct weft_refusal {
    char field[128];        // such as "messages[2].content"; empty if no one field is the cause
    size_t n_prompt_tokens; // with WEFT_CONTEXT_FULL; counting stops far above the context
    bool is_mistyped;       // the field is unknown, or its value has the wrong JSON type
} weft_refusal;

typedef struct weft_request_options {
    size_t size;
    // The body of a request to OpenAI's chat completions, with `messages`, or to its plain completions, with
    // `prompt`. It may have `tools`, `response_format`, `max_tokens`, `stop`, `n`, `logprobs`, each sampling
    // option and the other fields that the manual lists. May be NULL.
    const char *json;
    // These follow any that `json` has. Those with the role "tool" answer the latest calls, in order.
    const weft_message *messages;
    size_t n_messages;
    // A finished chat request. This one takes over its conversation, its first reply, its defaults, its
    // template and its fields but `tool_choice`. `json` and `messages` add to them.
    const weft_request *follows;
    // In place of `json`'s `prompt`. The bytes are tokenized with WEFT_ADD_SPECIAL and WEFT_PARSE_SPECIAL.
    const weft_input *prompt;

    const char *defaults; // a JSON object of options, for those that `json` leaves out
    // These two must outlive the request.
    const weft_grammar *grammar;        // unless the fields name a form for the reply
    const weft_template *chat_template; // default: the model's own
    int64_t time;                       // the template's clock, as in weft_conversation

    // Only requests with the same `scope` and the same `cache_salt` reuse each other's prompts. The engine
    // counts the work of each scope apart.
    uint64_t scope;
    weft_notice_fn notice; // told of a keyword in a tool's schema that is not enforced
    void *notice_user;
    const char *const *own_fields; // those of `json` that the program reads itself. NULL ends the list
    bool allows_unknown_fields;    // tell `notice` of any other, which is otherwise refused
    bool keeps_logits;             // see weft_reply
    weft_refusal *refusal;         // filled when the call fails
} weft_request_options;

// Checks the request, writes its prompt and queues it. All that can be wrong with it is found here.
WEFT_API weft_status weft_request_new(weft_request **out, weft_engine *engine,
                                      const weft_request_options *options, weft_error *err);
// Cancels what still runs, which waits for the batch under way.
WEFT_API void weft_request_free(weft_request *request);
// Gives the prompt of a chat request without running it, in the manner of weft_template_render. The model may
// be `tokenizer_only`.
WEFT_API weft_status weft_request_prompt(const weft_model *model, const weft_request_options *options,
                                         char **text, size_t *n_bytes, weft_token **tokens, size_t *n_tokens,
                                         weft_error *err);

// By the model's own logits, before any bias, penalty, constraint or temperature.
typedef struct weft_logprob {
    weft_token token;
    float logprob;
} weft_logprob;

// Pass over a kind that you do not know.
typedef enum weft_event_kind {
    WEFT_EVENT_NONE = 0,         // the time has run out
    WEFT_EVENT_END = 1,          // every reply has finished. It comes again for each further call
    WEFT_EVENT_PROGRESS = 2,     // the prompt has started, or has gone on by a batch
    WEFT_EVENT_PROMPT_TOKEN = 3, // with `echo` and `logprobs`, each token of the prompt but the first
    WEFT_EVENT_TOKEN = 4,        // one was generated. The events for any text that it decides follow
    WEFT_EVENT_REASONING = 5,
    WEFT_EVENT_TEXT = 6,
    WEFT_EVENT_CALL = 7,         // a tool call has its id and its name
    WEFT_EVENT_ARGUMENTS = 8,    // a piece of its arguments
    WEFT_EVENT_CONTEXT_FULL = 9, // the reply finishes next, unless you call weft_request_continue
    WEFT_EVENT_FINISH = 10,      // a reply's last event
} weft_event_kind;

// The library owns it, and later releases may add fields. It lasts until the request's next event.
typedef struct weft_event {
    weft_event_kind kind;
    size_t reply; // its index
    size_t call;  // the index in the reply's `calls`
    // Whole UTF-8 characters, with no zero byte after them. Empty for the kinds without text.
    const char *text;
    size_t n_bytes;
    // For the two kinds of token. The log-probabilities need `logprobs`; the likeliest token comes first.
    weft_logprob token;
    const weft_logprob *top;
    size_t n_top;
} weft_event;

// Waits for the next event, for at most `timeout_ms`, or if that is negative, for as long as it takes. After
// a failure, the request can only be looked at and freed.
WEFT_API weft_status weft_request_next(weft_request *request, int timeout_ms, const weft_event **event,
                                       weft_error *err);
// Waits for WEFT_EVENT_END.
WEFT_API weft_status weft_request_finish(weft_request *request, weft_error *err);
// Ends every reply where it is. Any thread may call it. The events that follow hand over the text that was
// still held, and finish the replies with WEFT_FINISH_CANCELLED.
WEFT_API void weft_request_cancel(weft_request *request);
// After WEFT_EVENT_CONTEXT_FULL in a chat of one reply, goes on with that reply behind a shorter
// conversation: the same request with `messages`, a JSON array. If the two do not fit either, it gives
// WEFT_CONTEXT_FULL and changes nothing.
WEFT_API weft_status weft_request_continue(weft_request *request, const char *messages, weft_error *err);

typedef enum weft_finish {
    WEFT_FINISH_NOT_YET = 0,
    WEFT_FINISH_END_TOKEN = 1,
    WEFT_FINISH_STOP_STRING = 2,
    WEFT_FINISH_LENGTH = 3, // `max_tokens`, or the end of the context
    WEFT_FINISH_TOOL_CALLS = 4,
    WEFT_FINISH_CANCELLED = 5,
} weft_finish;

typedef struct weft_call {
    const char *id;
    const char *name;
    const char *arguments; // a JSON object, unless the reply was cut inside it
    size_t n_argument_bytes;
} weft_call;

typedef struct weft_usage {
    size_t n_prompt;
    size_t n_cached;    // of the prompt's tokens, those that did not have to be evaluated
    size_t n_prefilled; // those that are done so far, the cached ones included
    size_t n_generated; // an end token counts
    size_t n_drafted, n_accepted;
    double prefill_seconds, decode_seconds; // the first token comes from the prefill
} weft_usage;

// All that has come of one reply. The library owns it, and later releases may add fields. Its texts are UTF-8
// and end in a zero byte. What it points to lasts until the request's next event.
typedef struct weft_reply {
    const char *text;
    const char *reasoning;
    size_t n_text_bytes, n_reasoning_bytes;
    const weft_call *calls;
    size_t n_calls;
    const weft_token *tokens; // without an end token
    size_t n_tokens;
    size_t n_reasoning_tokens; // those up to the end of the reasoning
    weft_finish finish;
    const char *stop_string; // the one that ended it, or NULL
    weft_usage usage;

    // What it is generated from: the request's fields, over the defaults.
    const weft_token *prompt; // of `usage.n_prompt` tokens
    const weft_sampling *sampling;
    size_t max_tokens; // SIZE_MAX is no limit
    const char *const *stops;
    size_t n_stops;
    bool has_logprobs;
    // With `keeps_logits`, those that follow the prompt. They are there from its first token or its finish.
    const float *logits;
} weft_reply;

// A request has `n` replies for its first prompt, then `n` for the next, and so on.
WEFT_API size_t weft_request_reply_count(const weft_request *request);
WEFT_API const weft_reply *weft_request_reply(const weft_request *request, size_t index);

// A sampling option that is a number: a field of a request, and of weft_sampling. The library owns it, and
// later releases may add fields.
typedef struct weft_sampling_option {
    const char *name;
    const char *aliases[4]; // other programs' names for it. NULL ends them
    const char *help;       // a phrase, in which X stands for the value
    bool is_whole;
    double min, max;
    double usual;      // the default
    bool is_suggested; // a model's files may replace that default
} weft_sampling_option;

// NULL past the last.
WEFT_API const weft_sampling_option *weft_sampling_option_at(size_t index);
// That option's value in `sampling`, as a request would give it.
WEFT_API double weft_sampling_value(const weft_sampling *sampling, size_t index);

// Embeddings and rerank scores

// How the rows of a text's tokens become its embedding.
typedef enum weft_pooling {
    WEFT_POOL_DEFAULT = 0, // the model's own
    WEFT_POOL_MEAN = 1,
    WEFT_POOL_FIRST = 2, // BERT's [CLS]
    WEFT_POOL_LAST = 3,
    WEFT_POOL_NONE = 4, // an embedding for each token
} weft_pooling;

// The model's own pooling, or WEFT_POOL_DEFAULT if it was not made for embeddings.
WEFT_API weft_pooling weft_model_pooling(const weft_model *model);
// The number of floats in an embedding that the model gives.
WEFT_API size_t weft_model_embedding_size(const weft_model *model);
// The number of scores for each document: 1 for a reranker, one for each label of a classifier, and 0 for any
// other model. A model that has scores or a pooling cannot have sequences.
WEFT_API size_t weft_model_score_count(const weft_model *model);

typedef struct weft_embed_options {
    size_t size;
    weft_progress_fn progress; // in tokens, after each batch. It must not call the engine or its sequences
    void *progress_user;
    weft_pooling pooling; // weft_rerank ignores this and the next
    bool normalize;       // scale each embedding to a length of 1
    bool truncate;        // cut a text that is longer than the engine's context, which is otherwise an error
    size_t max_tokens;    // in place of that context, if it is less
    size_t max_query_tokens, max_document_tokens; // weft_rerank first cuts a pair's texts to these
    uint64_t flags;
} weft_embed_options;

enum { WEFT_CUT_START = 1 }; // a text that is cut keeps its end

// Gives the texts' embeddings, one after another; release them with weft_free. Bytes are tokenized with
// WEFT_ADD_SPECIAL and WEFT_PARSE_SPECIAL, and tokens are taken as they are. A text's result does not depend
// on the others.
//
// `lengths` may be NULL. It gets each text's number of tokens, before any cut. All texts are checked before
// one is evaluated: the first that is too long gives WEFT_CONTEXT_FULL, and is the last that gets a length.
// The count stops early in a text that is very much longer than the context.
WEFT_API weft_status weft_embed(weft_engine *engine, const weft_input *texts, size_t n_texts,
                                const weft_embed_options *options, float **vectors, size_t *lengths,
                                weft_error *err);
// The same for the scores of each document as an answer to `query`; higher is better. weft adds the special
// tokens of a pair, to tokens too, and a control token's spelling stays text. With a NULL query, each
// document is classified alone, and read as by weft_embed.
WEFT_API weft_status weft_rerank(weft_engine *engine, const weft_input *query, const weft_input *documents,
                                 size_t n_documents, const weft_embed_options *options, float **scores,
                                 size_t *lengths, weft_error *err);

// Lifetimes
//
// - A pointer argument, or one within options, is borrowed until the call returns, unless a comment says that
//   it must last longer. A callback and its `user` must last for as long as they may be called.
// - What a call gives through a pointer to const belongs to the library. weft_model_sampling's lists last as
//   long as the model. A call that fails leaves nothing to release.
// - A callback runs on the calling thread unless a comment says otherwise, and must return: it may not throw
// or jump out.

// Releases
//
// - A program runs with any later library than its header's. With an earlier one, a field or a flag that it
//   lacks gives WEFT_UNSUPPORTED if it is set.
// - Structs without a `size` never change.
// - Any enum may gain values. Take every status but WEFT_OK as a failure.

// This header's release. weft_version gives the library's, as "MAJOR.MINOR.PATCH".
#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 2
#define WEFT_VERSION_PATCH 0

#ifdef __cplusplus
}
#endif

#endif
