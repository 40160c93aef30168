// The tokens and merges of a tokenizer.json, as GGUF's arrays.
#include "format/hf_tokenizer_parts.h"

#include <stdio.h>
#include <stdlib.h>

enum { PADDING_BYTES = sizeof "[PAD18446744073709551615]" };

typedef struct {
    const json_t *tokenizer, *model;
    size_t n_vocab, n_merges;
    bool is_sentencepiece;
    wf_string *spellings, *merges; // a merge is "LEFT RIGHT"
    int32_t *types;
    float *scores;
    char *padding, *merge_bytes;
} vocab_arrays;

static wf_string string_of(const json_t *value) {
    return (wf_string){json_string_value(value), json_string_length(value)};
}

static weft_status read_model_tokens(vocab_arrays *a, weft_error *err) {
    const char *spelling;
    json_t *value;
    json_object_foreach(json_object_get(a->model, "vocab"), spelling, value) {
        if (!wf_hf_is_id(value, a->n_vocab))
            return wf_fail(err, WEFT_BAD_MODEL,
                           "the id of the token '%s' is outside the model's vocabulary of %zu", spelling,
                           a->n_vocab);
        const size_t id = (size_t)json_integer_value(value);
        if (a->spellings[id].bytes) return wf_fail(err, WEFT_BAD_MODEL, "two tokens have the id %zu", id);
        a->spellings[id] = (wf_string){spelling, strlen(spelling)};
        a->types[id] =
            a->is_sentencepiece && wf_spelled_byte(a->spellings[id]) >= 0 ? WF_TOKEN_BYTE : WF_TOKEN_NORMAL;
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

static weft_status read_added_tokens(vocab_arrays *a, weft_error *err) {
    const json_t *added = json_object_get(a->tokenizer, "added_tokens");
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i), *value = json_object_get(token, "id");
        const wf_string content = string_of(json_object_get(token, "content"));
        if (!content.bytes || !wf_hf_is_id(value, SIZE_MAX))
            return wf_fail(err, WEFT_BAD_MODEL, "added token %zu lacks its 'id' or its 'content'", i);
        // Fine-tuning often adds a padding token without a row for it in the embedding.
        if (!wf_hf_is_id(value, a->n_vocab)) continue;
        const size_t id = (size_t)json_integer_value(value);
        const bool is_control = wf_hf_flag(token, "special", false) || looks_like_markup(content.bytes);
        a->spellings[id] = content;
        a->types[id] = is_control ? WF_TOKEN_CONTROL : WF_TOKEN_USER_DEFINED;
        if (a->is_sentencepiece && wf_hf_text_is(a->model, "unk_token", content.bytes))
            a->types[id] = WF_TOKEN_UNKNOWN;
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

// A merge is "LEFT RIGHT" or ["LEFT", "RIGHT"].
static weft_status read_merge(wf_string parts[2], const json_t *merges, size_t rank, weft_error *err) {
    const json_t *merge = json_array_get(merges, rank);
    const wf_string text = string_of(merge);
    const char *space = text.bytes ? memchr(text.bytes, ' ', text.n_bytes) : NULL;
    if (space) {
        parts[0] = (wf_string){text.bytes, (size_t)(space - text.bytes)};
        parts[1] = (wf_string){space + 1, text.n_bytes - parts[0].n_bytes - 1};
    } else {
        for (size_t i = 0; i < 2; i++) parts[i] = string_of(json_array_get(merge, i));
    }
    if (parts[0].n_bytes > 0 && parts[1].n_bytes > 0 && json_array_size(merge) <= 2) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "merge %zu is not a pair of tokens", rank);
}

// Fills `merges` with the two parts joined: by a space for byte-level BPE, and by nothing for SentencePiece.
static weft_status join_merges(vocab_arrays *a, weft_error *err) {
    const json_t *merges = json_object_get(a->model, "merges");
    wf_string parts[2];
    size_t n_bytes = 1;
    a->n_merges = json_array_size(merges);
    for (size_t rank = 0; rank < a->n_merges; rank++) {
        WF_TRY(read_merge(parts, merges, rank, err));
        n_bytes += parts[0].n_bytes + parts[1].n_bytes + 2;
    }
    a->merges = calloc(a->n_merges + 1, sizeof *a->merges);
    char *text = a->merge_bytes = calloc(n_bytes, 1);
    if (!a->merges || !text) return wf_fail_memory(err, "reading the merges");
    for (size_t rank = 0; rank < a->n_merges; rank++) {
        WF_TRY(read_merge(parts, merges, rank, err));
        size_t n = parts[0].n_bytes;
        memcpy(text, parts[0].bytes, n);
        if (!a->is_sentencepiece) text[n++] = ' ';
        memcpy(text + n, parts[1].bytes, parts[1].n_bytes);
        a->merges[rank] = (wf_string){text, n + parts[1].n_bytes};
        text += a->merges[rank].n_bytes + 1; // past a terminator
    }
    return WEFT_OK;
}

// The earlier the first merge that makes a token, the higher its score. Tokens that none makes come last.
static weft_status set_scores(wf_metadata *m, vocab_arrays *a, weft_error *err) {
    const json_t *vocab = json_object_get(a->model, "vocab");
    a->scores = calloc(a->n_vocab, sizeof *a->scores);
    if (!a->scores) return wf_fail_memory(err, "reading the merges");
    for (size_t id = 0; id < a->n_vocab; id++) a->scores[id] = -1e9f;
    for (size_t rank = a->n_merges; rank-- > 0;) {
        const json_t *id = json_object_get(vocab, a->merges[rank].bytes);
        if (!id)
            return wf_fail(err, WEFT_BAD_MODEL, "merge %zu makes '%s', which is no token", rank,
                           a->merges[rank].bytes);
        a->scores[json_integer_value(id)] = -(float)rank;
    }
    return wf_metadata_set_floats(m, WF_TOKENIZER_KEY("scores"), a->scores, a->n_vocab, err);
}

static weft_status set_arrays(wf_metadata *m, vocab_arrays *a, weft_error *err) {
    a->spellings = calloc(a->n_vocab, sizeof *a->spellings);
    a->types = calloc(a->n_vocab, sizeof *a->types);
    a->padding = calloc(a->n_vocab, PADDING_BYTES);
    if (!a->spellings || !a->types || !a->padding) return wf_fail_memory(err, "reading the vocabulary");
    WF_TRY(read_model_tokens(a, err));
    WF_TRY(read_added_tokens(a, err));
    pad(a);
    WF_TRY(wf_metadata_set_strings(m, WF_TOKENIZER_KEY("tokens"), a->spellings, a->n_vocab, err));
    WF_TRY(wf_metadata_set_ints(m, WF_TOKENIZER_KEY("token_type"), a->types, a->n_vocab, err));
    WF_TRY(join_merges(a, err));
    if (a->is_sentencepiece) return set_scores(m, a, err);
    return wf_metadata_set_strings(m, WF_TOKENIZER_KEY("merges"), a->merges, a->n_merges, err);
}

weft_status wf_hf_set_vocab(wf_metadata *m, const json_t *tokenizer, size_t n_vocab, bool is_sentencepiece,
                            weft_error *err) {
    if (n_vocab == 0 || n_vocab > INT32_MAX)
        return wf_fail(err, WEFT_BAD_MODEL, "a vocabulary cannot have %zu tokens", n_vocab);
    vocab_arrays a = {.tokenizer = tokenizer,
                      .model = json_object_get(tokenizer, "model"),
                      .n_vocab = n_vocab,
                      .is_sentencepiece = is_sentencepiece};
    const weft_status status = set_arrays(m, &a, err);
    free(a.spellings);
    free(a.merges);
    free(a.types);
    free(a.scores);
    free(a.padding);
    free(a.merge_bytes);
    return status;
}
