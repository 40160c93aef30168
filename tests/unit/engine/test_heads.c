// A draft head's guesses depend on the tokens alone, and not on how a sequence came by them.
#include "engine/internal.h"
#include "format/scratch.h"
#include "tiny.h"

#include <stdio.h>

enum { PROMPT = 50, N_GUESSES = 3, LONG_PROMPT = 450 };

typedef struct {
    const char *model, *head; // the second is NULL if the model has its own
} files;

static weft_model *head;

static int open_files(void **state) {
    const files *f = *state;
    char path[4096];
    snprintf(path, sizeof path, WEFT_FIXTURES "/heads/%s", f->model);
    open_model_at(path);
    head = NULL;
    if (!f->head) return 0;
    snprintf(path, sizeof path, WEFT_FIXTURES "/heads/%s", f->head);
    const weft_model_options options = {.size = sizeof options, .draft_for = model};
    assert_ok(weft_model_open(&head, path, &options, &err));
    return 0;
}

static int free_files(void **state) {
    weft_model_free(head);
    return free_model(state);
}

static weft_engine *drafting_engine(weft_engine_options o) {
    o.size = sizeof o;
    o.n_threads = wf_max(o.n_threads, 1);
    o.n_context = 1024;
    o.draft_model = head;
    o.max_draft = N_GUESSES;
    o.fixed_draft = true;
    weft_engine *e;
    assert_ok(weft_engine_new(&e, model, &o, &err));
    return e;
}

// Evaluates all but the last token as a prompt, and then guesses.
static weft_sequence *guess_after(weft_engine *e, const weft_token *text, size_t n_tokens) {
    weft_sequence *s = new_sequence(e, text, n_tokens - 1);
    logits_of(s);
    assert_ok(weft_sequence_append(s, text + n_tokens - 1, 1, &err));
    logits_of(s);
    return s;
}

static void assert_same_guesses(const weft_sequence *s, weft_engine *fresh) {
    weft_sequence *twin = guess_after(fresh, s->tokens, s->n_tokens);
    assert_int_equal(s->guesses.count, twin->guesses.count);
    assert_memory_equal(s->guesses.tokens, twin->guesses.tokens, s->guesses.count * sizeof(weft_token));
    weft_sequence_free(twin);
}

static void assert_same_last_logits(const weft_engine *e, const weft_engine *fresh) {
    assert_memory_equal(e->guess_logits, fresh->guess_logits, n_vocab * sizeof(float));
}

// Takes some of the guesses as true, and then another token.
static void accept(weft_sequence *s, size_t n_true) {
    const wf_proposal p = s->proposal;
    n_true = wf_min(n_true, p.n_chosen);
    for (size_t i = 0; i < n_true; i++) assert_ok(weft_sequence_append(s, &p.tokens[i], 1, &err));
    assert_int_equal(weft_sequence_pending(s), 0);
    weft_token other = tokens[s->n_tokens];
    if (n_true < p.n_chosen && other == p.tokens[n_true]) other = (other + 1) % (weft_token)n_vocab;
    assert_ok(weft_sequence_append(s, &other, 1, &err));
}

static void after_true_and_false_drafts_and_forks(void **state) {
    (void)state;
    weft_engine *e = drafting_engine((weft_engine_options){.n_batch = 16, .n_threads = 3}),
                *fresh = drafting_engine((weft_engine_options){0});
    weft_sequence *s = guess_after(e, tokens, PROMPT);
    size_t n_compared = 0;
    for (size_t step = 0; step < 14; step++) {
        accept(s, step % (N_GUESSES + 1));
        if (step % 5 == 4) {
            weft_sequence *original = s;
            assert_ok(weft_sequence_fork(&s, original, &err));
            weft_sequence_free(original);
        }
        logits_of(s);
        assert_same_guesses(s, fresh);
        if (s->guesses.count == 0) continue;
        assert_same_last_logits(e, fresh);
        n_compared++;
    }
    assert_in_range(n_compared, 10, 14);
    assert_true(s->n_tokens > WF_CHUNK);
    weft_engine_free(e);
    weft_engine_free(fresh);
}

static void in_a_batch(void **state) {
    (void)state;
    const weft_engine_options options = {.key_type = "q8_0", .value_type = "q8_0"};
    weft_engine *e = drafting_engine(options), *fresh = drafting_engine(options);
    weft_sequence *all[3];
    for (size_t i = 0; i < WF_COUNT(all); i++) all[i] = guess_after(e, tokens + i, 20 + 21 * i);
    for (size_t step = 0; step < 4; step++) {
        for (size_t i = 0; i < WF_COUNT(all); i++) accept(all[i], (step + i) % (N_GUESSES + 1));
        assert_ok(weft_engine_step(e, &err));
        for (size_t i = 0; i < WF_COUNT(all); i++) assert_same_guesses(all[i], fresh);
    }
    for (size_t i = 0; i < WF_COUNT(all); i++) assert_true(wf_sequence_drafts(all[i]).n_accepted > 0);
    weft_engine_free(e);
    weft_engine_free(fresh);
}

// Where a head skips a prompt's start, the pages there still hold its keys of another text.
static void in_pages_that_another_text_had(void **state) {
    (void)state;
    weft_token text[LONG_PROMPT];
    for (size_t i = 0; i < LONG_PROMPT; i++) text[i] = tokens[i % N_TOKENS];
    weft_engine *e = drafting_engine((weft_engine_options){0}),
                *fresh = drafting_engine((weft_engine_options){0});
    weft_sequence_free(guess_after(e, text + 1, LONG_PROMPT - 100));
    const weft_sequence *s = guess_after(e, text, LONG_PROMPT);
    assert_true(s->guesses.count > 0);
    assert_same_guesses(s, fresh);
    assert_same_last_logits(e, fresh);
    weft_engine_free(e);
    weft_engine_free(fresh);
}

// The rest of `tokens`' first `n_tokens`, and a guess.
static void finish(weft_sequence *s, size_t n_tokens) {
    assert_ok(weft_sequence_append(s, tokens + s->n_tokens, n_tokens - 1 - s->n_tokens, &err));
    logits_of(s);
    assert_ok(weft_sequence_append(s, tokens + n_tokens - 1, 1, &err));
    logits_of(s);
    assert_true(s->guesses.count > 0);
}

// Both lack the state of the prefix's last position, and have all else.
static void from_disk_as_from_a_kept_prefix(void **state) {
    enum { KEPT = 2 * WF_CHUNK, END = KEPT + 10 };
    assert_int_equal(enter_scratch(state), 0);
    const weft_engine_options options = {.disk_cache = "."};
    weft_engine *e = drafting_engine(options);
    weft_sequence *s = guess_after(e, tokens, END + 20);
    s->scope = 1;
    wf_disk_cache_save(e->disk, s, END, &(wf_saved){0});
    weft_sequence_truncate(s, KEPT);
    finish(s, END);
    float kept[MAX_VOCAB];
    memcpy(kept, e->guess_logits, n_vocab * sizeof *kept);
    weft_engine_free(e);

    e = drafting_engine(options);
    s = new_sequence(e, tokens, 0);
    s->scope = 1;
    wf_disk_cache_load(e->disk, s, tokens, END);
    assert_int_equal(s->n_evaluated, KEPT);
    finish(s, END);
    assert_memory_equal(e->guess_logits, kept, n_vocab * sizeof *kept);
    weft_engine_free(e);
    assert_int_equal(leave_scratch(state), 0);
}

static void a_head_that_is_always_wrong_is_left_to_rest(void **state) {
    (void)state;
    weft_engine *e = drafting_engine((weft_engine_options){0});
    e->fixed_draft = false;
    weft_sequence *s = new_sequence(e, tokens, 1);
    size_t n_guesses = 0;
    while (s->n_tokens < N_TOKENS) {
        e->costs = wf_usual_pass_costs(); // which keeps the clock out
        logits_of(s);
        n_guesses += s->guesses.count;
        const weft_token wrong = s->guesses.count && s->guesses.tokens[0] == 20 ? 21 : 20;
        assert_ok(weft_sequence_append(s, &wrong, 1, &err));
    }
    assert_in_range(n_guesses, 5, 12);
    assert_in_range(wf_sequence_drafts(s).n_drafted, 0, 3);
    logits_of(new_sequence(e, tokens, N_TOKENS));
    assert_in_range(e->head.pass.n_rows, 1, N_TOKENS / 4); // of the next prompt
    weft_engine_free(e);
}

static void a_head_needs_its_model(void **state) {
    (void)state;
    weft_model *alone, *other;
    assert_fails(weft_model_open(&alone, WEFT_FIXTURES "/heads/mtp-qwen35.gguf", NULL, &err),
                 WEFT_UNSUPPORTED, "cannot run alone");
    weft_engine *e;
    assert_fails(weft_engine_new(&e, head, NULL, &err), WEFT_BAD_ARGUMENT, "cannot run alone");
    assert_ok(weft_model_open(&other, WEFT_FIXTURES "/heads/qwen35.gguf", NULL, &err));
    const weft_engine_options options = {.size = sizeof options, .draft_model = head};
    assert_fails(weft_engine_new(&e, other, &options, &err), WEFT_BAD_ARGUMENT, "another model");
    weft_model_free(other);
}

// Likely tokens

static void a_view_of_some_panels_gives_their_logits(void **state) {
    (void)state;
    for (int no_repack = 0; no_repack < 2; no_repack++) {
        const weft_model_options options = {.size = sizeof options, .no_repack = no_repack};
        assert_ok(weft_model_open(&model, WEFT_FIXTURES "/tiny-llama-odd", &options, &err));
        weft_engine *e = new_engine(64, 8);
        const float *all = logits_of(new_sequence(e, (weft_token[]){1, 2}, 2));
        const wf_matrix *whole = model->net.output;
        const uint32_t panels[] = {1, 3, (uint32_t)whole->n_panels - 1};
        wf_matrix view = *whole;
        view.whole = whole;
        view.panels = panels;
        view.n_panels = WF_COUNT(panels);
        view.n_rows = whole->n_rows - (whole->n_panels - view.n_panels) * WF_PANEL_ROWS;
        e->pass.output = &view;
        wf_pass_logits(&e->pass, 0);
        for (size_t i = 0; i < view.n_rows; i++)
            assert_true(e->pass.logits[i] ==
                        all[(size_t)panels[i / WF_PANEL_ROWS] * WF_PANEL_ROWS + i % WF_PANEL_ROWS]);
        weft_engine_free(e);
        weft_model_free(model);
    }
}

static void frequent_tokens_and_those_of_the_context_are_scored(void **state) {
    (void)state;
    enum { N_VOCAB = 100001, FREQUENT = 32768, RARE = 70000 };
    const wf_matrix output = {.n_rows = N_VOCAB, .n_panels = wf_div_up(N_VOCAB, WF_PANEL_ROWS)};
    const wf_network target = {.shape.n_vocab = N_VOCAB},
                     net = {.output = &output, .drafting.target = &target};
    wf_likely_tokens likely = {0};
    assert_ok(wf_likely_tokens_init(&likely, &net, &err));
    weft_token text[1000] = {5, WF_EMBEDDED, RARE, N_VOCAB - 1};
    weft_sequence sequence = {.tokens = text, .n_tokens = 4}, *s = &sequence;
    const size_t n_scored = wf_choose_likely_tokens(&likely, &s, 1)->n_rows;
    assert_int_equal(n_scored, FREQUENT + WF_PANEL_ROWS + 1);
    static float logits[N_VOCAB], spread[N_VOCAB];
    for (size_t i = 0; i < n_scored; i++) logits[i] = (float)(i + 1);
    wf_spread_logits(spread, &likely, logits);
    assert_true(spread[FREQUENT - 1] == FREQUENT && spread[FREQUENT] == 0);
    assert_true(spread[RARE] == logits[FREQUENT + RARE % WF_PANEL_ROWS] &&
                spread[N_VOCAB - 1] == (float)n_scored);

    text[4] = RARE + WF_PANEL_ROWS;
    text[5] = RARE + 2 * WF_PANEL_ROWS;
    s->n_tokens = 6;
    assert_int_equal(wf_choose_likely_tokens(&likely, &s, 1)->n_rows, FREQUENT + 2048 + 1); // their region
    s->n_tokens = WF_COUNT(text); // which has long had nothing new
    assert_int_equal(wf_choose_likely_tokens(&likely, &s, 1)->n_rows, FREQUENT + 3 * WF_PANEL_ROWS + 1);
    wf_likely_tokens_free(&likely);
}

#define ON(name, test, ...)                                                                                  \
    {                                                                                                        \
        name ": " #test, test, open_files, free_files, &(files) { __VA_ARGS__ }                              \
    }
#define ALL_ON(name, ...)                                                                                    \
    ON(name, after_true_and_false_drafts_and_forks, __VA_ARGS__), ON(name, in_a_batch, __VA_ARGS__),         \
        ON(name, in_pages_that_another_text_had, __VA_ARGS__),                                               \
        ON(name, from_disk_as_from_a_kept_prefix, __VA_ARGS__)

int main(void) {
    const struct CMUnitTest tests[] = {
        ALL_ON("MTP", "qwen35", NULL),
        ALL_ON("EAGLE-3", "qwen3.gguf", "eagle3-qwen3.gguf"),
        ALL_ON("DFlash", "qwen3.gguf", "dflash-qwen3.gguf"),
        ALL_ON("Gemma 4's assistant", "gemma4.gguf", "mtp-gemma4.gguf"),
        ON("MTP", a_head_that_is_always_wrong_is_left_to_rest, "qwen35", NULL),
        ON("MTP's side file", after_true_and_false_drafts_and_forks, "qwen35-bare.gguf", "mtp-qwen35.gguf"),
        ON("MTP's side file", a_head_needs_its_model, "qwen35-bare.gguf", "mtp-qwen35.gguf"),
        cmocka_unit_test(a_view_of_some_panels_gives_their_logits),
        cmocka_unit_test(frequent_tokens_and_those_of_the_context_are_scored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
