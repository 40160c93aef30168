#include "text/tokenizer.h"

#include "text/kind.h"
#include "text/specials.h"

#include <strings.h>

// Offsets have 32 bits, and a text's spelling may be three times as long as the text.
enum { MAX_TEXT_BYTES = 1 << 30 };

static const wf_tokenizer_kind *const kinds[] = {&wf_byte_bpe, &wf_sentencepiece};

struct wf_tokenizer {
    const wf_tokenizer_kind *kind;
    void *state;
    wf_vocab vocab;
    wf_specials specials;
    char *texts;         // what each token stands for, one after another
    size_t *text_starts; // and one more, for the end of the last
    bool adds_bos, adds_eos;
    bool specials_take_spaces; // the white space after a special token belongs to it
};

static weft_status choose_kind(wf_tokenizer *t, const wf_metadata *m, weft_error *err) {
    const char *name;
    WF_TRY(wf_metadata_text(m, WF_TOKENIZER_KEY("model"), &name, err));
    for (size_t i = 0; i < WF_COUNT(kinds); i++)
        if (strcmp(kinds[i]->name, name) == 0) t->kind = kinds[i];
    if (!t->kind) return wf_fail(err, WEFT_UNSUPPORTED, "the tokenizer kind '%s' is not supported", name);
    t->state = calloc(1, t->kind->state_bytes);
    return t->state ? WEFT_OK : wf_fail_memory(err, "loading the tokenizer");
}

// `*adds` comes in as the kind's default, which lapses if there is no such token.
static weft_status read_adds(bool *adds, weft_token token, const wf_metadata *m, const char *key,
                             weft_error *err) {
    *adds = *adds && token != WF_NO_TOKEN;
    WF_TRY(wf_read_optional_flag(adds, m, key, err));
    if (!*adds || token != WF_NO_TOKEN) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "'%s' is true, but the model names no such token", key);
}

// GGUF has no key for this habit of Phi-3's, so llama.cpp goes by the model's name.
static bool is_phi3(const wf_metadata *m) {
    const char *name;
    if (wf_metadata_text(m, "general.name", &name, NULL) != WEFT_OK) return false;
    for (; *name; name++)
        if (strncasecmp(name, "phi-3", 5) == 0 || strncasecmp(name, "phi3", 4) == 0) return true;
    return false;
}

static weft_status decode_all(wf_tokenizer *t, weft_error *err) {
    const wf_vocab *v = &t->vocab;
    size_t room = 1;
    for (size_t i = 0; i < v->n_tokens; i++) room += v->spellings[i].n_bytes;
    t->texts = malloc(room);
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
    WF_TRY(t->kind->load(t->state, &t->adds_bos, &t->vocab, m, err));
    WF_TRY(read_adds(&t->adds_bos, t->vocab.roles.bos, m, WF_TOKENIZER_KEY("add_bos_token"), err));
    WF_TRY(read_adds(&t->adds_eos, t->vocab.roles.eos, m, WF_TOKENIZER_KEY("add_eos_token"), err));
    WF_TRY(wf_specials_load(&t->specials, &t->vocab, err));
    t->specials_take_spaces = is_phi3(m);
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
    if (t->state && t->kind->clear) t->kind->clear(t->state);
    free(t->state);
    wf_specials_clear(&t->specials);
    wf_vocab_clear(&t->vocab);
    free(t->texts);
    free(t->text_starts);
    free(t);
}

static weft_status encode_between(const wf_tokenizer *t, wf_encoding *e, wf_string text, size_t start,
                                  size_t end, weft_error *err) {
    return start == end ? WEFT_OK
                        : t->kind->encode(t->state, e, (wf_string){text.bytes + start, end - start}, err);
}

// Where the text that `match` stands for ends, which is no later than `limit`.
static size_t end_of_match(const wf_tokenizer *t, wf_string text, wf_special_match match, size_t limit) {
    static const char spaces[] = " \t\n\v\f\r", *const exempt[] = {"<unk>", "<s>", "<|endoftext|>"};
    size_t end = match.start + t->vocab.spellings[match.token].n_bytes;
    if (!t->specials_take_spaces) return end;
    for (size_t i = 0; i < WF_COUNT(exempt); i++)
        if (wf_string_index_find(&t->vocab.index, exempt[i], strlen(exempt[i])) == match.token) return end;
    while (end < limit && memchr(spaces, text.bytes[end], sizeof spaces - 1)) end++;
    return end;
}

static weft_status encode(const wf_tokenizer *t, wf_encoding *e, wf_string text, bool add_special,
                          const wf_special_match *matches, size_t n_matches, weft_error *err) {
    const wf_roles roles = t->vocab.roles;
    const bool starts_with_bos = n_matches > 0 && matches[0].start == 0 && matches[0].token == roles.bos;
    if (add_special && t->adds_bos && !starts_with_bos) WF_TRY(wf_emit(e, roles.bos, err));
    size_t done = 0;
    for (size_t i = 0; i < n_matches; i++) {
        WF_TRY(encode_between(t, e, text, done, matches[i].start, err));
        WF_TRY(wf_emit(e, matches[i].token, err));
        done = end_of_match(t, text, matches[i], i + 1 < n_matches ? matches[i + 1].start : text.n_bytes);
    }
    WF_TRY(encode_between(t, e, text, done, text.n_bytes, err));
    if (add_special && t->adds_eos) WF_TRY(wf_emit(e, roles.eos, err));
    // An empty result is an array too, so that callers may pass it to memcpy.
    return wf_buffer_reserve(&e->tokens, 1, sizeof(weft_token)) ? WEFT_OK : wf_fail_memory(err, "tokenizing");
}

weft_status wf_tokenize(const wf_tokenizer *t, const char *text, size_t n_bytes, unsigned flags,
                        weft_token **tokens, size_t *n_tokens, weft_error *err) {
    return wf_tokenize_masked(t, text, NULL, n_bytes, flags, tokens, n_tokens, err);
}

weft_status wf_tokenize_masked(const wf_tokenizer *t, const char *text, const bool *is_plain, size_t n_bytes,
                               unsigned flags, weft_token **tokens, size_t *n_tokens, weft_error *err) {
    *tokens = NULL;
    *n_tokens = 0;
    if (n_bytes > MAX_TEXT_BYTES)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "the text has %zu bytes, and the limit is 1 GiB", n_bytes);
    const wf_string whole = {text, n_bytes};
    wf_special_match *matches;
    size_t n_matches;
    WF_TRY(wf_specials_find(&t->specials, whole, is_plain, flags & WEFT_PARSE_SPECIAL, &matches, &n_matches,
                            err));
    wf_encoding e = {0};
    const weft_status status = encode(t, &e, whole, flags & WEFT_ADD_SPECIAL, matches, n_matches, err);
    free(matches);
    free(e.spelling.data);
    free(e.key.data);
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
bool wf_tokenizer_adds_bos(const wf_tokenizer *t) { return t->adds_bos; }

wf_pair_layout wf_tokenizer_pair_layout(const wf_tokenizer *t) {
    const wf_roles roles = t->vocab.roles;
    return (wf_pair_layout){.first = t->adds_bos ? roles.bos : WF_NO_TOKEN,
                            .last = t->adds_eos ? roles.eos : WF_NO_TOKEN,
                            .between = {roles.eos, roles.eos},
                            .n_between = t->adds_eos ? 2 : 0};
}
