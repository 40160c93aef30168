// Speculation changes nothing that a caller can see. Each test runs an engine with it beside one without.
#include "engine/internal.h"
#include "tiny.h"

#include <math.h>
#include <stdio.h>

enum { LONGEST = 300, PERIOD = 23, PROMPT = 2 * PERIOD, N_ENGINES = 2, PLAIN = 0, DRAFTING = 1 };

static weft_engine *engines[N_ENGINES];
static weft_model *other_model; // with the same vocabulary and recurrent layers
static uint64_t seed;

static int open_models(void **state) {
    char path[4096];
    snprintf(path, sizeof path, WEFT_FIXTURES "/%s", (const char *)*state);
    open_model_at(path);
    assert_ok(weft_model_open(&other_model, WEFT_FIXTURES "/tiny-lfm2-moe", NULL, &err));
    for (size_t i = 0; i < N_TOKENS; i++)
        tokens[i] = i >= PERIOD ? tokens[i - PERIOD] : weft_token_is_end(model, tokens[i]) ? 100 : tokens[i];
    seed = 3;
    return 0;
}

static int free_models(void **state) {
    weft_model_free(other_model);
    return free_model(state);
}

static void start_engines(weft_engine_options drafting) {
    drafting.size = sizeof drafting;
    drafting.n_threads = 1;
    weft_engine_options plain = drafting;
    plain.lookup_drafts = false;
    plain.draft_model = NULL;
    plain.no_draft_head = true;
    assert_ok(weft_engine_new(&engines[PLAIN], model, &plain, &err));
    assert_ok(weft_engine_new(&engines[DRAFTING], model, &drafting, &err));
}

static size_t pages_in_use(const weft_engine *e) {
    return e->cache.whole.n_used + e->cache.windowed.n_used + e->cache.states.n_used +
           e->cache.records.n_used + e->draft_logits.n_used;
}

static void stop_engines(void) {
    weft_engine *e = engines[DRAFTING];
    while (e->sequences) weft_sequence_free(e->sequences);
    assert_int_equal(pages_in_use(e) + (e->drafter ? pages_in_use(e->drafter) : 0), 0);
    for (size_t i = 0; i < N_ENGINES; i++) weft_engine_free(engines[i]);
}

// Keeps the clock out of the next step.
static void set_row_cost(double cost) {
    wf_pass_costs *costs = &engines[DRAFTING]->costs;
    *costs = (wf_pass_costs){0};
    for (size_t b = 0; b < WF_ROW_BANDS; b++) costs->row_costs[b] = cost;
}

// The same sequence in both engines.
typedef struct {
    weft_sequence *in[N_ENGINES];
} twins;

static twins new_twins(size_t n_tokens) {
    return (twins){
        {new_sequence(engines[PLAIN], tokens, n_tokens), new_sequence(engines[DRAFTING], tokens, n_tokens)}};
}

static weft_status append(twins t, const weft_token *first, size_t n) {
    const weft_status status = weft_sequence_append(t.in[PLAIN], first, n, &err);
    assert_int_equal(weft_sequence_append(t.in[DRAFTING], first, n, &err), status);
    return status;
}

static void assert_same_logits(twins t) {
    set_row_cost(0.02);
    assert_memory_equal(logits_of(t.in[DRAFTING]), logits_of(t.in[PLAIN]), n_vocab * sizeof(float));
    assert_int_equal(weft_sequence_length(t.in[DRAFTING]), weft_sequence_length(t.in[PLAIN]));
}

// Until the context is full.
static wf_draft_counts generate(const weft_sampling *sampling, const weft_grammar *grammar) {
    const twins t = new_twins(PROMPT);
    for (size_t i = 0; i < N_ENGINES; i++) assert_ok(weft_sequence_constrain(t.in[i], grammar, NULL, &err));
    weft_token picks[N_ENGINES];
    do {
        assert_same_logits(t);
        for (size_t i = 0; i < N_ENGINES; i++)
            assert_ok(weft_sequence_sample(t.in[i], sampling, &picks[i], &err));
        assert_int_equal(picks[DRAFTING], picks[PLAIN]);
    } while (append(t, picks, 1) == WEFT_OK);
    assert_int_equal(weft_sequence_length(t.in[DRAFTING]), weft_engine_context_size(engines[DRAFTING]));
    const wf_draft_counts counts = wf_sequence_drafts(t.in[DRAFTING]);
    assert_int_equal(wf_sequence_drafts(t.in[PLAIN]).n_drafted, 0);
    for (size_t i = 0; i < N_ENGINES; i++) weft_sequence_free(t.in[i]);
    return counts;
}

static const weft_sampling GREEDY = {.size = sizeof GREEDY, .never_end = true};
static const weft_sampling SEEDED = {.size = sizeof SEEDED,
                                     .never_end = true,
                                     .seed = 7,
                                     .temperature = 1,
                                     .top_k = 20,
                                     .repeat_last_n = 8,
                                     .repeat_penalty = 1.2f};

static weft_grammar *repetitive_grammar(void) {
    weft_grammar *grammar;
    assert_ok(weft_grammar_from_gbnf(&grammar, model, "root ::= (\"[x, y] = \" [0-9] \";\"){100}", &err));
    return grammar;
}

static void lookup_keeps_the_tokens(void **state) {
    (void)state;
    weft_grammar *grammar = repetitive_grammar();
    start_engines((weft_engine_options){.n_context = 150, .lookup_drafts = true});
    generate(&GREEDY, NULL); // a random model need not repeat itself
    assert_in_range(generate(&GREEDY, grammar).n_accepted, 50, 104);
    const wf_draft_counts counts = generate(&SEEDED, grammar);
    assert_in_range(counts.n_accepted, 40, counts.n_drafted - 1);
    stop_engines();
    weft_grammar_free(grammar);
}

static void a_model_guesses_all_its_own_picks(void **state) {
    (void)state;
    start_engines((weft_engine_options){.n_context = 150, .draft_model = model});
    for (int seeded = 0; seeded < 2; seeded++) {
        const wf_draft_counts counts = generate(seeded ? &SEEDED : &GREEDY, NULL);
        assert_int_equal(counts.n_accepted, counts.n_drafted);
        assert_in_range(counts.n_accepted, 70, 104);
    }
    stop_engines();
}

static void another_model_guesses_under_the_grammar(void **state) {
    (void)state;
    weft_grammar *grammar = repetitive_grammar();
    start_engines((weft_engine_options){.n_context = 140, .draft_model = other_model, .max_draft = 5});
    const wf_draft_counts counts = generate(&SEEDED, grammar);
    assert_in_range(counts.n_accepted, 40, counts.n_drafted - 1);
    stop_engines();
    weft_grammar_free(grammar);
}

// Mostly the token that the period calls for.
static void go_on(twins t, size_t n_steps, size_t n_each) {
    for (size_t i = 0; i < n_steps && weft_sequence_length(t.in[PLAIN]) + n_each <= LONGEST; i++) {
        const size_t slip = wf_random_next(&seed) % 12 == 0;
        if (append(t, tokens + weft_sequence_length(t.in[PLAIN]) % PERIOD + slip, n_each) != WEFT_OK) return;
        if (wf_random_next(&seed) % 8) assert_same_logits(t);
    }
}

static void replace_by_fork(twins *t, twins original) {
    if (weft_sequence_length(original.in[PLAIN]))
        assert_same_logits(original); // a pending token is not shared
    weft_status statuses[N_ENGINES];
    for (size_t i = 0; i < N_ENGINES; i++) {
        weft_sequence_free(t->in[i]);
        statuses[i] = weft_sequence_fork(&t->in[i], original.in[i], &err);
    }
    assert_int_equal(statuses[DRAFTING], statuses[PLAIN]);
    if (statuses[PLAIN] != WEFT_OK) *t = new_twins(0);
}

static void walk_at_random(weft_engine_options options) {
    enum { N_SLOTS = 3 };
    options.n_context = 5 * (size_t)WF_CHUNK;
    start_engines(options);
    twins live[N_SLOTS] = {new_twins(PROMPT), new_twins(100), new_twins(0)};
    size_t n_interrupted = 0;
    for (int step = 0; step < 90; step++) {
        const size_t slot = wf_random_next(&seed) % N_SLOTS, number = 1 + wf_random_next(&seed) % 20;
        const twins t = live[slot];
        const size_t length = weft_sequence_length(t.in[PLAIN]);
        n_interrupted += t.in[DRAFTING]->drafts.count > 0;
        switch (wf_random_next(&seed) % 8) {
        case 0:
            for (size_t i = 0; i < N_ENGINES; i++)
                weft_sequence_truncate(t.in[i], length - wf_min(length, number));
            if (length > number) assert_same_logits(t);
            break;
        case 1: replace_by_fork(&live[(slot + 1) % N_SLOTS], t); break;
        case 2: wf_discard_drafts(t.in[DRAFTING]); break;
        case 3: go_on(t, 2, number); break;
        case 4:
            for (size_t i = 0; i < N_SLOTS; i++)
                append(live[i], tokens + weft_sequence_length(live[i].in[PLAIN]) % PERIOD, 1);
            break;
        default: go_on(t, number, 1);
        }
        assert_int_equal(engines[DRAFTING]->cache.whole.n_used, engines[PLAIN]->cache.whole.n_used);
    }
    assert_in_range(n_interrupted, 10, 90);
    stop_engines();
}

static void any_history_gives_the_same_logits(void **state) {
    (void)state;
    walk_at_random((weft_engine_options){.lookup_drafts = true, .key_type = "q8_0", .value_type = "q8_0"});
    walk_at_random((weft_engine_options){.lookup_drafts = true, .draft_model = other_model, .n_batch = 12});
}

static void a_head_changes_no_logit(void **state) {
    (void)state;
    start_engines((weft_engine_options){.n_context = 150});
    assert_in_range(generate(&GREEDY, NULL).n_accepted, 30, 104);
    assert_in_range(generate(&SEEDED, NULL).n_accepted, 10, 104);
    stop_engines();
    walk_at_random((weft_engine_options){.fixed_draft = true, .lookup_drafts = true, .n_batch = 12});
    walk_at_random((weft_engine_options){.lookup_drafts = true, .key_type = "q8_0"});
}

static twins twins_with_drafts(void) {
    const twins t = new_twins(PROMPT);
    assert_same_logits(t);
    assert_ok(append(t, tokens + PROMPT, 1));
    assert_same_logits(t);
    assert_int_equal(t.in[DRAFTING]->drafts.count, WF_CHUNK - PROMPT - 1);
    return t;
}

static void a_span_that_ends_in_a_draft_has_its_checkpoint(void **state) {
    (void)state;
    start_engines((weft_engine_options){.lookup_drafts = true});
    const twins t = twins_with_drafts();
    for (size_t i = PROMPT + 1; i < WF_CHUNK; i++) assert_ok(append(t, tokens + i, 1));
    assert_int_equal(weft_sequence_pending(t.in[DRAFTING]), 0);
    assert_ok(append(t, tokens, N_TOKENS));
    assert_same_logits(t);
    for (size_t i = 0; i < N_ENGINES; i++) weft_sequence_truncate(t.in[i], WF_CHUNK + 1);
    assert_in_range(weft_sequence_pending(t.in[DRAFTING]), 0, 1);
    assert_same_logits(t);
    stop_engines();
}

typedef struct {
    size_t n_seen;
    float logits[LONGEST];
} watch_log;

static void log_position(void *user, size_t position, const float *logits) {
    watch_log *log = user;
    assert_int_equal(position, PROMPT + 2 + log->n_seen);
    log->logits[log->n_seen++] = logits[position % n_vocab];
}

static void a_watcher_sees_each_true_position_once(void **state) {
    (void)state;
    start_engines((weft_engine_options){.lookup_drafts = true});
    const twins t = twins_with_drafts();
    watch_log logs[N_ENGINES] = {{0}};
    for (size_t i = 0; i < N_ENGINES; i++) weft_sequence_watch(t.in[i], PROMPT + 2, log_position, &logs[i]);
    go_on(t, 30, 1);
    go_on(t, 3, 3);
    go_on(t, 30, 1);
    assert_same_logits(t);
    assert_int_equal(logs[DRAFTING].n_seen, 68);
    assert_memory_equal(logs[DRAFTING].logits, logs[PLAIN].logits, sizeof logs->logits);
    stop_engines();
}

static void embeddings_and_damaged_logits_end_a_draft(void **state) {
    (void)state;
    start_engines((weft_engine_options){.lookup_drafts = true, .draft_model = other_model});
    const twins damaged = twins_with_drafts();
    *(float *)damaged.in[DRAFTING]->drafts.slots[PROMPT + 1].logits->memory = NAN;
    assert_ok(append(damaged, tokens + PROMPT + 1, 1));
    assert_int_equal(weft_sequence_pending(damaged.in[DRAFTING]), 1);
    assert_same_logits(damaged);

    const twins t = twins_with_drafts();
    static const float row[256] = {1};
    assert_in_range(weft_model_width(model), 1, WF_COUNT(row));
    for (size_t i = 0; i < N_ENGINES; i++) assert_ok(weft_sequence_append_embeddings(t.in[i], row, 1, &err));
    go_on(t, 50, 1);
    assert_true(wf_sequence_drafts(t.in[DRAFTING]).n_accepted > 0);
    stop_engines();
}

// The drafts of one step, for sequences that repeat themselves.
static size_t drafts_in_batch(size_t n_sequences, double row_cost, size_t n_prompt_rows) {
    start_engines((weft_engine_options){.n_context = 4096, .lookup_drafts = true});
    weft_engine *e = engines[DRAFTING];
    for (size_t i = 0; i < n_sequences; i++) new_sequence(e, tokens, PERIOD + 4);
    logits_of(new_sequence(e, tokens, PERIOD + 4));
    weft_sequence *reading = new_sequence(e, tokens, 20), *s = e->sequences;
    for (size_t i = 0; i < n_sequences; i++, s = s->next)
        assert_ok(weft_sequence_append(s, tokens + PERIOD + 4, 1, &err));
    set_row_cost(row_cost);
    assert_ok(wf_engine_step_within(e, n_prompt_rows, &err));
    assert_int_equal(weft_sequence_pending(reading), 20 - n_prompt_rows);
    size_t n_drafted = 0;
    for (s = e->sequences; s != reading; s = s->next) {
        assert_int_equal(weft_sequence_pending(s), 0);
        n_drafted += wf_sequence_drafts(s).n_drafted;
    }
    stop_engines();
    return n_drafted;
}

static void a_batch_drafts_less_as_arithmetic_limits_it(void **state) {
    (void)state;
    const size_t alone = drafts_in_batch(1, 0.25, 0);
    assert_in_range(alone, 2, drafts_in_batch(1, 0.02, 0) - 1);
    assert_in_range(drafts_in_batch(4, 0.25, 0), 1, 4 * alone - 1);
    assert_int_equal(drafts_in_batch(16, 0.25, 0), 0);
    assert_int_equal(drafts_in_batch(1, 1, 0), 0);
    assert_int_equal(drafts_in_batch(1, 0.02, 7), 0);
}

static void a_draft_model_that_is_wrong_is_left_to_rest(void **state) {
    (void)state;
    start_engines((weft_engine_options){.draft_model = other_model});
    weft_sequence *s = new_sequence(engines[DRAFTING], tokens, 1);
    size_t n_asked = 0;
    for (size_t i = 0; i < LONGEST; i++) {
        set_row_cost(0.25);
        logits_of(s);
        n_asked += s->guesses.count > 0;
        const weft_token token = (weft_token)(wf_random_next(&seed) % n_vocab);
        assert_ok(weft_sequence_append(s, &token, 1, &err));
    }
    assert_in_range(n_asked, 3, LONGEST / 10);
    stop_engines();
}

#define ON(name, test)                                                                                       \
    { name ": " #test, test, open_models, free_models, name }
#define EXACT(name)                                                                                          \
    ON(name, lookup_keeps_the_tokens), ON(name, a_model_guesses_all_its_own_picks),                          \
        ON(name, any_history_gives_the_same_logits),                                                         \
        ON(name, a_span_that_ends_in_a_draft_has_its_checkpoint)

int main(void) {
    const struct CMUnitTest tests[] = {
        EXACT("tiny-qwen3"),
        EXACT("tiny-gemma3"),
        EXACT("tiny-qwen35"),
#ifndef __SANITIZE_ADDRESS__ // slow there, and these have no other kind of cache
        EXACT("tiny-lfm2"),
        EXACT("tiny-gpt-oss"),
        EXACT("tiny-gemma4-moe"),
#endif
        ON("heads/qwen35", a_head_changes_no_logit),
        ON("tiny-qwen3", another_model_guesses_under_the_grammar),
        ON("tiny-qwen3", a_watcher_sees_each_true_position_once),
        ON("tiny-qwen35", embeddings_and_damaged_logits_end_a_draft),
        ON("tiny-qwen3", a_batch_drafts_less_as_arithmetic_limits_it),
        ON("tiny-qwen3", a_draft_model_that_is_wrong_is_left_to_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
