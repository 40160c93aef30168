#include "base/clock.h"
#include "base/floats.h"
#include "engine/internal.h"

#include <stdlib.h>
#include <string.h>

enum {
    // A head that taps the model's last layer makes every row that it reads go through that layer, which
    // costs a few percent. So it reads only this much of a prompt's end, and less while it keeps missing.
    PROMPT_REACH = 384,
    SHORT_REACH = 32,
    MANY_MISSES = 8,
    COUNT_BYTES = WF_CHUNK * sizeof(uint32_t),
};

void wf_head_size_pages(wf_cache *cache, const wf_network *head) {
    if (head->architecture->store)
        cache->whole.page_bytes = wf_cached_bytes(cache, head->needs.whole) + COUNT_BYTES;
}

weft_status wf_head_init(weft_engine *e, wf_pool *pool, weft_error *err) {
    wf_head_runner *h = &e->head;
    WF_TRY(wf_pass_init(&h->pass, h->net, pool, &e->cache, e->pass.max_rows, err));
    WF_TRY(wf_likely_tokens_init(&h->likely, h->net, err));
    h->encoded =
        calloc(h->net->architecture->encode ? h->pass.max_rows : 1, h->net->needs.states * sizeof(float));
    if (!h->encoded) return wf_fail_memory(err, "making an engine");
    h->costs = wf_usual_pass_costs();
    e->pass.tapped_by = &h->net->drafting;
    return WEFT_OK;
}

void wf_head_free(wf_head_runner *h) {
    wf_pass_free(&h->pass);
    wf_likely_tokens_free(&h->likely);
    free(h->encoded);
}

static wf_pass *start_pass(weft_engine *e, wf_pool *pool) {
    wf_pass *p = &e->head.pass;
    p->pool = pool;
    p->profile = e->pass.profile;
    p->n_rows = 0;
    return p;
}

// Storing

static uint32_t *count_at(const weft_sequence *s, size_t position) {
    const wf_page *page = s->spans[position / WF_CHUNK].whole;
    return (uint32_t *)(page->memory + page->pool->page_bytes - COUNT_BYTES) + position % WF_CHUNK;
}

static size_t n_stored_before(const weft_sequence *s, size_t position) {
    return position ? wf_min(*count_at(s, position - 1), position) : 0;
}

static float *state_of(const weft_sequence *s) { return s->logits + s->engine->sampler.n_vocab; }

void wf_head_tap_rows(weft_engine *e) {
    const wf_network *net = e->head.net;
    const bool stores = net->architecture->store;
    const size_t reach = !stores                                         ? 1
                         : e->n_misses >= MANY_MISSES && !e->fixed_draft ? SHORT_REACH
                                                                         : PROMPT_REACH;
    wf_pass *p = start_pass(e, e->pass.pool);
    for (wf_row *row = e->pass.rows; row < e->pass.rows + e->pass.n_rows; row++) {
        const weft_sequence *s = row->owner;
        if (stores && !row->is_replay) *count_at(s, row->position) = 0;
        if (net->drafting.taps_late && row->position + reach < s->n_tokens) continue;
        p->rows[p->n_rows] = *row;
        row->taps = p->taps + p->n_rows++ * net->needs.taps;
    }
}

// `state` is NULL where it is not known, as after a reused prefix. Zeros then keep the positions together.
static void add_stored_row(wf_pass *p, wf_row row, const float *state) {
    const size_t width = p->net->needs.states, n_before = n_stored_before(row.owner, row.position);
    if (row.is_replay || (!state && n_before == 0)) return;
    *count_at(row.owner, row.position) = (uint32_t)(n_before + 1);
    float *out = p->states + p->n_rows * width;
    if (state)
        memcpy(out, state, width * sizeof *out);
    else
        memset(out, 0, width * sizeof *out);
    p->rows[p->n_rows++] = row;
}

void wf_head_store_rows(weft_engine *e) {
    const wf_network *net = e->head.net;
    wf_pass *p = &e->head.pass;
    const size_t n_rows = p->n_rows, width = net->needs.states, n_vocab = e->sampler.n_vocab;
    if (n_rows == 0) return;
    if (net->architecture->encode) net->architecture->encode(p, net, e->head.encoded);
    const float *state = net->architecture->encode ? e->head.encoded : p->taps;
    const void *previous = p->rows[0].owner;
    p->n_rows = 0;
    for (size_t r = 0; r < n_rows; r++, state += width) {
        const wf_row row = p->rows[r];
        weft_sequence *s = row.owner;
        const bool has_state_before = row.position > 0 && s->state_position == row.position - 1;
        const float *before = r > 0 && s == previous ? state - width : has_state_before ? state_of(s) : NULL;
        if (net->architecture->store) add_stored_row(p, row, net->drafting.block_size ? state : before);
        previous = s;
        if (row.position >= s->n_tokens) {
            memcpy(wf_draft_logits(s, row.position) + n_vocab, state, width * sizeof *state);
        } else if (row.position + 1 == s->n_evaluated) {
            memcpy(state_of(s), state, width * sizeof *state);
            s->state_position = row.position;
        }
    }
    if (p->n_rows == 0) return;
    wf_pass_begin(p);
    net->architecture->store(p, net);
}

// Guessing

// The head writes the slots of the pending token and of the guesses, which nobody else may be reading.
static bool can_guess(const weft_sequence *s) {
    const size_t position = s->n_tokens - 1;
    if (position == 0 || s->n_stored > position || !wf_page_is_own(s->spans[position / WF_CHUNK].whole))
        return false;
    return s->engine->head.net->drafting.block_size || s->state_position == position - 1;
}

// Every row of a block costs, so it ends where a guess would hardly be worth its row in the model.
static size_t choose_block(const weft_sequence *s, const wf_prices *prices) {
    const size_t most =
        wf_min(wf_guess_limit(prices->batch, s), s->engine->head.net->drafting.block_size - 1);
    if (s->engine->fixed_draft) return most;
    const double rate = wf_hit_rate(&s->guesses.record);
    size_t n_guesses = 1;
    for (double chance = rate * rate; n_guesses < most && chance * prices->pass >= prices->row;
         chance *= rate)
        n_guesses++;
    return n_guesses;
}

static bool add_first_rows(wf_pass *p, weft_sequence *s, const wf_prices *prices) {
    const wf_drafting *d = &p->net->drafting;
    const size_t position = s->n_tokens - 1, n_masks = d->block_size ? choose_block(s, prices) : 0;
    if (p->n_rows + 1 + n_masks > p->max_rows) return false;
    const size_t width = p->net->needs.states;
    memcpy(p->states + p->n_rows * width, state_of(s), width * sizeof(float));
    for (size_t i = 0; i <= n_masks; i++)
        p->rows[p->n_rows++] =
            (wf_row){.spans = s->spans,
                     .position = position + i,
                     .first_seen = p->net->architecture->store ? position - n_stored_before(s, position) : 0,
                     .token = i == 0 ? s->tokens[position] : d->mask_token,
                     .wants_logits = i > 0 || n_masks == 0,
                     .owner = s};
    return true;
}

static bool add_guess(weft_sequence *s, const float *logits) {
    weft_engine *e = s->engine;
    const size_t n = e->head.pass.output->n_rows;
    return wf_all_finite(logits, n) &&
           wf_add_guess(s, wf_spread_logits(e->guess_logits, &e->head.likely, logits), logits, n);
}

// Leaves a row for each sequence that goes on.
static void guess_once(wf_pass *p, const wf_prices *prices) {
    const size_t n_rows = wf_pass_logits(p, 0), width = p->net->needs.states;
    p->n_rows = 0;
    for (size_t r = 0; r < n_rows; r++) {
        wf_row row = p->rows[r];
        weft_sequence *s = row.owner;
        if (!add_guess(s, p->logits + r * p->output->n_rows) || !wf_next_guess_pays(s, prices)) continue;
        row.token = s->guesses.tokens[s->guesses.count - 1];
        row.position += p->net->architecture->store != NULL; // without keys of its own, it stays where it is
        memmove(p->states + p->n_rows * width, p->states + r * width, width * sizeof(float));
        p->rows[p->n_rows++] = row;
    }
}

static void guess_blocks(wf_pass *p) {
    for (size_t first = 0, n; first < p->n_rows; first += n) {
        n = wf_pass_logits(p, first);
        for (size_t i = 0; i < n; i++) {
            weft_sequence *s = p->rows[first + i].owner;
            if (p->rows[first + i].position == s->n_tokens + s->guesses.count)
                add_guess(s, p->logits + i * p->output->n_rows);
        }
    }
    p->n_rows = 0;
}

static void propose(const wf_draft_batch *batch) {
    weft_engine *e = batch->engine;
    wf_head_runner *h = &e->head;
    const wf_prices prices = wf_prices_of(batch, &h->costs);
    wf_pass *p = start_pass(e, batch->n_rows == 1 ? e->pool : e->batch_pool);
    size_t n_guessing = 0;
    for (size_t i = 0; i < batch->n_sequences; i++) {
        weft_sequence *s = batch->sequences[i];
        if (wf_start_guessing(s, &prices) && can_guess(s) && add_first_rows(p, s, &prices))
            batch->sequences[n_guessing++] = s;
    }
    if (n_guessing == 0) return;
    p->output = wf_choose_likely_tokens(&h->likely, batch->sequences, n_guessing);
    for (size_t i = 0; i < e->sampler.n_vocab; i++) e->guess_logits[i] = WF_UNSCORED;
    while (p->n_rows > 0) {
        const size_t n_rows = p->n_rows;
        const double start = wf_seconds();
        wf_pass_forward(p);
        if (h->net->drafting.block_size)
            guess_blocks(p);
        else
            guess_once(p, &prices);
        if (n_rows <= WF_COSTED_ROWS) wf_learn_pass_cost(&h->costs, n_rows, wf_seconds() - start);
    }
    for (size_t i = 0; i < n_guessing; i++) wf_offer_guesses(batch->sequences[i]);
}

const wf_draft_source wf_head_source = {propose, true};
