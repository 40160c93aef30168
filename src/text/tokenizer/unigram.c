// SentencePiece's Unigram, as in T5 and XLM-RoBERTa: of all the ways to cut a text into tokens, the one whose
// scores have the highest sum.
#include "format/bounds.h"
#include "text/tokenizer/charsmap.h"
#include "text/tokenizer/pieces.h"

enum { UNKNOWN_PENALTY = 10 };

typedef struct {
    const wf_vocab *vocab;
    const float *scores;
    double unknown_score;
    wf_trie trie;
    wf_charsmap charsmap;
    wf_space_rule spaces;
    const char *space_run; // what the normaliser makes of several spaces, or NULL
    wf_prefix prefix;
    wf_word_cuts cuts;
} unigram;

// The best way to reach an offset in a word.
typedef struct {
    double score;
    weft_token token; // the last, or WF_NO_TOKEN for a character that is none
    uint32_t n_bytes; // of that token; 0 until there is a way
} path;

static weft_status read_spacing(unigram *u, const wf_metadata *m, weft_error *err) {
    static const char *const names[] = {WF_SPACE_RULE_NAMES, NULL};
    bool trims = false;
    WF_TRY(wf_read_optional_flag(&trims, m, WF_TOKENIZER_KEY("remove_extra_whitespaces"), err));
    size_t rule = trims ? WF_TRIM_SPACES : WF_KEEP_SPACES;
    WF_TRY(wf_read_optional_choice(&rule, names, m, WF_SPACE_RULE_KEY, err));
    u->spaces = (wf_space_rule)rule;
    static const char *const runs[] = {" ", WF_SPACE_MARK, NULL};
    size_t run = WF_COUNT(runs) - 1;
    WF_TRY(wf_read_optional_choice(&run, runs, m, WF_SPACE_RUN_KEY, err));
    u->space_run = runs[run];
    WF_TRY(wf_prefix_read(&u->prefix, m, err));
    if (wf_metadata_has(m, WF_SPACE_RULE_KEY)) return WEFT_OK; // Metaspace cuts before every mark
    wf_word_cuts_find(&u->cuts, u->vocab);
    if (trims) u->prefix.where = WF_SPACE_AFTER_SPECIALS;
    return WEFT_OK;
}

static weft_status load(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m, weft_error *err) {
    unigram *u = state;
    u->vocab = v;
    WF_TRY(wf_vocab_read_scores(&u->scores, v, m, err));
    float least = 0;
    for (size_t i = 0; i < v->n_tokens; i++)
        if (v->types[i] == WF_TOKEN_NORMAL && u->scores[i] < least) least = u->scores[i];
    u->unknown_score = (double)least - UNKNOWN_PENALTY;
    WF_TRY(read_spacing(u, m, err));
    *habits = (wf_habits){.adds_eos = true,
                          .spaces = u->prefix.where == WF_NO_SPACES ? WF_NO_SPACES : WF_SPACE_AT_START};
    WF_TRY(wf_charsmap_load(&u->charsmap, m, err));
    return wf_vocab_build_trie(&u->trie, v, wf_vocab_is_text, err);
}

static void clear(void *state) { wf_trie_clear(&((unigram *)state)->trie); }

static void offer(path *best, path other) {
    if (best->n_bytes == 0 || other.score > best->score) *best = other;
}

// Offers the ways on from `start`, whose character has `length` bytes. Returns the furthest offset that they
// reach.
static size_t offer_from(const unigram *u, path *paths, wf_string word, size_t start, size_t length) {
    const double before = paths[start].score;
    bool is_known = false;
    size_t reach = start + length;
    uint32_t node = WF_TRIE_ROOT;
    for (size_t end = start;
         end < word.n_bytes && (node = wf_trie_step(&u->trie, node, word.bytes[end++]));) {
        const weft_token token = u->trie.cells[node].position;
        if (token < 0) continue;
        is_known |= end - start == length;
        reach = wf_max(reach, end);
        offer(&paths[end], (path){before + u->scores[token], token, (uint32_t)(end - start)});
    }
    if (!is_known)
        offer(&paths[start + length], (path){before + u->unknown_score, WF_NO_TOKEN, (uint32_t)length});
    return reach;
}

// Fills the lattice for the start of `*part`, and shortens that to what it covers: a long word is taken up to
// a place that no token spans. `*score` is that of all before, and moves on.
static weft_status find_paths(const unigram *u, wf_encoding *e, wf_string *part, double *score,
                              weft_error *err) {
    enum { PART_BYTES = 4096 };
    path *paths = NULL;
    size_t start = 0;
    for (size_t length, reach = 0, n_cleared = 0;
         start < part->n_bytes && (start < PART_BYTES || start < reach); start += length) {
        if (n_cleared <= wf_min(start + WF_MAX_TOKEN_BYTES, part->n_bytes)) {
            const size_t n = wf_min(start + 2 * (size_t)WF_MAX_TOKEN_BYTES, part->n_bytes) + 1;
            if (!(paths = wf_buffer_reserve(&e->lattice, n, sizeof *paths)))
                return wf_fail_memory(err, "tokenizing");
            memset(paths + n_cleared, 0, (n - n_cleared) * sizeof *paths);
            paths[0].score = *score;
            n_cleared = n;
        }
        length = wf_utf8_read(part->bytes + start, part->n_bytes - start).n_bytes;
        reach = wf_max(reach, offer_from(u, paths, *part, start, length));
    }
    part->n_bytes = start;
    if (paths) *score = paths[start].score;
    return WEFT_OK;
}

// Moves each step of the best path from the offset where it ends to the one where it starts.
static void turn_around(path *paths, size_t n_bytes) {
    path last = paths[n_bytes];
    for (size_t at = n_bytes; at > 0;) {
        at -= last.n_bytes;
        const path earlier = paths[at];
        paths[at] = last;
        last = earlier;
    }
}

// Any number of characters that are no tokens can be one unknown token, so only the others count.
static weft_status check_word(const unigram *u, const wf_encoding *e, wf_string word, weft_error *err) {
    if (word.n_bytes <= e->max_tokens - e->n_tokens) return WEFT_OK;
    double n_tokens = 0;
    for (size_t at = 0, length; at < word.n_bytes; at += length) {
        length = wf_utf8_read(word.bytes + at, word.n_bytes - at).n_bytes;
        if (wf_trie_longest(&u->trie, WF_TRIE_ROOT, word.bytes + at, length).n_bytes == length)
            n_tokens += wf_vocab_fewest_tokens(u->vocab, (wf_string){word.bytes + at, length});
    }
    return wf_check_count(e, (size_t)n_tokens, err);
}

// A run of unknown characters is one unknown token.
static weft_status end_unknown(const unigram *u, wf_encoding *e, wf_string *run, weft_error *err) {
    const wf_string whole = *run;
    run->n_bytes = 0;
    return whole.n_bytes > 0 ? wf_emit_bytes(e, u->vocab, whole, err) : WEFT_OK;
}

static weft_status encode_word(const unigram *u, wf_encoding *e, wf_string word, weft_error *err) {
    WF_TRY(check_word(u, e, word, err));
    double score = 0;
    wf_string unknown = {0};
    for (size_t done = 0; done < word.n_bytes;) {
        wf_string part = {word.bytes + done, word.n_bytes - done};
        WF_TRY(find_paths(u, e, &part, &score, err));
        path *paths = e->lattice.data;
        turn_around(paths, part.n_bytes);
        for (size_t at = 0; at < part.n_bytes; at += paths[at].n_bytes) {
            if (paths[at].token == WF_NO_TOKEN) {
                if (unknown.n_bytes == 0) unknown.bytes = part.bytes + at;
                unknown.n_bytes += paths[at].n_bytes;
                continue;
            }
            WF_TRY(end_unknown(u, e, &unknown, err));
            WF_TRY(wf_emit(e, paths[at].token, err));
        }
        done += part.n_bytes;
    }
    return end_unknown(u, e, &unknown, err);
}

// The length of the space that starts the text, or 0.
static size_t space_length(const unigram *u, const char *text, size_t n_bytes) {
    if (u->spaces != WF_SPLIT_AT_SPACES) return *text == ' ';
    const wf_character c = wf_utf8_read(text, n_bytes);
    return wf_is_space(c.code_point) ? c.n_bytes : 0;
}

static void mark_spaces(const unigram *u, wf_encoding *e, wf_string text) {
    const bool trims = u->spaces == WF_TRIM_SPACES || u->spaces == WF_SPLIT_AT_SPACES;
    for (size_t at = 0, length; at < text.n_bytes;) {
        const size_t gap = at;
        while (at < text.n_bytes && (length = space_length(u, text.bytes + at, text.n_bytes - at)))
            at += length;
        const size_t start = at;
        while (at < text.n_bytes && !space_length(u, text.bytes + at, text.n_bytes - at)) at++;
        const wf_string word = {text.bytes + start, at - start};
        size_t n_marks = u->spaces == WF_KEEP_SPACES ? start - gap : start > gap;
        if (trims && word.n_bytes == 0) return;
        if (u->spaces == WF_SPLIT_AT_SPACES || (trims && gap == 0))
            n_marks = wf_prefix_is_due(u->prefix, e, word);
        else if (gap == 0)
            n_marks += wf_prefix_is_due(u->prefix, e, text);
        for (size_t i = 0; i < n_marks; i++) wf_builder_add(&e->word, WF_SPACE_MARK, WF_SPACE_MARK_BYTES);
        wf_builder_add(&e->word, word.bytes, word.n_bytes);
    }
}

static weft_status map_and_strip(const unigram *u, wf_encoding *e, wf_string *text, weft_error *err) {
    WF_TRY(wf_charsmap_apply(&u->charsmap, &e->rewritten, text, err));
    if (u->spaces == WF_STRIP_LAST_SPACES) *text = wf_strip_right(*text);
    return WEFT_OK;
}

static weft_status normalize(const void *state, wf_encoding *e, wf_string *text, weft_error *err) {
    const unigram *u = state;
    WF_TRY(map_and_strip(u, e, text, err));
    if (!u->space_run) return WEFT_OK;
    for (size_t at = 0, end = 1; at < text->n_bytes; at = end++) {
        while (text->bytes[at] == ' ' && end < text->n_bytes && text->bytes[end] == ' ') end++;
        wf_builder_add(&e->normal, end > at + 1 ? u->space_run : text->bytes + at,
                       end > at + 1 ? strlen(u->space_run) : 1);
    }
    return wf_builder_take(text, &e->normal, err);
}

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    const unigram *u = state;
    if (!e->is_normal) WF_TRY(map_and_strip(u, e, &text, err));
    mark_spaces(u, e, text);
    WF_TRY(wf_builder_take(&text, &e->word, err));
    for (size_t at = 0, length; at < text.n_bytes; at += length) {
        length = wf_word_length(&u->cuts, (wf_string){text.bytes + at, text.n_bytes - at});
        WF_TRY(encode_word(u, e, (wf_string){text.bytes + at, length}, err));
    }
    return WEFT_OK;
}

const wf_tokenizer_kind wf_unigram = {
    .name = "t5",
    .usual_roles = {.bos = WF_NO_TOKEN, .eos = 1, .unknown = 2},
    .state_bytes = sizeof(unigram),
    .load = load,
    .clear = clear,
    .normalize = normalize,
    .encode = encode,
    .decode = wf_decode_piece,
};
