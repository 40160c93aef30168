// The merges of a tokenizer.json, as GGUF's strings "LEFT RIGHT" and as SentencePiece's scores.
#include "format/hf/tokenizer/parts.h"

#include <stdlib.h>

typedef struct {
    const json_t *list, *vocab;
    size_t n_merges;
    wf_string *merges;
    char *bytes;
    float *scores;
} merge_arrays;

// A merge is "LEFT RIGHT" or ["LEFT", "RIGHT"].
static weft_status read_merge(wf_string parts[2], const json_t *list, size_t rank, weft_error *err) {
    const json_t *merge = json_array_get(list, rank);
    const wf_string text = wf_hf_string(merge);
    const char *space = text.bytes ? memchr(text.bytes, ' ', text.n_bytes) : NULL;
    if (space) {
        parts[0] = (wf_string){text.bytes, (size_t)(space - text.bytes)};
        parts[1] = (wf_string){space + 1, text.n_bytes - parts[0].n_bytes - 1};
    } else {
        for (size_t i = 0; i < 2; i++) parts[i] = wf_hf_string(json_array_get(merge, i));
    }
    if (parts[0].n_bytes > 0 && parts[1].n_bytes > 0 && json_array_size(merge) <= 2) return WEFT_OK;
    return wf_fail(err, WEFT_BAD_MODEL, "merge %zu is not a pair of tokens", rank);
}

static weft_status allocate(merge_arrays *a, weft_error *err) {
    wf_string parts[2];
    size_t n_bytes = 1;
    for (size_t rank = 0; rank < a->n_merges; rank++) {
        WF_TRY(read_merge(parts, a->list, rank, err));
        n_bytes += parts[0].n_bytes + parts[1].n_bytes + 2;
    }
    a->merges = calloc(a->n_merges + 1, sizeof *a->merges);
    a->bytes = malloc(n_bytes);
    return a->merges && a->bytes ? WEFT_OK : wf_fail_memory(err, "reading the merges");
}

// Fills `merges` with the two parts of each, and the separator between.
static weft_status join(merge_arrays *a, const char *separator, weft_error *err) {
    char *text = a->bytes;
    for (size_t rank = 0; rank < a->n_merges; rank++) {
        wf_string parts[2];
        WF_TRY(read_merge(parts, a->list, rank, err));
        memcpy(text, parts[0].bytes, parts[0].n_bytes);
        char *right = stpcpy(text + parts[0].n_bytes, separator);
        memcpy(right, parts[1].bytes, parts[1].n_bytes);
        right[parts[1].n_bytes] = '\0';
        a->merges[rank] = (wf_string){text, (size_t)(right - text) + parts[1].n_bytes};
        text += a->merges[rank].n_bytes + 1;
    }
    return WEFT_OK;
}

// The earlier the first merge that makes a token, the higher its score. Tokens that none makes come last.
static weft_status set_scores(wf_metadata *m, merge_arrays *a, size_t n_vocab, weft_error *err) {
    a->scores = calloc(n_vocab, sizeof *a->scores);
    if (!a->scores) return wf_fail_memory(err, "reading the merges");
    for (size_t id = 0; id < n_vocab; id++) a->scores[id] = -1e9f;
    WF_TRY(join(a, "", err));
    for (size_t rank = a->n_merges; rank-- > 0;) {
        const json_t *id = json_object_get(a->vocab, a->merges[rank].bytes);
        if (!wf_hf_is_id(id, n_vocab))
            return wf_fail(err, WEFT_BAD_MODEL, "merge %zu makes '%s', which is no token", rank,
                           a->merges[rank].bytes);
        a->scores[json_integer_value(id)] = -(float)rank;
    }
    return wf_metadata_set_floats(m, WF_TOKENIZER_KEY("scores"), a->scores, n_vocab, err);
}

static weft_status set_arrays(wf_metadata *m, merge_arrays *a, size_t n_vocab, wf_hf_kind kind,
                              weft_error *err) {
    WF_TRY(allocate(a, err));
    if (kind == WF_HF_SENTENCEPIECE) WF_TRY(set_scores(m, a, n_vocab, err));
    WF_TRY(join(a, " ", err));
    const char *key = kind == WF_HF_SENTENCEPIECE ? WF_EXACT_MERGES_KEY : WF_TOKENIZER_KEY("merges");
    return wf_metadata_set_strings(m, key, a->merges, a->n_merges, err);
}

weft_status wf_hf_set_merges(wf_metadata *m, const json_t *model, size_t n_vocab, wf_hf_kind kind,
                             weft_error *err) {
    merge_arrays a = {.list = json_object_get(model, "merges"), .vocab = json_object_get(model, "vocab")};
    a.n_merges = json_array_size(a.list);
    const weft_status status = set_arrays(m, &a, n_vocab, kind, err);
    free(a.merges);
    free(a.bytes);
    free(a.scores);
    return status;
}
