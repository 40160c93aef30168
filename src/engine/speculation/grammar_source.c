// Guesses from a sequence's grammar: the text that it forces, such as the keys of a schema and the syntax of
// a call. Where it leaves a few bytes to choose from, as with white space, the text so far decides.
#include "engine/internal.h"
#include "text/grammar/matcher.h"

#include <string.h>

enum {
    MOST_CHOICES = 8,  // with more, the text is the model's own
    PAST_BYTES = 1024, // that a choice looks back over
    AHEAD_BYTES = 256,
    LONGEST_MATCH = 12,
};

// The model may cut the same text into other tokens, and mostly does so at its end.
static const float SAME_TOKEN = 0.97f, SAME_LAST_TOKEN = 0.8f, LEAST_CHANCE = 0.1f;

typedef struct {
    char text[PAST_BYTES + AHEAD_BYTES]; // the past ends at PAST_BYTES
    float chances[AHEAD_BYTES];          // that the text is right up to each byte ahead
    size_t first, reply_start, end;
} prediction;

static void recall(prediction *p, const weft_sequence *s) {
    p->first = p->reply_start = p->end = PAST_BYTES;
    for (size_t i = s->n_tokens, n_bytes; i-- > 0;) {
        const char *bytes = weft_token_text(s->engine->model, s->tokens[i], &n_bytes);
        if (!bytes || n_bytes > p->first) return;
        memcpy(p->text + (p->first -= n_bytes), bytes, n_bytes);
        if (i >= s->constraint.first_position) p->reply_start = p->first;
    }
}

static size_t match_length(const prediction *p, size_t at) {
    size_t n = 0;
    while (n < wf_min(LONGEST_MATCH, at - p->first) && p->text[at - 1 - n] == p->text[p->end - 1 - n]) n++;
    return n;
}

// The byte that followed the most similar text. The reply's own habits count for more than the prompt's.
static uint8_t likeliest(const prediction *p, const uint8_t *bytes, size_t n_bytes, float *chance) {
    uint8_t best =
        memchr(bytes, ' ', n_bytes) && strchr(",:", p->text[p->end - 1]) ? ' ' : bytes[n_bytes - 1];
    size_t best_length = 0;
    bool is_habit = false;
    for (size_t at = p->first; at < PAST_BYTES; at++) {
        const size_t length = memchr(bytes, p->text[at], n_bytes) ? match_length(p, at) : 0;
        const bool is_in_reply = at > p->reply_start;
        if (length == 0 || (is_in_reply == is_habit && length < best_length)) continue;
        best = (uint8_t)p->text[at];
        best_length = length;
        is_habit = is_in_reply;
    }
    const bool is_usual = best == ' ' && p->text[p->end - 1] == ':';
    *chance *= is_habit ? (best_length < 3 ? 0.85f : 0.95f) : is_usual ? 0.9f : 0.35f;
    return best;
}

static int choose(void *user, const uint8_t *bytes, size_t n_bytes) {
    prediction *p = user;
    const size_t n_ahead = p->end - PAST_BYTES;
    if (n_bytes == 0 || n_bytes > MOST_CHOICES || n_ahead == AHEAD_BYTES) return -1;
    float chance = n_ahead ? p->chances[n_ahead - 1] : 1;
    const uint8_t byte = n_bytes == 1 ? bytes[0] : likeliest(p, bytes, n_bytes, &chance);
    if (chance < LEAST_CHANCE) return -1;
    p->chances[n_ahead] = chance;
    p->text[p->end++] = (char)byte;
    return byte;
}

static void guess(weft_sequence *s, size_t max) {
    const wf_constraint *c = &s->constraint;
    if (!c->matcher || s->n_tokens < c->first_position || max == 0) return;
    prediction p;
    recall(&p, s);
    wf_matcher_walk(c->matcher, s->tokens + c->first_position, s->n_tokens - c->first_position, choose, &p);
    if (p.end == PAST_BYTES) return;

    // A digit goes first, which joins no token and takes any space that a tokenizer adds to a text.
    const weft_model *model = s->engine->model;
    weft_token *tokens;
    size_t n_tokens, n_left = p.end - PAST_BYTES, n_bytes = 0;
    p.text[PAST_BYTES - 1] = '0';
    if (weft_tokenize(model, p.text + PAST_BYTES - 1, n_left + 1, WEFT_PARSE_SPECIAL, &tokens, &n_tokens,
                      NULL) != WEFT_OK)
        return;
    size_t first = n_tokens, n = 0;
    while (first > 0 && weft_token_text(model, tokens[first - 1], &n_bytes) && n_bytes && n_bytes <= n_left) {
        n_left -= n_bytes;
        first--;
    }
    float chances[WF_MAX_DRAFT], same_tokens = 1;
    for (size_t end = 0; n_left == 0 && n < wf_min(max, n_tokens - first); n++) {
        weft_token_text(model, tokens[first + n], &n_bytes);
        same_tokens *= first + n + 1 < n_tokens ? SAME_TOKEN : SAME_LAST_TOKEN;
        chances[n] = same_tokens * p.chances[(end += n_bytes) - 1];
    }
    wf_offer(s, tokens + first, chances, n);
    weft_free(tokens);
}

static void propose(const wf_draft_batch *batch) {
    for (size_t i = 0; i < batch->n_sequences; i++)
        guess(batch->sequences[i], wf_guess_limit(batch, batch->sequences[i]));
}

const wf_draft_source wf_grammar_source = {propose, false};
