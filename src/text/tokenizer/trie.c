#include "text/tokenizer/trie.h"

enum { N_BYTES = 256, MAX_CELLS = 1 << 28 };

typedef struct {
    wf_string text;
    int32_t position;
} key;

// A node without children yet, and the keys that share its `depth` bytes.
typedef struct {
    uint32_t node, first, end;
    size_t depth;
} branch;

typedef struct {
    key *keys;
    wf_buffer cells, branches;
    size_t n_cells, n_branches;
    uint32_t first_free, top; // cells from `top` on are all free
} builder;

static int in_byte_order(const void *a, const void *b) {
    const key *x = a, *y = b;
    const int order = memcmp(x->text.bytes, y->text.bytes, wf_min(x->text.n_bytes, y->text.n_bytes));
    if (order != 0) return order;
    if (x->text.n_bytes != y->text.n_bytes) return x->text.n_bytes < y->text.n_bytes ? -1 : 1;
    return x->position - y->position;
}

// Keeps free cells past the top: enough for a node's children, and for any step from that node.
static bool reserve(builder *b) {
    const size_t n_cells = (size_t)b->top + 2 * (size_t)N_BYTES;
    wf_trie_cell *cells = n_cells <= MAX_CELLS ? wf_buffer_reserve(&b->cells, n_cells, sizeof *cells) : NULL;
    while (cells && b->n_cells < n_cells) cells[b->n_cells++] = (wf_trie_cell){.position = -1};
    return cells && wf_buffer_reserve(&b->branches, b->n_branches + N_BYTES, sizeof(branch));
}

// An only child fills the first gap. Siblings are tried near the top alone, which bounds the search.
static uint32_t find_base(builder *b, const uint8_t *bytes, size_t n_children) {
    const wf_trie_cell *cells = b->cells.data;
    while (cells[b->first_free].parent != 0) b->first_free++;
    const size_t first = n_children == 1 ? b->first_free : wf_max(b->first_free, b->top - N_BYTES);
    for (uint32_t base = (uint32_t)first - bytes[0];; base++) {
        size_t i = 0;
        while (i < n_children && cells[base + bytes[i]].parent == 0) i++;
        if (i == n_children) return base;
    }
}

static void add_children(builder *b, branch parent) {
    wf_trie_cell *cells = b->cells.data;
    branch *children = (branch *)b->branches.data + b->n_branches;
    uint8_t bytes[N_BYTES];
    size_t n = 0;
    for (uint32_t i = parent.first; i < parent.end; i++) {
        const key *k = &b->keys[i];
        if (k->text.n_bytes == parent.depth) {
            if (i == parent.first) cells[parent.node].position = k->position;
            continue;
        }
        const uint8_t byte = (uint8_t)k->text.bytes[parent.depth];
        if (n == 0 || byte != bytes[n - 1]) {
            children[n] = (branch){.first = i, .depth = parent.depth + 1};
            bytes[n++] = byte;
        }
        children[n - 1].end = i + 1;
    }
    if (n == 0) return;
    const uint32_t base = cells[parent.node].base = find_base(b, bytes, n);
    for (size_t i = 0; i < n; i++) {
        children[i].node = base + bytes[i];
        cells[children[i].node].parent = parent.node;
    }
    b->top = (uint32_t)wf_max(b->top, children[n - 1].node + 1);
    b->n_branches += n;
}

static bool build(builder *b, const wf_string *strings, size_t n_strings) {
    b->keys = calloc(n_strings + 1, sizeof *b->keys);
    if (!b->keys || !reserve(b)) return false;
    uint32_t n_keys = 0;
    for (size_t i = 0; i < n_strings; i++)
        if (strings[i].n_bytes > 0) b->keys[n_keys++] = (key){strings[i], (int32_t)i};
    qsort(b->keys, n_keys, sizeof *b->keys, in_byte_order);
    add_children(b, (branch){WF_TRIE_ROOT, 0, n_keys, 0});
    while (b->n_branches > 0) {
        if (!reserve(b)) return false;
        add_children(b, ((const branch *)b->branches.data)[--b->n_branches]);
    }
    return true;
}

weft_status wf_trie_build(wf_trie *trie, const wf_string *strings, size_t n_strings, weft_error *err) {
    // The first cells hold no children, so that no base is negative.
    builder b = {.first_free = N_BYTES, .top = N_BYTES};
    const bool is_built = build(&b, strings, n_strings);
    trie->cells = b.cells.data;
    free(b.keys);
    free(b.branches.data);
    return is_built ? WEFT_OK : wf_fail_memory(err, "indexing the vocabulary");
}

void wf_trie_clear(wf_trie *trie) { free(trie->cells); }
