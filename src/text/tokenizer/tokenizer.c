#include "text/tokenizer/tokenizer.h"

#include "text/tokenizer/kind.h"
#include "text/tokenizer/specials.h"

#include <inttypes.h>

struct wf_tokenizer {
    const wf_tokenizer_kind *kind;
    void *state;
    wf_vocab vocab;
    wf_specials specials;
    char *texts;         // what each token stands for, one after another
    size_t *text_starts; // and one more, for the end of the last
    wf_habits habits;    // the kind's, as the file has changed them
    bool adds_separator;
};

// Whether it is an added token that is matched with a space before it, and so stands for that too.
static bool has_normal_space(const wf_tokenizer *t, weft_token token) {
    return t->habits.normalizes_space_in && t->vocab.types[token] == WF_TOKEN_USER_DEFINED &&
           wf_specials_is_normalized(&t->specials, token);
}

// Offsets have 32 bits, and a text's spelling may be three times as long as the text.
enum { MAX_TEXT_BYTES = 1 << 30 };

static const wf_tokenizer_kind *const kinds[] = {&wf_byte_bpe, &wf_character_bpe, &wf_gemma_bpe,
                                                 &wf_plamo2,   &wf_rwkv,          &wf_sentencepiece,
                                                 &wf_unigram,  &wf_wordpiece};

static weft_status choose_kind(wf_tokenizer *t, const wf_metadata *m, weft_error *err) {
    const char *name;
    WF_TRY(wf_metadata_text(m, WF_TOKENIZER_KEY("model"), &name, err));
    for (size_t i = 0; i < WF_COUNT(kinds); i++)
        if (strcmp(kinds[i]->name, name) == 0) t->kind = kinds[i];
    if (!t->kind) return wf_fail(err, WEFT_UNSUPPORTED, "the tokenizer kind '%s' is not supported", name);
    if (t->kind == &wf_byte_bpe) { // some files name that kind for any BPE
        const wf_pretokenizer *rules;
        WF_TRY(wf_read_pretokenizer(&rules, m, err));
        if (rules->flags & WF_PRE_MARKS_SPACES) t->kind = &wf_gemma_bpe;
        if (rules->flags & WF_PRE_CHARACTERS) t->kind = &wf_character_bpe;
    }
    t->state = calloc(1, t->kind->state_bytes);
    return t->state ? WEFT_OK : wf_fail_memory(err, "loading the tokenizer");
}

// `*adds` comes in as the kind's default, which lapses if there is no such token.
static weft_status read_adds(bool *adds, bool insists, weft_token token, const wf_metadata *m,
                             const char *key, weft_error *err) {
    *adds = *adds && token != WF_NO_TOKEN;
    if (!(*adds && insists)) WF_TRY(wf_read_optional_flag(adds, m, key, err));
    if (!*adds || token != WF_NO_TOKEN) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "'%s' is true, but the model names no such token", key);
}

static weft_status read_frame(wf_tokenizer *t, const wf_metadata *m, weft_error *err) {
    wf_habits *h = &t->habits;
    const wf_roles roles = t->vocab.roles;
    WF_TRY(read_adds(&h->adds_bos, h->insists, roles.bos, m, WF_TOKENIZER_KEY("add_bos_token"), err));
    WF_TRY(read_adds(&h->adds_eos, h->insists, roles.eos, m, WF_TOKENIZER_KEY("add_eos_token"), err));
    t->adds_separator = h->adds_bos && h->adds_eos;
    WF_TRY(wf_read_optional_flag(&t->adds_separator, m, WF_TOKENIZER_KEY("add_sep_token"), err));
    t->adds_separator &= t->vocab.separator != WF_NO_TOKEN;
    return wf_read_optional_flag(&h->has_pair_types, m, WF_PAIR_TYPES_KEY, err);
}

static weft_status read_normal_form(unsigned *steps, const wf_metadata *m, weft_error *err) {
    bool composes = false, lowercases = false;
    WF_TRY(wf_read_optional_flag(&composes, m, WF_NFC_KEY, err));
    WF_TRY(wf_read_optional_flag(&lowercases, m, WF_LOWERCASE_KEY, err));
    *steps |= (composes ? WF_COMPOSE : 0) | (lowercases ? WF_LOWERCASE : 0);
    return WEFT_OK;
}

static void free_scratch(wf_encoding *e) {
    void *const blocks[] = {e->matches[0].data, e->matches[1].data,       e->spelling.data,
                            e->lattice.data,    e->rewritten.buffer.data, e->normal.buffer.data,
                            e->word.buffer.data};
    for (size_t i = 0; i < WF_COUNT(blocks); i++) free(blocks[i]);
    wf_normalizer_clear(&e->normalizer);
    wf_merger_clear(&e->merger);
}

typedef struct {
    const wf_tokenizer *t;
    wf_encoding *e;
} normalizing;

static weft_status normalize_fully(void *context, wf_string *text, weft_error *err) {
    const normalizing *n = context;
    WF_TRY(wf_normalize_text(&n->e->normalizer, text, n->t->habits.normal_form, err));
    if (!n->t->kind->normalize || text->n_bytes == 0) return WEFT_OK;
    return n->t->kind->normalize(n->t->state, n->e, text, err);
}

static weft_status load_specials(wf_tokenizer *t, const wf_metadata *m, weft_error *err) {
    wf_encoding e = {.is_at_start = true};
    const wf_normal_form form = {normalize_fully, &(normalizing){t, &e}};
    const weft_status status =
        wf_specials_load(&t->specials, &t->vocab, m, t->habits.mask_takes_spaces, form, err);
    free_scratch(&e);
    return status;
}

static weft_status decode_all(wf_tokenizer *t, weft_error *err) {
    const wf_vocab *v = &t->vocab;
    t->texts = malloc(v->spelling_bytes + v->n_tokens);
    t->text_starts = calloc(v->n_tokens + 1, sizeof *t->text_starts);
    if (!t->texts || !t->text_starts) return wf_fail_memory(err, "loading the tokenizer");
    for (size_t i = 0; i < v->n_tokens; i++) {
        const wf_string spelling = v->spellings[i];
        char *text = t->texts + t->text_starts[i];
        size_t n_bytes = v->types[i] == WF_TOKEN_UNUSED ? 0 : spelling.n_bytes;
        const bool has_space = has_normal_space(t, (weft_token)i);
        if (has_space) *text++ = ' ';
        if (n_bytes > 0 && (!t->kind->decode || wf_vocab_is_special(v, (weft_token)i)))
            memcpy(text, spelling.bytes, n_bytes);
        else if (n_bytes > 0)
            n_bytes = t->kind->decode(t->state, text, spelling);
        t->text_starts[i + 1] = t->text_starts[i] + has_space + n_bytes;
    }
    return WEFT_OK;
}

static weft_status load(wf_tokenizer *t, const wf_metadata *m, weft_error *err) {
    WF_TRY(choose_kind(t, m, err));
    WF_TRY(wf_vocab_load(&t->vocab, m, t->kind->usual_roles, err));
    WF_TRY(t->kind->load(t->state, &t->habits, &t->vocab, m, err));
    WF_TRY(read_frame(t, m, err));
    WF_TRY(read_normal_form(&t->habits.normal_form, m, err));
    WF_TRY(load_specials(t, m, err));
    return decode_all(t, err);
}

weft_status wf_tokenizer_new(wf_tokenizer **out, const wf_metadata *metadata, weft_error *err) {
    wf_tokenizer *t = *out = calloc(1, sizeof *t);
    if (!t) return wf_fail_memory(err, "loading the tokenizer");
    const weft_status status = load(t, metadata, err);
    if (status != WEFT_OK) {
        wf_tokenizer_free(t);
        *out = NULL;
    }
    return status;
}

void wf_tokenizer_free(wf_tokenizer *t) {
    if (!t) return;
    if (t->state) t->kind->clear(t->state);
    free(t->state);
    wf_specials_clear(&t->specials);
    wf_vocab_clear(&t->vocab);
    free(t->texts);
    free(t->text_starts);
    free(t);
}

static weft_status check_length(size_t n_bytes, weft_error *err) {
    if (n_bytes <= MAX_TEXT_BYTES) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_ARGUMENT, "the text has %zu bytes, and the limit is 1 GiB", n_bytes);
}

// One call's input.
typedef struct {
    const wf_tokenizer *t;
    wf_encoding *e;
    wf_special_rules rules;
    bool may_drop_bos; // the one that was added
} job;

static weft_status encode_round(job *j, wf_string text, bool is_normalized, weft_error *err);

// A text between two special tokens of a round.
static weft_status encode_part(job *j, wf_string part, bool is_normalized, weft_error *err) {
    const wf_tokenizer *t = j->t;
    if (part.n_bytes == 0) return WEFT_OK;
    if (!is_normalized && t->specials.has_normal) {
        WF_TRY(normalize_fully(&(normalizing){t, j->e}, &part, err));
        return encode_round(j, part, true, err);
    }
    if (!is_normalized) WF_TRY(wf_normalize_text(&j->e->normalizer, &part, t->habits.normal_form, err));
    WF_TRY(check_length(part.n_bytes, err));
    j->e->is_normal = is_normalized;
    return part.n_bytes == 0 ? WEFT_OK : t->kind->encode(t->state, j->e, part, err);
}

static weft_status encode_round(job *j, wf_string text, bool is_normalized, weft_error *err) {
    wf_encoding *e = j->e;
    size_t n_matches, done = 0;
    WF_TRY(check_length(text.n_bytes, err));
    j->rules.is_normalized = is_normalized;
    WF_TRY(wf_specials_find(&e->matches[is_normalized], &n_matches, &j->t->specials, text, &j->rules, err));
    const wf_special_match *matches = e->matches[is_normalized].data;
    for (size_t i = 0; i < n_matches; done = matches[i++].end) {
        WF_TRY(encode_part(j, (wf_string){text.bytes + done, matches[i].start - done}, is_normalized, err));
        const bool is_first = e->is_at_start && matches[i].start == 0;
        if (is_first && j->may_drop_bos && matches[i].token == j->t->vocab.roles.bos) e->n_tokens = 0;
        WF_TRY(wf_emit(e, matches[i].token, err));
        e->is_at_start = false;
    }
    if (done == text.n_bytes) return WEFT_OK;
    return encode_part(j, (wf_string){text.bytes + done, text.n_bytes - done}, is_normalized, err);
}

static weft_status encode(job *j, wf_string text, bool add_special, weft_error *err) {
    const wf_tokenizer *t = j->t;
    j->may_drop_bos = add_special && t->habits.adds_bos;
    if (j->may_drop_bos) WF_TRY(wf_emit(j->e, t->vocab.roles.bos, err));
    WF_TRY(encode_round(j, text, false, err));
    if (add_special && t->habits.adds_eos) WF_TRY(wf_emit(j->e, t->vocab.roles.eos, err));
    // An empty result is an array too, so that callers may pass it to memcpy.
    return wf_buffer_reserve(&j->e->tokens, 1, sizeof(weft_token)) ? WEFT_OK
                                                                   : wf_fail_memory(err, "tokenizing");
}

weft_status wf_tokenize(const wf_tokenizer *t, const char *text, size_t n_bytes, unsigned flags,
                        weft_token **tokens, size_t *n_tokens, weft_error *err) {
    return wf_tokenize_within(t, text, NULL, n_bytes, flags, SIZE_MAX, tokens, n_tokens, err);
}

weft_status wf_tokenize_within(const wf_tokenizer *t, const char *text, const bool *is_plain, size_t n_bytes,
                               unsigned flags, size_t max_tokens, weft_token **tokens, size_t *n_tokens,
                               weft_error *err) {
    *tokens = NULL;
    *n_tokens = 0;
    wf_encoding e = {.state = t->state, .max_tokens = max_tokens, .is_at_start = true};
    job j = {t, &e,
             .rules = {.parses_markup = flags & WEFT_PARSE_SPECIAL,
                       .is_plain = is_plain,
                       .max_matches = max_tokens}};
    const weft_status status = encode(&j, (wf_string){text, n_bytes}, flags & WEFT_ADD_SPECIAL, err);
    free_scratch(&e);
    if (status != WEFT_OK) {
        free(e.tokens.data);
        return status;
    }
    *tokens = e.tokens.data;
    *n_tokens = e.n_tokens;
    return WEFT_OK;
}

static bool in_vocab(const wf_tokenizer *t, weft_token token) {
    return token >= 0 && (size_t)token < t->vocab.n_tokens;
}

const char *wf_token_text(const wf_tokenizer *t, weft_token token, size_t *n_bytes) {
    *n_bytes = 0;
    if (!in_vocab(t, token)) return NULL;
    *n_bytes = t->text_starts[token + 1] - t->text_starts[token];
    return t->texts + t->text_starts[token];
}

bool wf_token_is_control(const wf_tokenizer *t, weft_token token) {
    return in_vocab(t, token) && wf_vocab_is_markup(&t->vocab, token);
}

bool wf_token_is_end(const wf_tokenizer *t, weft_token token) {
    return in_vocab(t, token) && t->vocab.is_end[token];
}
size_t wf_tokenizer_size(const wf_tokenizer *t) { return t->vocab.n_tokens; }
weft_token wf_token_bos(const wf_tokenizer *t) { return t->vocab.roles.bos; }
weft_token wf_token_eos(const wf_tokenizer *t) { return t->vocab.roles.eos; }
weft_token wf_token_infill(const wf_tokenizer *t, wf_infill_role role) { return t->vocab.infill[role]; }
bool wf_tokenizer_adds_bos(const wf_tokenizer *t) { return t->habits.adds_bos; }

wf_pair_layout wf_tokenizer_pair_layout(const wf_tokenizer *t) {
    const wf_roles roles = t->vocab.roles;
    wf_pair_layout layout = {.first = t->habits.adds_bos ? roles.bos : WF_NO_TOKEN,
                             .last = t->habits.adds_eos ? roles.eos : WF_NO_TOKEN,
                             .second_type = t->habits.has_pair_types};
    if (t->habits.adds_eos) layout.between[layout.n_between++] = roles.eos;
    if (t->adds_separator) layout.between[layout.n_between++] = t->vocab.separator;
    return layout;
}

// Whether the space that a token starts with is not the text's own.
static bool space_was_added(wf_added_spaces spaces, wf_string piece, bool is_first, bool follows_special) {
    if (spaces == WF_NO_SPACES) return false;
    static const char closers[] = {'.', ',', '!', '?'};
    if (spaces == WF_SPACE_BEFORE_WORDS && piece.n_bytes == 2 &&
        memchr(closers, piece.bytes[1], sizeof closers))
        return true;
    return is_first || (spaces == WF_SPACE_AFTER_SPECIALS && follows_special);
}

static void add_texts(const wf_tokenizer *t, wf_builder *out, const weft_token *tokens, size_t n_tokens,
                      bool shows_markup) {
    const wf_added_spaces spaces = t->habits.spaces;
    bool is_first = true, follows_special = false;
    for (size_t i = 0; i < n_tokens; i++) {
        if (!shows_markup && wf_token_is_control(t, tokens[i])) continue;
        const bool is_special = wf_vocab_is_special(&t->vocab, tokens[i]) && !has_normal_space(t, tokens[i]);
        wf_string piece;
        piece.bytes = wf_token_text(t, tokens[i], &piece.n_bytes);
        if (piece.n_bytes == 0) continue;
        if (is_special && !is_first && spaces == WF_SPACE_BEFORE_WORDS) wf_builder_add(out, " ", 1);
        const bool skips =
            !is_special && piece.bytes[0] == ' ' && space_was_added(spaces, piece, is_first, follows_special);
        wf_builder_add(out, piece.bytes + skips, piece.n_bytes - skips);
        is_first = false;
        follows_special = is_special;
    }
}

weft_status wf_detokenize(const wf_tokenizer *t, const weft_token *tokens, size_t n_tokens, unsigned flags,
                          char **text, size_t *n_bytes, weft_error *err) {
    *text = NULL;
    *n_bytes = 0;
    for (size_t i = 0; i < n_tokens; i++)
        if (!in_vocab(t, tokens[i]))
            return wf_fail(err, WEFT_BAD_ARGUMENT,
                           "the id %" PRId32 " is outside the vocabulary of %zu tokens", tokens[i],
                           t->vocab.n_tokens);
    const wf_pair_layout frame = wf_tokenizer_pair_layout(t);
    if (flags & WEFT_ADD_SPECIAL && n_tokens > 0 && tokens[0] == frame.first) {
        tokens++;
        n_tokens--;
    }
    if (flags & WEFT_ADD_SPECIAL && n_tokens > 0 && tokens[n_tokens - 1] == frame.last) n_tokens--;
    wf_builder out = {0};
    add_texts(t, &out, tokens, n_tokens, flags & WEFT_PARSE_SPECIAL);
    wf_builder_add(&out, "", 1);
    if (out.is_short) {
        free(out.buffer.data);
        return wf_fail_memory(err, "decoding tokens");
    }
    *text = out.buffer.data;
    *n_bytes = out.n_bytes - 1;
    return WEFT_OK;
}
