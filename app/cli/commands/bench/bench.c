// weft bench: runs every test under every combination of settings.
#include "base/size.h"
#include "cli/commands/bench/compare.h"
#include "cli/commands/bench/result.h"
#include "cli/load.h"
#include "cli/options/parse.h"
#include "cli/ranks/ranks.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_REPETITIONS = 5, MAX_TESTS = 3 * MAX_LIST };

typedef struct {
    size_t n_prompt, n_gen;
} test_size;

typedef struct {
    const settings *s;
    test_size sizes[MAX_TESTS];
    size_t n_sizes;
    char *against_text;
    settings against; // its lists hold only what --against names
    model_name names[2];
    weft_model *models[2]; // the second is NULL while both sides share the first
    json_t *results;
} bench;

static weft_status list_sizes(bench *b, weft_error *err) {
    const number_list *prompts = &b->s->bench.prompts, *gens = &b->s->bench.gens,
                      *pairs = &b->s->bench.prompt_gens;
    for (size_t i = 0; i < prompts->n; i++)
        if (prompts->items[i]) b->sizes[b->n_sizes++] = (test_size){prompts->items[i], 0};
    for (size_t i = 0; i < gens->n; i++)
        if (gens->items[i]) b->sizes[b->n_sizes++] = (test_size){0, gens->items[i]};
    for (const size_t *pair = pairs->items; pair < pairs->items + pairs->n; pair += 2)
        if (pair[0] || pair[1]) b->sizes[b->n_sizes++] = (test_size){pair[0], pair[1]};
    return b->n_sizes ? WEFT_OK : usage_error(err, "nothing to time: -p and -n are both 0");
}

static weft_status read_against(bench *b, weft_error *err) {
    settings *a = &b->against;
    *a = (settings){.isa = b->s->isa, .no_repack = b->s->no_repack, .numa = b->s->numa};
    if (!b->s->bench.against) return WEFT_OK;
    b->against_text = strdup(b->s->bench.against);
    if (!b->against_text) return wf_fail_memory(err, "reading the flags");
    WF_TRY(parse_flags(a, AGAINST, b->against_text, err));
    if (a->models.n > 1 || a->bench.threads.n > 1 || a->bench.batches.n > 1 || a->bench.depths.n > 1 ||
        a->bench.key_types.n > 1 || a->bench.value_types.n > 1)
        return usage_error(err, "each flag takes one value");
    return WEFT_OK;
}

static size_t most_threads(const number_list *threads) {
    size_t most = 0;
    for (size_t i = 0; i < threads->n; i++) most = wf_max(most, threads->items[i]);
    return most;
}

static weft_status open_models(bench *b, model_name name, weft_error *err) {
    weft_model_options ours = model_options(b->s), theirs = model_options(&b->against);
    ours.n_threads = theirs.n_threads = most_threads(&b->s->bench.threads);
    const char *isas[2]; // not passed on, since an instruction set that is named is not timed against others
    WF_TRY(wf_isa_resolve(&isas[0], ours.isa, err));
    WF_TRY(wf_isa_resolve(&isas[1], theirs.isa, err));
    b->names[0] = name;
    b->names[1] = b->against.models.n ? b->against.models.items[0] : name;
    WF_TRY(open_shared_model(&b->models[0], name, &ours, NULL, err));
    const bool same = strcmp(name.text, b->names[1].text) == 0 && strcmp(isas[0], isas[1]) == 0 &&
                      !ours.isa == !theirs.isa && ours.no_repack == theirs.no_repack &&
                      ours.numa == theirs.numa;
    return same ? WEFT_OK : open_model(&b->models[1], b->names[1], &theirs, err);
}

static void close_models(bench *b) {
    weft_model_free(b->models[0]);
    weft_model_free(b->models[1]);
    b->models[0] = b->models[1] = NULL;
}

// Takes one digit of `*index`, which counts through the combinations of all lists.
static size_t pick(size_t *index, const number_list *list) {
    const size_t value = list->items[*index % list->n];
    *index /= list->n;
    return value;
}

// False past the last test.
static bool make_test(bench_test *t, const bench *b, size_t index) {
    const test_size size = b->sizes[index % b->n_sizes];
    index /= b->n_sizes;
    *t = (bench_test){b->names[0].text,          b->models[0],
                      !b->s->no_repack,          .engine = {.size = sizeof t->engine},
                      .n_prompt = size.n_prompt, .n_gen = size.n_gen};
    t->n_depth = pick(&index, &b->s->bench.depths);
    t->engine.n_threads = pick(&index, &b->s->bench.threads);
    t->engine.value_type = CACHE_TYPES[pick(&index, &b->s->bench.value_types)];
    t->engine.key_type = CACHE_TYPES[pick(&index, &b->s->bench.key_types)];
    t->engine.n_batch = pick(&index, &b->s->bench.batches);
    return index == 0;
}

static bench_test opposing_test(const bench *b, bench_test t) {
    const settings *a = &b->against;
    t.model_name = b->names[1].text;
    t.repack = !a->no_repack;
    if (b->models[1]) t.model = b->models[1];
    if (a->bench.depths.n) t.n_depth = a->bench.depths.items[0];
    if (a->bench.threads.n) t.engine.n_threads = a->bench.threads.items[0];
    if (a->bench.value_types.n) t.engine.value_type = CACHE_TYPES[a->bench.value_types.items[0]];
    if (a->bench.key_types.n) t.engine.key_type = CACHE_TYPES[a->bench.key_types.items[0]];
    if (a->bench.batches.n) t.engine.n_batch = a->bench.batches.items[0];
    return t;
}

static weft_status time_alone(bench_runner *r, const settings *s, const char *label, weft_error *err) {
    const size_t n_runs = s->bench.n_repetitions ? s->bench.n_repetitions : DEFAULT_REPETITIONS;
    const size_t n_slices = n_runs * runner_slices_per_run(r);
    for (size_t i = 0; i < n_slices; i++) {
        show_progress(label, i, n_slices);
        double seconds;
        WF_TRY(runner_slice(r, &seconds, err));
    }
    return WEFT_OK;
}

static weft_status run_side(void *runners, size_t side, double *seconds, weft_error *err) {
    return runner_slice((bench_runner *)runners + side, seconds, err);
}

static weft_status measure(bench *b, bench_runner runners[2], char *label, weft_error *err) {
    const settings *s = b->s;
    show_progress(label, 0, 1);
    WF_TRY(runner_open(&runners[0], !s->bench.no_warmup, s->bench.profile, err));
    ratio_estimate ratio = {0};
    if (s->bench.against) {
        WF_TRY(runner_open(&runners[1], !s->bench.no_warmup, s->bench.profile, err));
        const comparison c = {run_side,
                              runners,
                              runner_slices_per_run(runners),
                              s->bench.n_repetitions,
                              .progress = show_labelled_progress,
                              .progress_user = label};
        WF_TRY(compare_speeds(&ratio, &c, err));
    } else {
        WF_TRY(time_alone(&runners[0], s, label, err));
    }
    json_t *result = bench_result(&runners[0]);
    if (json_array_append_new(b->results, result) != 0 ||
        (s->bench.against && !bench_result_add_against(result, s->bench.against, &runners[1], ratio)))
        return wf_fail_memory(err, "for the results");
    return WEFT_OK;
}

static weft_status run_test(bench *b, const bench_test *test, weft_error *err) {
    bench_runner runners[2] = {{.test = *test}, {.test = opposing_test(b, *test)}};
    char label[96];
    bench_test_name(label, sizeof label, test);
    const weft_status status = measure(b, runners, label, err);
    clear_progress();
    runner_close(&runners[0]);
    runner_close(&runners[1]);
    if (status == WEFT_OK) return report_latest(b->results, b->s, err);
    wf_error_prefix(err, "%s", label);
    return status;
}

static weft_status run_all(bench *b, weft_error *err) {
    const weft_status status = read_against(b, err);
    if (status != WEFT_OK) wf_error_prefix(err, "--against");
    WF_TRY(status);
    WF_TRY(list_sizes(b, err));
    for (size_t i = 0; i < b->s->models.n; i++) {
        WF_TRY(open_models(b, b->s->models.items[i], err));
        bench_test test;
        for (size_t index = 0; make_test(&test, b, index); index++) WF_TRY(run_test(b, &test, err));
        close_models(b);
    }
    return report_end(b->results, b->s, err);
}

static weft_status run(const settings *s, weft_error *err) {
    model_name first;
    WF_TRY(named_model(&first, s, err));
    if (s->bench.profile && s->format == FORMAT_CSV)
        return usage_error(err, "--profile needs -o md, json or jsonl");
    bench b = {.s = s, .results = json_array()};
    const weft_status status = run_all(&b, err);
    close_models(&b);
    json_decref(b.results);
    free(b.against_text);
    return status;
}

const command bench_command = {
    .name = "bench",
    .scope = BENCH,
    .operands = "",
    .summary = "Measure prompt and generation speed",
    .details =
        "Every test runs on random tokens under every combination of the lists, as in llama-bench. A list "
        "may hold ranges (1-4, 64-512*2), and -m may be repeated. --against takes -m, -hf, -t, -b, -d, "
        "-ctk, -ctv, --isa, --repack and --no-repack; a ratio above 1 means that they make it slower.",
    .example = "weft bench -m model.gguf -p 256 -n 128 --against \"--no-repack\"",
    .run = run,
};
