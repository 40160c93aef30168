// Every option and variable of llama.cpp's programs, and what becomes of it here.
//
// In a command for which options.c has one of a row's spellings, the row is honoured, under all of them.
// Elsewhere its group says whether it is without effect ("idle") or refused.
#pragma once

#include "cli/commands/commands.h"
#include "cli/options/options.h"

// The programs that share one parser in llama.cpp. Only they read variables.
enum {
    TALKS = SERVE | CHAT | COMPLETE,
    SCORES = PERPLEXITY | EMBED,
    COMMON = TALKS | SCORES,
    ANYWHERE = COMMON | BENCH | QUANTIZE,
};

typedef struct {
    const char *name, *command;
    unsigned scope;
} llama_program;

extern const llama_program LLAMA_PROGRAMS[]; // ends with a NULL name

typedef enum { NO_VALUE, ONE_VALUE, TWO_VALUES, MAYBE_VALUE } llama_arity;

typedef struct {
    const char *names; // with spaces between them; those after a "/" turn a switch off
    unsigned scope;
    llama_arity arity;
    const char *variables; // with spaces between them; may be NULL
    const char *neutral;   // values that ask for what weft does anyway. A switch's are "on" and "off"
} llama_option;

typedef struct {
    const llama_option *rows; // ends with NULL names
    unsigned idle_in;         // the other commands refuse them
    const char *why_idle, *why_refused;
} llama_group;

#define ROWS(...)                                                                                            \
    .rows = (const llama_option[]) {                                                                         \
        __VA_ARGS__, { 0 }                                                                                   \
    }
#define IDLE(why) .idle_in = ANYWHERE, .why_idle = why
#define REFUSED(why) .why_refused = why

// Each ends with NULL rows.
extern const llama_group LLAMA_RUNNING[], LLAMA_ANSWERS[], LLAMA_SERVER[];

typedef struct {
    size_t table;
    const llama_group *group;
    const llama_option *row;
    bool is_negative; // spelled as the switch's opposite
} llama_match;

// Steps through the rows of `scope`, from a zeroed `m`. False after the last.
bool llama_next(llama_match *m, unsigned scope);
// Its `row` is NULL if there is none.
llama_match llama_find(unsigned scope, const char *word, size_t n);
// The option that honours it, or NULL. A switch may be the opposite of what was spelled.
const option *llama_counterpart(llama_match m, unsigned scope, bool *is_opposite);
bool llama_has_negative(const llama_option *row);
// Reads "true", "off", "1" and the like.
weft_status llama_truth(bool *out, const char *text, weft_error *err);

// Steps through a row's names, variables or neutral values. `*n` starts at 0.
bool next_listed(const char **item, size_t *n);

// The row's NAME=VALUE in the environment, or NULL. LLAMA_ARG_NO_X sets `is_negative`, whatever its value.
// One that is empty is returned only if there is no other.
const char *llama_variable(llama_match *m);
// Notes each, and refuses one that was meant to hold a server's key.
weft_status llama_judge_unknown_variables(unsigned scope, weft_error *err);

// The rows that a command line or the environment names, and that are not honoured.
enum { MAX_LLAMA_ROWS = 512 };
typedef struct {
    size_t n;
    struct llama_mention {
        const llama_group *group;
        const llama_option *row;
        const char *name;
        int n_name;
        bool is_neutral;
    } items[MAX_LLAMA_ROWS];
} llama_mentions;

// Replaces an earlier mention of the row. `value` is NULL for a switch.
void llama_mention(llama_mentions *list, llama_match m, const char *name, size_t n_name, const char *value);
bool llama_is_mentioned(const llama_mentions *list, const llama_option *row);
// Fails if any is refused, and names them all.
weft_status llama_refuse(const llama_mentions *list, unsigned scope, weft_error *err);
// A line for each.
void llama_note_idle(const llama_mentions *list, unsigned scope);

// All of the above as Markdown, on stdout.
void print_llama_page(void);

// For a run under the name of one of its programs: fails if llama.cpp's configuration files, which weft does
// not apply, have a setting that would have an effect.
weft_status llama_refuse_config(unsigned scope, weft_error *err);
