#include "grammar_walk.h"

#include "base/random.h"
#include "text/grammar/masks.h"
#include "text/grammar/matcher.h"

#include <jansson.h>

// The first leaves room for one \p{}.
enum { COMPILE_STEPS = 600000, WALK_STEPS = 200000, MAX_CLOSING_TOKENS = 24, STEPS_BETWEEN_MASKS = 16 };

typedef struct {
    walk *w;
    const weft_grammar *g;
    const char *chat_prompt, *script;
    wf_arena memory;
    wf_masks masks;
    wf_state state;
    uint64_t seed;
} walker;

weft_status compile_briefly(weft_grammar *g, wf_grammar_syntax syntax, const char *source, weft_error *err) {
    wf_grammar_init(g, small_vocabulary()->tokenizer);
    g->job.max_steps = COMPILE_STEPS;
    const weft_status status = wf_grammar_compile(g, syntax, source, err);
    if (status != WEFT_OK) require_refusal(status, err);
    return status;
}

static const uint64_t *present_mask(walker *k) {
    const uint64_t *mask = wf_mask_of(&k->masks, k->state);
    // Only a grammar that names a token can need bytes that no token may spell.
    REQUIRE(mask || k->g->graph.named_tokens.n > 0);
    return mask;
}

static bool try_token(walker *k, weft_token token) {
    walk *w = k->w;
    const wf_state next = wf_state_after(&k->masks, k->state, token);
    if (!w->skips_masks && w->n_tokens % STEPS_BETWEEN_MASKS == 1) {
        const uint64_t *mask = present_mask(k);
        REQUIRE((mask && wf_mask_has(mask, (size_t)token)) == (next != WF_DEAD));
    }
    if (next == WF_DEAD) return false;
    k->state = next;
    w->tokens[w->n_tokens++] = token;
    w->is_complete = wf_token_is_end(k->g->tokenizer, token);
    size_t n_bytes;
    const char *bytes = wf_token_text(k->g->tokenizer, token, &n_bytes);
    if (!w->is_complete) memcpy(w->text + w->n_bytes, bytes, n_bytes), w->n_bytes += n_bytes;
    return true;
}

// The first allowed token from `first` on.
static bool take_any(walker *k, size_t first) {
    const size_t n_vocab = wf_tokenizer_size(k->g->tokenizer);
    const uint64_t *mask = k->w->skips_masks ? NULL : present_mask(k);
    REQUIRE(!mask || !wf_mask_has(mask, n_vocab));
    for (size_t i = 0; i < n_vocab; i++) {
        const size_t token = (first + i) % n_vocab;
        if (mask && !wf_mask_has(mask, token)) continue;
        if (try_token(k, (weft_token)token)) return true;
        REQUIRE(!mask);
    }
    REQUIRE(!present_mask(k));
    return false;
}

static bool follow_script(walker *k) {
    for (size_t token = END_TOKEN, n_bytes; token < wf_tokenizer_size(k->g->tokenizer); token++) {
        const char *bytes = wf_token_text(k->g->tokenizer, (weft_token)token, &n_bytes);
        if (*bytes != *k->script || strncmp(bytes, k->script, n_bytes) != 0) continue;
        if (!try_token(k, (weft_token)token)) continue;
        k->script += n_bytes;
        return true;
    }
    const uint8_t byte = (uint8_t)*k->script++;
    return try_token(k, byte) || take_any(k, byte < 0x80 ? byte : 2 * (size_t)byte - 0x80);
}

static bool head_for_the_end(walker *k) {
    if (try_token(k, END_TOKEN)) return true;
    for (const char *c = "\"}]),"; *c; c++)
        if (try_token(k, *c)) return true;
    return take_any(k, '!' + wf_random_next(&k->seed) % 256);
}

static void run_walk(void *user) {
    walker *k = user;
    const walk *w = k->w;
    wf_masks_init(&k->masks, &k->g->graph, small_vocabulary()->index, &k->memory);
    k->state = wf_state_start(&k->masks.states, wf_start_after(&k->g->starts, k->chat_prompt));
    REQUIRE(k->state != WF_DEAD);
    while (*k->script && !w->is_complete && w->n_tokens < MAX_WALK_TOKENS - MAX_CLOSING_TOKENS)
        if (!follow_script(k)) return;
    for (size_t i = 0; i < MAX_CLOSING_TOKENS && !w->is_complete; i++)
        if (!head_for_the_end(k)) return;
}

bool take_walk(walk *w, const weft_grammar *g, const char *chat_prompt, const char *script) {
    w->n_tokens = w->n_bytes = 0;
    w->is_complete = false;
    wf_job job = {.max_bytes = 64 << 20, .max_steps = WALK_STEPS, .excess = "too long"};
    walker k = {w, g, chat_prompt, script, .memory = {.job = &job}};
    const weft_status status = wf_job_run(&job, run_walk, &k, NULL);
    wf_arena_clear(&k.memory);
    REQUIRE(job.n_bytes == 0);
    return status == WEFT_OK;
}

static void require_allowed(wf_matcher *m, const weft_grammar *g, const walk *w, size_t position) {
    const uint64_t *mask;
    const bool is_allowed = wf_matcher_mask(m, w->tokens, position, &mask, NULL) == WEFT_OK &&
                            wf_mask_has(mask, (size_t)w->tokens[position]);
    // A walk follows the states alone, so it may repeat an item or a name.
    REQUIRE(is_allowed || g->graph.has_distinct);
}

void replay_walk(const walk *w, const weft_grammar *g, const char *chat_prompt) {
    if (w->n_tokens == 0) return;
    wf_matcher *m, *fork;
    REQUIRE(wf_matcher_new(&m, g, small_vocabulary()->index, chat_prompt, NULL) == WEFT_OK);
    require_allowed(m, g, w, w->n_tokens / 2);
    REQUIRE(wf_matcher_fork(&fork, m, NULL) == WEFT_OK);
    wf_matcher_free(m);
    wf_matcher_truncate(fork, w->n_tokens / 3);
    require_allowed(fork, g, w, w->n_tokens - 1);
    wf_matcher_free(fork);
}

void require_json(const char *text, size_t n_bytes) {
    json_error_t error;
    json_t *value =
        json_loadb(text, n_bytes, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    // JSON allows these two, and jansson does not.
    REQUIRE(value || json_error_code(&error) == json_error_numeric_overflow ||
            json_error_code(&error) == json_error_null_byte_in_key);
    json_decref(value);
}
