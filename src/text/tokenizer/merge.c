#include "text/tokenizer/merge.h"

#include "text/utf8.h"

// A symbol is stored at the offset where it starts. Its `end` becomes 0 when it joins the one before.
typedef struct {
    uint32_t previous, end;
} symbol;

typedef struct {
    uint32_t rank, start, end;
} pair;

typedef struct {
    wf_string word;
    wf_rank_fn rank;
    const void *context;
    symbol *symbols;
    pair *heap;
    size_t n_pairs;
} merging;

static bool precedes(pair a, pair b) {
    return ((uint64_t)a.rank << 32 | a.start) < ((uint64_t)b.rank << 32 | b.start);
}

static void push(merging *g, pair p) {
    size_t i = g->n_pairs++;
    for (; i > 0 && precedes(p, g->heap[(i - 1) / 2]); i = (i - 1) / 2) g->heap[i] = g->heap[(i - 1) / 2];
    g->heap[i] = p;
}

static pair pop(merging *g) {
    const pair first = g->heap[0], last = g->heap[--g->n_pairs];
    size_t i = 0;
    for (size_t child = 1; child < g->n_pairs; child = 2 * i + 1) {
        child += child + 1 < g->n_pairs && precedes(g->heap[child + 1], g->heap[child]);
        if (!precedes(g->heap[child], last)) break;
        g->heap[i] = g->heap[child];
        i = child;
    }
    g->heap[i] = last;
    return first;
}

// Queues the symbol at `middle` with the one before it, if they can join.
static void offer(merging *g, uint32_t middle) {
    if (middle == 0 || middle == g->word.n_bytes) return;
    const uint32_t start = g->symbols[middle].previous, end = g->symbols[middle].end;
    const uint32_t rank = g->rank(g->context, g->word.bytes + start, middle - start, end - middle);
    if (rank != WF_NO_MERGE) push(g, (pair){rank, start, end});
}

// Leaves the result in the merger's symbols.
static weft_status merge_window(wf_merger *m, wf_string word, wf_rank_fn rank, const void *context,
                                weft_error *err) {
    // One more symbol stands past the end. A join takes one pair and adds two, so there are under 2n.
    merging g = {word,
                 rank,
                 context,
                 wf_buffer_reserve(&m->symbols, word.n_bytes + 1, sizeof(symbol)),
                 wf_buffer_reserve(&m->pairs, word.n_bytes, 2 * sizeof(pair)),
                 0};
    if (!g.symbols || !g.heap) return wf_fail_memory(err, "tokenizing");
    for (uint32_t previous = 0, start = 0; start < word.n_bytes;) {
        const size_t length = wf_max(1, wf_utf8_length(word.bytes + start, word.n_bytes - start));
        g.symbols[start] = (symbol){previous, start + (uint32_t)length};
        offer(&g, start);
        previous = start;
        start += (uint32_t)length;
    }
    g.symbols[word.n_bytes] = (symbol){0, 0};
    while (g.n_pairs > 0) {
        const pair p = pop(&g);
        const uint32_t middle = g.symbols[p.start].end;
        if (middle == 0 || g.symbols[middle].end != p.end) continue; // one side has joined another since
        g.symbols[p.start].end = p.end;
        g.symbols[middle].end = 0;
        g.symbols[p.end].previous = p.start;
        offer(&g, p.start);
        offer(&g, p.end);
    }
    return WEFT_OK;
}

// From `start`, about `n_bytes` that end between characters.
static wf_string window_of(wf_string word, size_t start, size_t n_bytes) {
    size_t end = wf_min(start + n_bytes, word.n_bytes);
    for (int i = 0; i < 3 && end < word.n_bytes && ((uint8_t)word.bytes[end] & 0xC0) == 0x80; i++) end++;
    return (wf_string){word.bytes + start, end - start};
}

// Adds the window's pieces, as far as they start before `limit` in it.
static bool keep_pieces(wf_merger *m, size_t start, size_t limit) {
    const symbol *symbols = m->symbols.data;
    uint32_t *ends = wf_buffer_reserve(&m->ends, m->n_pieces + limit, sizeof *ends);
    for (size_t at = 0; ends && at < limit; at = symbols[at].end)
        ends[m->n_pieces++] = (uint32_t)start + symbols[at].end;
    return ends != NULL;
}

// Pieces are the right ones if each two neighbours, merged on their own, stay those two: the first join
// across a boundary would also happen there. So two results that share a piece can be spliced at it. Each
// window starts at an earlier result's piece, and if it does not begin with the same one, a wider window
// starts further back.
weft_status wf_merge(wf_merger *m, wf_string word, wf_rank_fn rank, const void *context, weft_error *err) {
    enum { WINDOW_BYTES = 4096, MARGIN_SHARE = 4 };
    wf_string merged = {word.bytes, 0};
    m->n_pieces = 0;
    for (size_t n_bytes = WINDOW_BYTES, done = 0; done < word.n_bytes;) {
        const wf_string last =
            m->n_pieces > 0 ? wf_merged_piece(m, word, m->n_pieces - 1) : (wf_string){word.bytes, 0};
        const size_t start = (size_t)(last.bytes - word.bytes);
        const wf_string window = window_of(word, start, done - start + n_bytes);
        // A run of one character repeats its windows.
        if (window.n_bytes != merged.n_bytes || memcmp(window.bytes, merged.bytes, window.n_bytes) != 0)
            WF_TRY(merge_window(m, window, rank, context, err));
        merged = window;
        if (start > 0 && ((const symbol *)m->symbols.data)[0].end != last.n_bytes) {
            while (m->n_pieces > 1 &&
                   wf_merged_piece(m, word, m->n_pieces - 1).bytes + n_bytes > word.bytes + done)
                m->n_pieces--;
            n_bytes *= 2;
            continue;
        }
        // The last pieces are left, since they may well join what follows.
        const size_t margin = start + window.n_bytes < word.n_bytes ? n_bytes / MARGIN_SHARE : 0;
        m->n_pieces -= m->n_pieces > 0;
        if (!keep_pieces(m, start, window.n_bytes - margin)) return wf_fail_memory(err, "tokenizing");
        done = ((const uint32_t *)m->ends.data)[m->n_pieces - 1];
    }
    return WEFT_OK;
}

typedef struct {
    const wf_string_index *merges;
    char *key;
} list_ranker;

static uint32_t rank_by_list(const void *context, const char *left, size_t n_left, size_t n_right) {
    const list_ranker *r = context;
    memcpy(r->key, left, n_left);
    r->key[n_left] = ' ';
    memcpy(r->key + n_left + 1, left + n_left, n_right);
    const int32_t rank = wf_string_index_find(r->merges, r->key, n_left + 1 + n_right);
    return rank < 0 ? WF_NO_MERGE : (uint32_t)rank;
}

weft_status wf_merge_by_list(wf_merger *m, wf_string word, const wf_string_index *merges, weft_error *err) {
    const list_ranker ranker = {merges, wf_buffer_reserve(&m->key, word.n_bytes + 1, 1)};
    return ranker.key ? wf_merge(m, word, rank_by_list, &ranker, err) : wf_fail_memory(err, "tokenizing");
}

void wf_merger_clear(wf_merger *m) {
    free(m->symbols.data);
    free(m->pairs.data);
    free(m->key.data);
    free(m->ends.data);
}

weft_status wf_merges_read(wf_string_index *merges, const wf_metadata *m, const char *key, weft_error *err) {
    const wf_string *list;
    size_t n_merges;
    WF_TRY(wf_metadata_strings(m, key, &list, &n_merges, err));
    for (size_t i = 0; i < n_merges; i++)
        if (list[i].n_bytes < 3 || !memchr(list[i].bytes + 1, ' ', list[i].n_bytes - 2))
            return wf_fail(err, WEFT_BAD_MODEL, "merge %zu is not two spellings with a space between", i);
    return wf_string_index_build(merges, list, n_merges, err);
}
