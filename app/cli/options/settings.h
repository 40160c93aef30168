// Everything that a command line can say. options.c has the flag, the default and the help of each field.
#pragma once

#include "base/error.h"

enum { MAX_LIST = 64, MAX_BIASES = 1024, MAX_OPERANDS = 4, MAX_SAMPLING_OPTIONS = 64 };

typedef struct {
    size_t n, items[MAX_LIST];
} number_list;

typedef struct {
    const char *text;
    bool from_hub;    // never a local path
    const char *file; // of the repository, in place of the one that its tag chooses
    unsigned heads;   // as in hub_options
} model_name;

// Only bench, serve and batch take more than one.
typedef struct {
    size_t n;
    model_name items[MAX_LIST];
} model_list;

// Either of two flags sets one of these.
typedef struct {
    const char *value; // NULL if neither was given
    bool is_path;
} text_or_file;

typedef struct {
    bool given;
    uint64_t value;
} optional_seed;

// For a setting whose default comes from the model.
typedef struct {
    bool given;
    double value;
} optional_number;

typedef struct {
    size_t n;
    const char *items[MAX_LIST];
} text_list;

typedef struct {
    size_t n;
    weft_logit_bias items[MAX_BIASES];
} bias_list;

enum { POOL_RANK = WEFT_POOL_NONE + 1 };

typedef enum { FORMAT_TEXT, FORMAT_JSON, FORMAT_JSONL, FORMAT_CSV } output_format;

typedef enum { ROPE_OWN, ROPE_NONE, ROPE_LINEAR, ROPE_YARN } rope_scaling;

typedef enum { REASONING_AUTO, REASONING_ON, REASONING_OFF } reasoning_mode;

// llama.cpp has five kinds of lookup, which all mean the same here.
typedef enum {
    DRAFT_NONE,
    DRAFT_MODEL,
    DRAFT_MTP,
    DRAFT_EAGLE3,
    DRAFT_DFLASH,
    DRAFT_LOOKUP,
    DRAFT_LAST_LOOKUP = DRAFT_LOOKUP + 4
} draft_type;

// A cache type is an index into this.
extern const char *const CACHE_TYPES[];
extern const char *const EMBED_FORMATS[], *const REASONING_FORMATS[];
extern const char *const LOAD_MODES[], *const ROPE_SCALINGS[], *const NUMA_MODES[];
typedef enum { NUMA_AUTO, NUMA_DISTRIBUTE, NUMA_NUMACTL, NUMA_ISOLATE, NUMA_OFF } numa_mode;

typedef struct {
    bool help, version;
    const char *operands[MAX_OPERANDS];
    size_t n_operands;
    char *const *words; // of the command line, after the command
    size_t n_words;
    size_t format; // an output_format
    optional_seed seed;

    model_list models;
    const char *hub_file, *hub_token;
    bool offline, lock_weights;
    size_t load_mode; // an index into LOAD_MODES
    size_t n_batch_threads;
    struct {
        size_t scaling; // a rope_scaling
        size_t original_context;
        optional_number base, factor, extrapolation, magnitude, beta_fast, beta_slow;
    } rope;

    const char *isa;
    bool no_repack;
    size_t numa; // a numa_mode
    size_t rank_timeout;
    size_t n_threads, n_context, n_batch, key_type, value_type;

    const char *prompt, *file;
    bool from_stdin, no_escape;

    text_or_file system_prompt;
    bool single_turn, conversation, no_conversation;
    const char *template_kwargs;
    size_t reasoning; // a reasoning_mode
    optional_number reasoning_budget;
    bool verbose;

    size_t n_predict;
    bool ignore_eos;
    text_list stops;
    const char *grammar, *grammar_file, *json_schema, *json_schema_file;
    struct {
        optional_number numbers[MAX_SAMPLING_OPTIONS]; // in the order of weft_sampling_option_at
        text_list dry_breakers;
        bias_list biases;
    } sampling;

    struct {
        model_list models;
        number_list types; // each a draft_type; none for the default
        size_t min_tokens, max_tokens;
    } draft;

    text_or_file chat_template;
    bool ids, decode, no_bos, no_parse_special;
    bool allow_requantize;
    const char *imatrix, *imatrix_output;
    bool time_kernels;

    size_t max_chunks;
    const char *kl_base;
    bool kl_divergence;

    struct {
        const char *host, *alias, *prefix, *cache_folder, *metrics_key;
        text_list keys, key_files, origins, hosts;
        size_t port, n_parallel, max_queue, idle_seconds, reasoning_format, cache_folder_mib;
        optional_number idle_mib;
        bool no_page, embeds, reranks, no_cache_prompt;

        const char *models_folder, *preset_file;
        size_t max_models, memory_mib, sleep_seconds; // 0 is no limit, the default, and never
        bool no_autoload, allows_downloads;
    } serve;

    struct {
        const char *output, *shard;
    } batch;

    struct {
        const char *output, *query, *separator, *pair_separator;
        size_t format, pooling; // a weft_pooling, or POOL_RANK
        size_t norm;            // SIZE_MAX for none
        bool truncate;
    } embed;

    struct {
        number_list prompts, gens, depths, threads, batches, key_types, value_types;
        number_list prompt_gens; // a prompt's length, then a generation's, in turn
        size_t n_repetitions;    // 0 if not given
        const char *against;
        bool no_warmup, profile;
    } bench;
} settings;
