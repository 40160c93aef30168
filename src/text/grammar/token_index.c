#include "text/grammar/token_index.h"

#include "base/size.h"
#include "text/utf8.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TOKEN_BYTES = 1 << 16 };

typedef struct {
    uint64_t head; // the first eight bytes, which decide most comparisons
    const char *bytes;
    uint32_t n_bytes, token;
} entry;

const char *wf_matchable_bytes(const wf_tokenizer *t, weft_token token, size_t *n_bytes) {
    const char *bytes = wf_token_text(t, token, n_bytes);
    if (!bytes || wf_token_is_control(t, token) || wf_token_is_end(t, token) || *n_bytes > MAX_TOKEN_BYTES)
        *n_bytes = 0;
    return bytes;
}

// The number of characters, or 0 if the token is not a plain one.
static size_t count_plain(const char *bytes, size_t n_bytes) {
    size_t n_chars = 0;
    for (size_t at = 0; at < n_bytes; n_chars++) {
        const size_t length = wf_plain_length((uint8_t)bytes[at]);
        if (length == 0 || length != wf_utf8_length(bytes + at, n_bytes - at)) return 0;
        at += length;
    }
    return n_chars <= WF_MAX_PLAIN_CHARS ? n_chars : 0;
}

static int compare_entries(const void *first, const void *second) {
    const entry *a = first, *b = second;
    if (a->head != b->head) return a->head < b->head ? -1 : 1;
    const int order = memcmp(a->bytes, b->bytes, wf_min(a->n_bytes, b->n_bytes));
    return order ? order : (int)a->n_bytes - (int)b->n_bytes;
}

// How many nodes entry `i` shares with the one before. Of two equal tokens, each gets a last node of its own.
static size_t count_shared(const entry *entries, size_t i) {
    const size_t limit = i ? wf_min(entries[i - 1].n_bytes, entries[i].n_bytes - 1) : 0;
    size_t n = 0;
    while (n < limit && entries[i - 1].bytes[n] == entries[i].bytes[n]) n++;
    return n;
}

static bool build_trie(wf_token_trie *trie, entry *entries, size_t n_entries, uint32_t no_token) {
    qsort(entries, n_entries, sizeof *entries, compare_entries);
    size_t n_nodes = 0;
    for (size_t i = 0; i < n_entries; i++) n_nodes += entries[i].n_bytes - count_shared(entries, i);
    wf_token_trie_node *nodes = trie->nodes = calloc(n_nodes + 1, sizeof *nodes);
    if (!nodes) return false;
    for (size_t i = 0; i < n_entries; i++) {
        const entry *e = &entries[i];
        for (size_t depth = count_shared(entries, i); depth < e->n_bytes; depth++)
            nodes[trie->n_nodes++] = (wf_token_trie_node){(uint8_t)e->bytes[depth], depth,
                                                          depth + 1 == e->n_bytes ? e->token : no_token, 0};
    }
    for (size_t i = n_nodes; i-- > 0;) {
        size_t end = i + 1;
        while (nodes[end].depth > nodes[i].depth) end = nodes[end].end;
        nodes[i].end = (uint32_t)end;
    }
    return true;
}

// Plain tokens fill `entries` from the front, and the others from the back.
static bool fill(wf_token_index *index, entry *entries, uint32_t n_vocab) {
    const size_t n_words = index->n_mask_words;
    size_t n_plain = 0, n_others = 0;
    for (uint32_t token = 0; token < n_vocab; token++) {
        if (wf_token_is_end(index->tokenizer, (weft_token)token)) wf_mask_add(index->end_mask, token);
        size_t n_bytes;
        const char *bytes = wf_matchable_bytes(index->tokenizer, (weft_token)token, &n_bytes);
        if (n_bytes == 0) continue;
        entry e = {0, bytes, (uint32_t)n_bytes, token};
        for (size_t i = 0; i < 8; i++) e.head = e.head << 8 | (i < n_bytes ? (uint8_t)bytes[i] : 0);
        const size_t n_chars = count_plain(bytes, n_bytes);
        if (n_chars) wf_mask_add(index->plain_masks + n_chars * n_words, token);
        entries[n_chars ? n_plain++ : n_vocab - ++n_others] = e;
        index->max_token_bytes = wf_max(index->max_token_bytes, n_bytes);
    }
    for (size_t i = 0; i < WF_MAX_PLAIN_CHARS * n_words; i++)
        index->plain_masks[i + n_words] |= index->plain_masks[i];
    return build_trie(&index->plain, entries, n_plain, n_vocab) &&
           build_trie(&index->others, entries + n_vocab - n_others, n_others, n_vocab);
}

weft_status wf_token_index_new(wf_token_index **out, const wf_tokenizer *tokenizer, weft_error *err) {
    const size_t n_vocab = wf_tokenizer_size(tokenizer), n_words = n_vocab / 64 + 1;
    wf_token_index *index = malloc(sizeof *index);
    if (index)
        *index = (wf_token_index){.tokenizer = tokenizer,
                                  .n_mask_words = n_words,
                                  .plain_masks = calloc((WF_MAX_PLAIN_CHARS + 1) * n_words, sizeof(uint64_t)),
                                  .end_mask = calloc(n_words, sizeof(uint64_t))};
    entry *entries = calloc(n_vocab + 1, sizeof *entries);
    const bool built =
        index && index->plain_masks && index->end_mask && entries && fill(index, entries, (uint32_t)n_vocab);
    free(entries);
    *out = built ? index : NULL;
    if (built) return WEFT_OK;
    wf_token_index_free(index);
    return wf_fail_memory(err, "indexing the vocabulary");
}

void wf_token_index_free(wf_token_index *index) {
    if (!index) return;
    free(index->plain.nodes);
    free(index->others.nodes);
    free(index->plain_masks);
    free(index->end_mask);
    free(index);
}
