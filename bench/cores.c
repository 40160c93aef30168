// Simulates a model on many cores. It records the jobs of a prompt and of a generated token as they are cut
// for each number of threads, and replays them. Efficiency is the time of one thread, with its own cut, over
// that of all threads together. Every core is taken to have this one's speed and its bandwidth to memory.
//
//   build/weft-cores [-p TOKENS] [-r RUNS] [-b BARRIER_US] [-s STEAL_US] MODEL [THREADS...]
#include "base/random.h"
#include "engine/internal.h"
#include "recording.h"
#include "replay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_COUNTS = 16, MOST_OPS = 64, MOST_TOKENS = 1 << 16 };
enum { SHALLOW_DEPTH = 32, TOKEN_RUNS = 3 }; // a token is recorded that often in each run
enum { PROMPT, DEEP_TOKEN, SHALLOW_TOKEN, N_CASES };

typedef struct {
    size_t n_tokens, n_runs;
    replay_costs costs;
    size_t n_counts, counts[MOST_COUNTS]; // of threads; the first is 1
} settings;

// What is recorded for one number of threads.
typedef struct {
    wf_pool *pool;
    recording cases[N_CASES];
} trial;

// Recording

static weft_status step(weft_sequence *s, const weft_token *tokens, size_t n_tokens, recording *r,
                        weft_error *err) {
    weft_sampling sampling = {.size = sizeof sampling};
    weft_token pick;
    WF_TRY(weft_model_sampling(s->engine->model, &sampling, err));
    s->engine->pass.recorder = (wf_recorder){r ? recording_add : NULL, r};
    if (r) recording_start(r);
    WF_TRY(weft_sequence_append(s, tokens, n_tokens, err));
    WF_TRY(weft_sequence_sample(s, &sampling, &pick, err));
    return r ? recording_stop(r, err) : WEFT_OK;
}

// The second token after `prompt`, since the first pays for the fork.
static weft_status record_token(weft_sequence *prompt, const weft_token *tokens, recording *r,
                                weft_error *err) {
    for (size_t run = 0; run < TOKEN_RUNS; run++) {
        weft_sequence *s;
        WF_TRY(weft_sequence_fork(&s, prompt, err));
        WF_TRY(step(s, tokens, 1, NULL, err));
        WF_TRY(step(s, tokens + 1, 1, r, err));
        weft_sequence_free(s);
    }
    return WEFT_OK;
}

static weft_status record_cases(weft_engine *e, const weft_token *tokens, size_t n_tokens, trial *t,
                                weft_error *err) {
    weft_sequence *deep, *shallow;
    e->pool = e->batch_pool = t->pool;
    WF_TRY(weft_sequence_new(&deep, e, err));
    WF_TRY(step(deep, tokens, n_tokens, &t->cases[PROMPT], err));
    WF_TRY(record_token(deep, tokens, &t->cases[DEEP_TOKEN], err));
    weft_sequence_free(deep);
    WF_TRY(weft_sequence_new(&shallow, e, err));
    WF_TRY(step(shallow, tokens, SHALLOW_DEPTH, NULL, err));
    WF_TRY(record_token(shallow, tokens, &t->cases[SHALLOW_TOKEN], err));
    weft_sequence_free(shallow);
    return WEFT_OK;
}

// The counts take turns, so that a slow spell of the machine does not fall on one of them.
static weft_status record_all(weft_engine *e, const settings *s, trial *trials, weft_error *err) {
    static weft_token tokens[MOST_TOKENS];
    uint64_t seed = 1;
    for (size_t i = 0; i < MOST_TOKENS; i++)
        tokens[i] = (weft_token)(wf_random_next(&seed) % weft_model_vocab_size(e->model));
    for (size_t i = 0; i < s->n_counts; i++) {
        WF_TRY(wf_pool_new_unstaffed(&trials[i].pool, s->counts[i], err));
        // A prompt's items outlast a time slice. A token's are too short for a clock that is a system call.
        for (int c = 0; c < N_CASES; c++)
            trials[i].cases[c].clock = c == PROMPT ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    }
    wf_pool *own = e->pool;
    weft_status status = WEFT_OK;
    for (size_t i = 0; status == WEFT_OK && i < s->n_runs * s->n_counts; i++)
        status = record_cases(e, tokens, s->n_tokens, &trials[i % s->n_counts], err);
    e->pool = e->batch_pool = own;
    return status;
}

// Replaying

typedef struct {
    double seconds, work; // on the clock, and in items
    double alone;         // the seconds in which the caller works without a job for the others
    size_t n_short;       // jobs with a barrier, and with fewer items than threads
    size_t fewest_items;  // in those
} outcome;

typedef struct {
    size_t n_ops;
    const char *ops[MOST_OPS];
    outcome of_op[MOST_OPS][MOST_COUNTS], total[MOST_COUNTS];
} table;

static void add_outcome(outcome *sum, outcome o) {
    sum->seconds += o.seconds;
    sum->work += o.work;
    sum->alone += o.alone;
    if (o.n_short)
        sum->fewest_items = sum->n_short ? wf_min(sum->fewest_items, o.fewest_items) : o.fewest_items;
    sum->n_short += o.n_short;
}

static void enter(table *t, const char *op, size_t column, outcome o) {
    size_t row = 0;
    while (row < t->n_ops && strcmp(t->ops[row], op) != 0) row++;
    if (row == t->n_ops && row < MOST_OPS) t->ops[t->n_ops++] = op;
    if (row < MOST_OPS) add_outcome(&t->of_op[row][column], o);
    add_outcome(&t->total[column], o);
}

static void replay_all(table *t, size_t column, const settings *s, wf_pool *pool, const recording *r) {
    for (const recorded_job *job = r->jobs.data, *end = job + r->n_jobs; job < end; job++) {
        const double *gap = (double *)r->seconds.data + job->first, *items = gap + 1;
        enter(t, "between jobs", column, (outcome){.seconds = *gap, .work = *gap, .alone = *gap});
        if (!job->op) break;
        outcome o = {.seconds = replay_job(pool, &s->costs, items, job->n_items),
                     .n_short = job->n_items > 1 && job->n_items < s->counts[column],
                     .fewest_items = job->n_items};
        for (size_t i = 0; i < job->n_items; i++) o.work += items[i];
        if (job->n_items == 1) o.alone = o.seconds;
        enter(t, job->op, column, o);
    }
}

// Printing

static void print_op(const table *t, size_t row, const settings *s) {
    const outcome *o = t->of_op[row];
    printf("| %s | %.1f |", t->ops[row], 1e6 * o[0].seconds);
    for (size_t i = 1; i < s->n_counts; i++) {
        const double share = 100 * o[i].seconds / t->total[i].seconds;
        if (o[i].seconds > 0 && o[0].seconds > 0)
            printf(" %.0f%%", 100 * o[0].seconds / ((double)s->counts[i] * o[i].seconds));
        if (o[i].seconds > 0) printf(" (%.1f%%)", share);
        if (o[i].n_short) printf(" **%zu items**", o[i].fewest_items);
        fputs(" |", stdout);
    }
    putchar('\n');
}

static void print_table(const table *t, const settings *s) {
    const outcome *all = t->total;
    fputs("| op | 1 thread, us |", stdout);
    for (size_t i = 1; i < s->n_counts; i++) printf(" %zu |", s->counts[i]);
    fputs("\n|---|", stdout);
    for (size_t i = 0; i < s->n_counts; i++) fputs("--:|", stdout);
    putchar('\n');
    for (size_t row = 0; row < t->n_ops; row++) print_op(t, row, s);
    printf("| **efficiency** | %.1f |", 1e6 * all[0].seconds);
    for (size_t i = 1; i < s->n_counts; i++)
        printf(" %.1f%% |", 100 * all[0].seconds / ((double)s->counts[i] * all[i].seconds));
    fputs("\n| threads are busy | |", stdout);
    for (size_t i = 1; i < s->n_counts; i++)
        printf(" %.1f%% |", 100 * all[i].work / ((double)s->counts[i] * all[i].seconds));
    fputs("\n| the caller works alone | |", stdout);
    for (size_t i = 1; i < s->n_counts; i++) printf(" %.1f%% |", 100 * all[i].alone / all[i].seconds);
    fputs("\n| jobs with fewer items than threads | |", stdout);
    for (size_t i = 1; i < s->n_counts; i++) printf(" %zu |", all[i].n_short);
    putchar('\n');
}

static void report(const settings *s, const trial *trials) {
    printf(
        "A simulation. A barrier costs %g us and %g us for each thread, and a steal %g us. For each number "
        "of\n"
        "threads, an op has its efficiency, its share of the time, and in bold its fewest items if they are\n"
        "fewer than the threads.\n",
        1e6 * s->costs.barrier, 1e6 * s->costs.barrier_per_thread, 1e6 * s->costs.steal);
    for (int c = 0; c < N_CASES; c++) {
        table t = {0};
        for (size_t i = 0; i < s->n_counts; i++) replay_all(&t, i, s, trials[i].pool, &trials[i].cases[c]);
        printf("\n## %s %zu tokens\n\n", c == PROMPT ? "A prompt of" : "Generation after",
               c == SHALLOW_TOKEN ? SHALLOW_DEPTH : s->n_tokens);
        print_table(&t, s);
    }
}

// Settings

// Clears `*ok` unless the text is a number in the range.
static double number(const char *text, double least, double most, bool *ok) {
    char *rest;
    const double value = strtod(text, &rest);
    if (rest != text && !*rest && value >= least && value <= most) return value;
    *ok = false;
    return least;
}

// Returns the model's path, or NULL.
static const char *read_settings(settings *s, int argc, char **argv) {
    *s = (settings){512, 3, {1e-6, 0.03e-6, 0.2e-6}, 7, {1, 8, 16, 32, 64, 128, 192}};
    bool ok = true;
    for (int flag; (flag = getopt(argc, argv, "p:r:b:s:")) != -1;) {
        switch (flag) {
        case 'p': s->n_tokens = (size_t)number(optarg, 1, MOST_TOKENS, &ok); break;
        case 'r': s->n_runs = (size_t)number(optarg, 1, 1000, &ok); break;
        case 'b': s->costs.barrier = 1e-6 * number(optarg, 0, 1e6, &ok); break;
        case 's': s->costs.steal = 1e-6 * number(optarg, 0, 1e6, &ok); break;
        default: return NULL;
        }
    }
    if (optind == argc || argc - optind > MOST_COUNTS) return NULL;
    if (argc - optind > 1) s->n_counts = (size_t)(argc - optind);
    for (int i = 1; optind + i < argc; i++)
        s->counts[i] = (size_t)number(argv[optind + i], 2, WF_MAX_THREADS, &ok);
    return ok ? argv[optind] : NULL;
}

int main(int argc, char **argv) {
    settings s;
    const char *path = read_settings(&s, argc, argv);
    if (!path) {
        fputs("usage: weft-cores [-p TOKENS] [-r RUNS] [-b BARRIER_US] [-s STEAL_US] MODEL [THREADS...]\n",
              stderr);
        return 2;
    }
    const weft_model_options loading = {.size = sizeof loading, .numa = "off"};
    weft_engine_options options = {.size = sizeof options, .n_context = s.n_tokens + 4 * (size_t)WF_CHUNK};
    for (size_t i = 0; i < s.n_counts; i++) options.n_threads = wf_max(options.n_threads, s.counts[i]);
    trial trials[MOST_COUNTS] = {0};
    weft_error err;
    weft_model *model = NULL;
    weft_engine *engine = NULL;
    const bool ok = weft_model_open(&model, path, &loading, &err) == WEFT_OK &&
                    weft_engine_new(&engine, model, &options, &err) == WEFT_OK &&
                    record_all(engine, &s, trials, &err) == WEFT_OK;
    if (ok)
        report(&s, trials);
    else
        fprintf(stderr, "%s\n", err.message);
    weft_engine_free(engine);
    weft_model_free(model);
    for (trial *t = trials; t < trials + s.n_counts; t++) {
        wf_pool_free(t->pool);
        for (int c = 0; c < N_CASES; c++) recording_free(&t->cases[c]);
    }
    return ok ? 0 : 1;
}
