// PLaMo-2's tokenizer: a unigram model over the text as it is. Scores are rounded to integers, the longer
// first token wins a tie, and any character may become its bytes.
#include "text/tokenizer/pieces.h"

#define BYTE_ORDER_MARK "\uFEFF"
enum { SCORE_SCALE = 10000, BYTES_SCORE = -1000, SCORE_LIMIT = 2000 };

typedef struct {
    const wf_vocab *vocab;
    wf_trie trie;
    int32_t *scores;
} plamo2;

// The best way from an offset to the end of the text.
typedef struct {
    int64_t score;
    weft_token token; // the first, or WF_NO_TOKEN for a character's bytes
    uint32_t n_bytes;
} path;

static int32_t scaled(float score) {
    const double bounded = score < -SCORE_LIMIT ? -SCORE_LIMIT : score > SCORE_LIMIT ? SCORE_LIMIT : score;
    return (int32_t)(bounded * SCORE_SCALE + (score < 0 ? -0.5 : 0.5));
}

static weft_status load(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m, weft_error *err) {
    (void)habits;
    plamo2 *p = state;
    p->vocab = v;
    const float *scores;
    WF_TRY(wf_vocab_read_scores(&scores, v, m, err));
    p->scores = calloc(v->n_tokens, sizeof *p->scores);
    if (!p->scores) return wf_fail_memory(err, "loading the vocabulary");
    for (size_t i = 0; i < v->n_tokens; i++) p->scores[i] = scaled(scores[i]);
    return wf_vocab_build_trie(&p->trie, v, wf_vocab_is_text, err);
}

static void clear(void *state) {
    plamo2 *p = state;
    wf_trie_clear(&p->trie);
    free(p->scores);
}

// `paths` starts at the text's start, and is filled but for that.
static path best_path(const plamo2 *p, const path *paths, const char *text, size_t n_bytes) {
    const uint32_t length = wf_utf8_read(text, n_bytes).n_bytes;
    path best = {paths[length].score + scaled(BYTES_SCORE), WF_NO_TOKEN, length};
    uint32_t node = WF_TRIE_ROOT;
    for (uint32_t end = 0; end < n_bytes && (node = wf_trie_step(&p->trie, node, text[end++]));) {
        const weft_token token = p->trie.cells[node].position;
        if (token < 0 || p->scores[token] == scaled(-SCORE_LIMIT)) continue;
        const int64_t score = paths[end].score + p->scores[token];
        if (score >= best.score) best = (path){score, token, end};
    }
    return best;
}

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    const plamo2 *p = state;
    const size_t n_mark = strlen(BYTE_ORDER_MARK);
    if (text.n_bytes >= n_mark && memcmp(text.bytes, BYTE_ORDER_MARK, n_mark) == 0)
        text = (wf_string){text.bytes + n_mark, text.n_bytes - n_mark};
    WF_TRY(wf_check_word(e, p->vocab, text, err));
    path *paths = wf_buffer_reserve(&e->lattice, text.n_bytes + 1, sizeof *paths);
    if (!paths) return wf_fail_memory(err, "tokenizing");
    paths[text.n_bytes].score = 0;
    for (size_t at = text.n_bytes; at-- > 0;)
        paths[at] = best_path(p, paths + at, text.bytes + at, text.n_bytes - at);
    for (size_t at = 0; at < text.n_bytes; at += paths[at].n_bytes)
        WF_TRY(paths[at].token != WF_NO_TOKEN
                   ? wf_emit(e, paths[at].token, err)
                   : wf_emit_bytes(e, p->vocab, (wf_string){text.bytes + at, paths[at].n_bytes}, err));
    return WEFT_OK;
}

static size_t decode(const void *state, char *out, wf_string spelling) {
    if (wf_byte_of_token(spelling) >= 0) return wf_decode_piece(state, out, spelling);
    memcpy(out, spelling.bytes, spelling.n_bytes);
    return spelling.n_bytes;
}

const wf_tokenizer_kind wf_plamo2 = {
    .name = "plamo2",
    .usual_roles = {.bos = 1, .eos = 2, .unknown = 0},
    .state_bytes = sizeof(plamo2),
    .load = load,
    .clear = clear,
    .encode = encode,
    .decode = decode,
};
