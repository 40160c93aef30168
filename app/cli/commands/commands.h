// The commands. Each lives in the file, or the folder, of its name.
#pragma once

#include "cli/options/settings.h"

// Where an option applies.
enum {
    COMPLETE = 1 << 0,
    BENCH = 1 << 1,
    PERPLEXITY = 1 << 2,
    TOKENIZE = 1 << 3,
    QUANTIZE = 1 << 4,
    CHECK = 1 << 5,
    PULL = 1 << 6,
    INFO = 1 << 7,
    IMATRIX = 1 << 8,
    AGAINST = 1 << 9, // inside bench's --against
    EMBED = 1 << 12,
    TEMPLATE = 1 << 20,
    CHAT = 1 << 21,
    CACHE = 1 << 22, // list and rm
    SERVE = 1 << 23,
    BATCH = 1 << 24,
    SPLITS = COMPLETE | CHAT | SERVE | BENCH | PERPLEXITY | EMBED, // a model over MPI ranks
};

typedef struct {
    const char *name;
    unsigned scope;
    const char *operands; // as the usage line shows them
    size_t min_operands, max_operands;
    const char *summary, *details, *example;
    // WEFT_BAD_ARGUMENT is a usage error.
    weft_status (*run)(const settings *s, weft_error *err);
} command;

extern const command chat_command, serve_command, batch_command, list_command, rm_command;
extern const command complete_command, bench_command, perplexity_command, tokenize_command, quantize_command,
    imatrix_command, check_command, pull_command, info_command, template_command, embed_command;

#define usage_error(err, ...) wf_fail(err, WEFT_BAD_ARGUMENT, __VA_ARGS__)
