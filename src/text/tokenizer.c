#include "text/tokenizer.h"

#include "text/internal.h"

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

static weft_status decode_all(wf_tokenizer *t, weft_error *err) {
    const wf_vocab *v = &t->vocab;
    t->texts = malloc(v->spelling_bytes + 1);
    t->text_starts = calloc(v->n_tokens + 1, sizeof *t->text_starts);
    if (!t->texts || !t->text_starts) return wf_fail_memory(err, "loading the tokenizer");
    for (size_t i = 0; i < v->n_tokens; i++) {
        const wf_string spelling = v->spellings[i];
        char *text = t->texts + t->text_starts[i];
        size_t n_bytes = v->types[i] == WF_TOKEN_UNUSED ? 0 : spelling.n_bytes;
        if (n_bytes > 0 && wf_vocab_is_special(v, (weft_token)i))
            memcpy(text, spelling.bytes, n_bytes);
        else if (n_bytes > 0)
            n_bytes = t->kind->decode(t->state, text, spelling);
        t->text_starts[i + 1] = t->text_starts[i] + n_bytes;
    }
    return WEFT_OK;
}

static weft_status load(wf_tokenizer *t, const wf_metadata *m, weft_error *err) {
    WF_TRY(choose_kind(t, m, err));
    WF_TRY(wf_vocab_load(&t->vocab, m, t->kind->usual_roles, err));
    WF_TRY(t->kind->load(t->state, &t->habits, &t->vocab, m, err));
    WF_TRY(read_frame(t, m, err));
    WF_TRY(read_normal_form(&t->habits.normal_form, m, err));
    WF_TRY(wf_specials_load(&t->specials, &t->vocab, m, t->habits.mask_takes_spaces, err));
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

static weft_status encode_between(const wf_tokenizer *t, wf_encoding *e, wf_string text, size_t start,
                                  size_t end, weft_error *err) {
    if (start == end) return WEFT_OK;
    wf_string part = {text.bytes + start, end - start};
    WF_TRY(wf_normalize_text(&e->normalizer, &part, t->habits.normal_form, err));
    WF_TRY(check_length(part.n_bytes, err));
    e->is_at_start = start == 0;
    return part.n_bytes == 0 ? WEFT_OK : t->kind->encode(t->state, e, part, err);
}

static weft_status encode(const wf_tokenizer *t, wf_encoding *e, wf_string text, bool add_special,
                          const wf_special_match *matches, size_t n_matches, weft_error *err) {
    const wf_roles roles = t->vocab.roles;
    const bool starts_with_bos = n_matches > 0 && matches[0].start == 0 && matches[0].token == roles.bos;
    if (add_special && t->habits.adds_bos && !starts_with_bos) WF_TRY(wf_emit(e, roles.bos, err));
    size_t done = 0;
    for (size_t i = 0; i < n_matches; i++) {
        WF_TRY(encode_between(t, e, text, done, matches[i].start, err));
        WF_TRY(wf_emit(e, matches[i].token, err));
        done = matches[i].end;
    }
    WF_TRY(encode_between(t, e, text, done, text.n_bytes, err));
    if (add_special && t->habits.adds_eos) WF_TRY(wf_emit(e, roles.eos, err));
    // An empty result is an array too, so that callers may pass it to memcpy.
    return wf_buffer_reserve(&e->tokens, 1, sizeof(weft_token)) ? WEFT_OK : wf_fail_memory(err, "tokenizing");
}

weft_status wf_tokenize(const wf_tokenizer *t, const char *text, size_t n_bytes, unsigned flags,
                        weft_token **tokens, size_t *n_tokens, weft_error *err) {
    return wf_tokenize_masked(t, text, NULL, n_bytes, flags, tokens, n_tokens, err);
}

weft_status wf_tokenize_masked(const wf_tokenizer *t, const char *text, const bool *is_plain, size_t n_bytes,
                               unsigned flags, weft_token **tokens, size_t *n_tokens, weft_error *err) {
    return wf_tokenize_within(t, text, is_plain, n_bytes, flags, SIZE_MAX, tokens, n_tokens, err);
}

weft_status wf_tokenize_within(const wf_tokenizer *t, const char *text, const bool *is_plain, size_t n_bytes,
                               unsigned flags, size_t max_tokens, weft_token **tokens, size_t *n_tokens,
                               weft_error *err) {
    *tokens = NULL;
    *n_tokens = 0;
    WF_TRY(check_length(n_bytes, err));
    const wf_string whole = {text, n_bytes};
    wf_special_match *matches;
    size_t n_matches;
    WF_TRY(wf_specials_find(&t->specials, whole, is_plain, flags & WEFT_PARSE_SPECIAL, &matches, &n_matches,
                            err));
    wf_encoding e = {.max_tokens = max_tokens};
    const weft_status status = encode(t, &e, whole, flags & WEFT_ADD_SPECIAL, matches, n_matches, err);
    free(matches);
    free(e.spelling.data);
    free(e.lattice.data);
    free(e.rewritten.room.data);
    free(e.word.room.data);
    wf_normalizer_clear(&e.normalizer);
    wf_merger_clear(&e.merger);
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
