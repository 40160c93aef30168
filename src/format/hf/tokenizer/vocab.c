// The tokens of a tokenizer.json, as GGUF's arrays.
#include "format/hf/tokenizer/parts.h"

#include "format/bounds.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { PADDING_BYTES = sizeof "[PAD18446744073709551615]" };

typedef struct {
    const json_t *added, *model;
    size_t n_vocab;
    wf_hf_kind kind;
    wf_string *spellings, *contents;
    bool *is_own; // the tokenizer's model has it, whether or not it is added too
    int32_t *types, *ids;
    float *scores;
    char *padding, *marked;
} vocab_arrays;

static weft_status place(vocab_arrays *a, wf_string spelling, json_int_t id, weft_error *err) {
    if (id < 0 || (uint64_t)id >= a->n_vocab)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "the id of the token '%s' is outside the model's vocabulary of %zu", spelling.bytes,
                       a->n_vocab);
    if (a->spellings[id].bytes) return wf_fail(err, WEFT_BAD_MODEL, "two tokens have the id %zu", (size_t)id);
    const bool is_byte = wf_hf_flag(a->model, "byte_fallback", false) && wf_byte_of_token(spelling) >= 0;
    a->spellings[id] = spelling;
    a->is_own[id] = true;
    a->types[id] = is_byte && a->kind != WF_HF_BPE ? WF_TOKEN_BYTE : WF_TOKEN_NORMAL;
    return WEFT_OK;
}

static weft_status read_tokens_by_spelling(vocab_arrays *a, weft_error *err) {
    const char *spelling;
    json_t *id;
    json_object_foreach(json_object_get(a->model, "vocab"), spelling, id) {
        WF_TRY(place(a, (wf_string){spelling, strlen(spelling)},
                     json_is_integer(id) ? json_integer_value(id) : -1, err));
    }
    return WEFT_OK;
}

static weft_status read_scored_tokens(vocab_arrays *a, weft_error *err) {
    const json_t *vocab = json_object_get(a->model, "vocab");
    for (size_t id = 0; id < json_array_size(vocab); id++) {
        const json_t *entry = json_array_get(vocab, id), *score = json_array_get(entry, 1);
        const wf_string spelling = wf_hf_string(json_array_get(entry, 0));
        if (!spelling.bytes || !json_is_number(score) || fabs(json_number_value(score)) > FLT_MAX)
            return wf_fail(err, WEFT_BAD_MODEL, "token %zu is not a spelling and a score", id);
        WF_TRY(place(a, spelling, (json_int_t)id, err));
        a->scores[id] = (float)json_number_value(score);
    }
    return WEFT_OK;
}

static bool is_between(const char *text, const char *opening, const char *closing) {
    const size_t n = strlen(text), n_opening = strlen(opening), n_closing = strlen(closing);
    return n >= n_opening + n_closing && strncmp(text, opening, n_opening) == 0 &&
           strcmp(text + n - n_closing, closing) == 0;
}

// Some models do not flag their markup as special. llama.cpp's converter goes by its looks, and so do we.
static bool looks_like_markup(const char *text) {
    return is_between(text, "<|", "|>") || is_between(text, "<\uFF5C", "\uFF5C>") ||
           is_between(text, "<unused", ">") || strcmp(text, "<pad>") == 0 || strcmp(text, "<mask>") == 0;
}

static wf_token_type type_of_added(const vocab_arrays *a, const json_t *token, size_t id) {
    const char *content = wf_hf_text(token, "content");
    const bool marks_spaces = a->kind != WF_HF_BPE && a->kind != WF_HF_WORDPIECE;
    if (marks_spaces && wf_hf_text_is(a->model, "unk_token", content)) return WF_TOKEN_UNKNOWN;
    if (wf_hf_flag(token, "special", false) || looks_like_markup(content)) return WF_TOKEN_CONTROL;
    // Gemma adds its runs of space marks a second time, but they still stand for spaces. WordPiece's own
    // tokens keep their place in a word.
    const bool is_ordinary = a->kind == WF_HF_WORDPIECE || (marks_spaces && strstr(content, WF_SPACE_MARK));
    return is_ordinary && a->is_own[id] ? WF_TOKEN_NORMAL : WF_TOKEN_USER_DEFINED;
}

static weft_status read_added_tokens(vocab_arrays *a, weft_error *err) {
    for (size_t i = 0; i < json_array_size(a->added); i++) {
        const json_t *token = json_array_get(a->added, i), *value = json_object_get(token, "id");
        const wf_string content = wf_hf_string(json_object_get(token, "content"));
        if (!content.bytes || !wf_hf_is_id(value, SIZE_MAX))
            return wf_fail(err, WEFT_BAD_MODEL, "added token %zu lacks its 'id' or its 'content'", i);
        // Fine-tuning often adds a padding token without a row for it in the embedding.
        if (!wf_hf_is_id(value, a->n_vocab)) continue;
        const size_t id = (size_t)json_integer_value(value);
        a->is_own[id] &= a->spellings[id].bytes && strcmp(a->spellings[id].bytes, content.bytes) == 0;
        a->types[id] = type_of_added(a, token, id);
        a->spellings[id] = content;
    }
    return WEFT_OK;
}

static void pad(vocab_arrays *a) {
    for (size_t id = 0; id < a->n_vocab; id++) {
        if (a->spellings[id].bytes) continue;
        char *text = a->padding + id * PADDING_BYTES;
        a->spellings[id] = (wf_string){text, (size_t)snprintf(text, PADDING_BYTES, "[PAD%zu]", id)};
        a->types[id] = WF_TOKEN_UNUSED;
    }
}

// GGUF marks WordPiece's tokens that start a word, in place of those that continue one.
static weft_status mark_word_starts(vocab_arrays *a, weft_error *err) {
    size_t n_bytes = 1;
    for (size_t id = 0; id < a->n_vocab; id++) n_bytes += WF_SPACE_MARK_BYTES + a->spellings[id].n_bytes;
    char *text = a->marked = malloc(n_bytes);
    if (!text) return wf_fail_memory(err, "reading the vocabulary");
    for (size_t id = 0; id < a->n_vocab; id++) {
        wf_string *s = &a->spellings[id];
        if (a->types[id] != WF_TOKEN_NORMAL) continue;
        if (s->n_bytes > 2 && memcmp(s->bytes, "##", 2) == 0) {
            *s = (wf_string){s->bytes + 2, s->n_bytes - 2};
            continue;
        }
        memcpy(stpcpy(text, WF_SPACE_MARK), s->bytes, s->n_bytes);
        *s = (wf_string){text, WF_SPACE_MARK_BYTES + s->n_bytes};
        text += s->n_bytes;
    }
    return WEFT_OK;
}

typedef enum { LSTRIP, RSTRIP, SINGLE_WORD, NORMALIZED, ONLY_ADDED, ALSO_ADDED, N_TRAITS } trait;

static bool has_trait(const vocab_arrays *a, const json_t *token, size_t id, trait t) {
    switch (t) {
    case LSTRIP: return wf_hf_flag(token, "lstrip", false);
    case RSTRIP: return wf_hf_flag(token, "rstrip", false);
    case SINGLE_WORD: return wf_hf_flag(token, "single_word", false);
    case NORMALIZED: return wf_hf_flag(token, "normalized", false);
    case ONLY_ADDED: return a->types[id] == WF_TOKEN_USER_DEFINED && !a->is_own[id];
    default: return a->types[id] == WF_TOKEN_NORMAL;
    }
}

// Lists the added tokens that have the trait, if there are any.
static weft_status set_trait(wf_metadata *m, const vocab_arrays *a, trait t, weft_error *err) {
    static const char *const KEYS[N_TRAITS] = {WF_LSTRIP_TOKENS_KEY,      WF_RSTRIP_TOKENS_KEY,
                                               WF_SINGLE_WORD_TOKENS_KEY, WF_NORMALIZED_TOKENS_KEY,
                                               WF_ONLY_ADDED_TOKENS_KEY,  WF_ALSO_ADDED_TOKENS_KEY};
    size_t n = 0;
    for (size_t i = 0; i < json_array_size(a->added); i++) {
        const json_t *token = json_array_get(a->added, i), *id = json_object_get(token, "id");
        if (!wf_hf_is_id(id, a->n_vocab) || !has_trait(a, token, (size_t)json_integer_value(id), t)) continue;
        a->contents[n] = wf_hf_string(json_object_get(token, "content"));
        a->ids[n++] = (int32_t)json_integer_value(id);
    }
    if (n == 0) return WEFT_OK;
    if (t == ALSO_ADDED) WF_TRY(wf_metadata_set_strings(m, WF_ALSO_ADDED_SPELLINGS_KEY, a->contents, n, err));
    return wf_metadata_set_ints(m, KEYS[t], a->ids, n, err);
}

static weft_status read_arrays(vocab_arrays *a, weft_error *err) {
    a->spellings = calloc(a->n_vocab, sizeof *a->spellings);
    a->types = calloc(a->n_vocab, sizeof *a->types);
    a->scores = calloc(a->n_vocab, sizeof *a->scores);
    a->padding = calloc(a->n_vocab, PADDING_BYTES);
    a->ids = calloc(json_array_size(a->added) + 1, sizeof *a->ids);
    a->contents = calloc(json_array_size(a->added) + 1, sizeof *a->contents);
    a->is_own = calloc(a->n_vocab, sizeof *a->is_own);
    if (!a->contents || !a->is_own || !a->spellings || !a->types || !a->scores || !a->padding || !a->ids)
        return wf_fail_memory(err, "reading the vocabulary");
    WF_TRY(a->kind == WF_HF_UNIGRAM ? read_scored_tokens(a, err) : read_tokens_by_spelling(a, err));
    WF_TRY(read_added_tokens(a, err));
    const json_t *unknown = json_object_get(a->model, "unk_id");
    if (wf_hf_is_id(unknown, a->n_vocab)) a->types[json_integer_value(unknown)] = WF_TOKEN_UNKNOWN;
    pad(a);
    return a->kind == WF_HF_WORDPIECE ? mark_word_starts(a, err) : WEFT_OK;
}

static weft_status set_arrays(wf_metadata *m, const vocab_arrays *a, weft_error *err) {
    WF_TRY(wf_metadata_set_strings(m, WF_TOKENIZER_KEY("tokens"), a->spellings, a->n_vocab, err));
    WF_TRY(wf_metadata_set_ints(m, WF_TOKENIZER_KEY("token_type"), a->types, a->n_vocab, err));
    if (a->kind == WF_HF_UNIGRAM)
        WF_TRY(wf_metadata_set_floats(m, WF_TOKENIZER_KEY("scores"), a->scores, a->n_vocab, err));
    for (trait t = 0; t < N_TRAITS; t++) WF_TRY(set_trait(m, a, t, err));
    return wf_metadata_set_bool(m, WF_LEFTMOST_KEY, true, err);
}

weft_status wf_hf_set_vocab(wf_metadata *m, const json_t *tokenizer, size_t n_vocab, wf_hf_kind kind,
                            weft_error *err) {
    if (n_vocab == 0 || n_vocab > WF_MAX_ARRAY_VALUES)
        return wf_fail(err, WEFT_BAD_MODEL, "the vocabulary has %zu tokens, expected 1 to %d", n_vocab,
                       WF_MAX_ARRAY_VALUES);
    vocab_arrays a = {.added = json_object_get(tokenizer, "added_tokens"),
                      .model = json_object_get(tokenizer, "model"),
                      .n_vocab = n_vocab,
                      .kind = kind};
    weft_status status = read_arrays(&a, err);
    if (status == WEFT_OK) status = set_arrays(m, &a, err);
    free(a.spellings);
    free(a.contents);
    free(a.is_own);
    free(a.types);
    free(a.ids);
    free(a.scores);
    free(a.padding);
    free(a.marked);
    return status;
}
