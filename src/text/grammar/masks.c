#include "text/grammar/masks.h"

enum { UNKNOWN_ROW, DEAD_ROW };

typedef struct wf_mask_row {
    wf_state state;
    uint64_t *mask;
} row_data;

static uint32_t row_of(wf_masks *m, wf_state state) {
    uint32_t *row = wf_table_value(&m->states.sets, state);
    if (*row == UNKNOWN_ROW) {
        *row = (uint32_t)m->rows.n;
        WF_PUSH(m->states.arena, &m->rows, (row_data){.state = state});
        WF_RESERVE(m->states.arena, &m->moves, 256 * m->rows.n);
    }
    return *row;
}

void wf_masks_init(wf_masks *m, const wf_graph *graph, const wf_token_index *index, wf_arena *arena) {
    *m = (wf_masks){.index = index,
                    .shapes = {.arena = arena},
                    .path = wf_arena_new(arena, index->max_token_bytes + 1, sizeof *m->path)};
    wf_states_init(&m->states, graph, arena);
    WF_PUSH(arena, &m->rows, (row_data){0});
    row_of(m, WF_DEAD);
}

static uint32_t find_move(wf_masks *m, uint32_t row, uint8_t byte) {
    uint8_t alike[2] = {0, 255};
    wf_state_add_byte(&m->states, m->rows.at[row].state, byte, alike);
    const uint32_t next = row_of(m, wf_state_close(&m->states));
    for (size_t b = alike[0]; b <= alike[1]; b++) m->moves.at[256 * (size_t)row + b] = next;
    return next;
}

static inline uint32_t move(wf_masks *m, uint32_t row, unsigned byte) {
    const uint32_t next = m->moves.at[256 * (size_t)row + byte];
    return next != UNKNOWN_ROW ? next : find_move(m, row, (uint8_t)byte);
}

wf_state wf_state_after_byte(wf_masks *m, wf_state state, uint8_t byte) {
    const uint32_t row = move(m, row_of(m, state), byte);
    return m->rows.at[row].state;
}

static void search(wf_masks *m, const wf_token_trie *trie, uint32_t row, uint64_t *mask) {
    uint32_t *path = m->path;
    path[0] = row;
    for (size_t i = 0, n = trie->n_nodes; i < n;) {
        const wf_token_trie_node node = trie->nodes[i++];
        const uint32_t next = path[node.depth + 1] = move(m, path[node.depth], node.byte);
        if (next == DEAD_ROW)
            i = node.end;
        else
            wf_mask_add(mask, node.token);
    }
}

// The rows that some number of plain characters can lead to.
typedef struct {
    uint32_t rows[64];
    size_t n_rows;
    bool has_dead;   // some character led nowhere
    bool is_partial; // so it was earlier, where others led on
    bool is_crowded;
} frontier;

// Then to go on would cost more than a search.
static bool is_irregular(const frontier *f) {
    return f->is_crowded || ((f->has_dead || f->is_partial) && f->n_rows > 1);
}

static uint32_t place_in(frontier *f, uint32_t row) {
    uint32_t i = 0;
    while (i < f->n_rows && f->rows[i] != row) i++;
    if (i == WF_COUNT(f->rows))
        f->is_crowded = true;
    else if (i == f->n_rows)
        f->rows[f->n_rows++] = row;
    return i;
}

// `byte` has led to `row`. Goes through the `n_left` bytes that the character still has.
static void finish_char(wf_masks *m, frontier *f, uint32_t byte, uint32_t row, unsigned n_left) {
    const uint32_t outcome = row == DEAD_ROW ? 0 : n_left > 0 ? 1 : 2 + place_in(f, row);
    WF_PUSH(m->states.arena, &m->shape, outcome << 16 | n_left << 8 | byte);
    f->has_dead |= row == DEAD_ROW;
    if (outcome != 1) return;
    const uint32_t first = byte == 0xE0   ? 0xA0
                           : byte == 0xF0 ? 0x90
                                          : 0x80,
                   last = byte == 0xED   ? 0x9F
                          : byte == 0xF4 ? 0x8F
                                         : 0xBF;
    for (uint32_t b = first, previous = UNKNOWN_ROW; b <= last && !is_irregular(f); b++) {
        const uint32_t next = move(m, row, b);
        if (next != previous) finish_char(m, f, b, next, n_left - 1);
        previous = next;
    }
}

static void add_plain_char(wf_masks *m, frontier *f, uint32_t row) {
    for (uint32_t lead = 0, previous = UNKNOWN_ROW; lead < 256 && !is_irregular(f); lead++) {
        const unsigned length = wf_plain_length(lead);
        if (length == 0) continue;
        const uint32_t next = move(m, row, lead);
        // Neighbours that lead to one row need one look, unless they differ in the bytes that may follow.
        if (next != previous) finish_char(m, f, lead, next, length - 1);
        previous = lead == 0x7F || lead == 0xDF || lead == 0xE0 || lead >= 0xEC ? UNKNOWN_ROW : next;
    }
}

// A mask of the plain tokens that a row allows, or NULL if only a search of its own can tell. Within a
// bounded string every character makes a new row, but what lies ahead of it keeps its shape.
static const uint64_t *shared_plain_mask(wf_masks *m, uint32_t row) {
    const wf_token_index *index = m->index;
    frontier now = {.rows = {row}, .n_rows = 1};
    size_t n_chars = 0;
    m->shape.n = 0;
    for (; n_chars < WF_MAX_PLAIN_CHARS; n_chars++) {
        frontier next = {.is_partial = now.is_partial || now.has_dead};
        for (size_t i = 0; i < now.n_rows; i++) add_plain_char(m, &next, now.rows[i]);
        if (is_irregular(&next)) return NULL;
        if (next.n_rows == 0) break;
        now = next;
    }
    if (!now.is_partial && !now.has_dead) return index->plain_masks + n_chars * index->n_mask_words;
    const uint32_t id = wf_table_add(&m->shapes, m->shape.at, m->shape.n);
    if (id == m->shape_masks.n) {
        uint64_t *mask = wf_arena_new(m->states.arena, index->n_mask_words, sizeof *mask);
        search(m, &index->plain, row, mask);
        WF_PUSH(m->states.arena, &m->shape_masks, (row_data){.mask = mask});
    }
    return m->shape_masks.at[id].mask;
}

static void set_tokens(wf_masks *m, uint64_t *mask, const wf_ranges *set, bool allowed) {
    for (size_t i = 0; i < set->n; i += 2)
        for (size_t first = set->at[i], last = set->at[i + 1]; first <= last; first = (first | 63) + 1) {
            const uint64_t bits =
                UINT64_MAX << first % 64 & UINT64_MAX >> (63 - wf_min(last, first | 63) % 64);
            mask[first / 64] = allowed ? mask[first / 64] | bits : mask[first / 64] & ~bits;
        }
    wf_spend(m->states.arena->job, (set->n + m->index->n_mask_words) / 8);
}

static void add_whole_tokens(wf_masks *m, wf_state state, uint64_t *mask) {
    const wf_graph *graph = m->states.graph;
    size_t n;
    const wf_place *places = wf_state_places(&m->states, state, &n);
    for (const wf_place *p = places; p < places + n; p++) {
        const wf_node_data *node = &graph->nodes.at[p->node];
        if (node->kind == WF_TOKENS) set_tokens(m, mask, &graph->token_sets.at[node->min], true);
        for (size_t i = 0; node->kind == WF_ACCEPT && i < m->index->n_mask_words; i++)
            mask[i] |= m->index->end_mask[i];
    }
}

const uint64_t *wf_mask_of(wf_masks *m, wf_state state) {
    const uint32_t row = row_of(m, state);
    if (m->rows.at[row].mask) return m->rows.at[row].mask;
    const wf_token_index *index = m->index;
    const size_t n_words = index->n_mask_words;
    uint64_t *mask = wf_arena_new(m->states.arena, n_words, sizeof *mask);
    const uint64_t *plain = shared_plain_mask(m, row);
    if (plain)
        memcpy(mask, plain, n_words * sizeof *mask);
    else
        search(m, &index->plain, row, mask);
    search(m, &index->others, row, mask);
    mask[n_words - 1] &= ~(UINT64_C(1) << wf_tokenizer_size(index->tokenizer) % 64);
    set_tokens(m, mask, &m->states.graph->named_tokens, false);
    add_whole_tokens(m, state, mask);
    for (size_t i = 0; i < n_words; i++)
        if (mask[i]) return m->rows.at[row].mask = mask;
    return NULL;
}

wf_state wf_state_after(wf_masks *m, wf_state state, weft_token token) {
    wf_states *s = &m->states;
    size_t n_bytes;
    const char *bytes = wf_matchable_bytes(m->index->tokenizer, token, &n_bytes);
    if (!bytes) return WF_DEAD;
    if (wf_ranges_have(&s->graph->named_tokens, (uint32_t)token)) n_bytes = 0;
    wf_state within = state;
    for (size_t i = 0; i < n_bytes; i++) {
        wf_state_add_byte(s, within, (uint8_t)bytes[i], (uint8_t[]){0, 255});
        if (i + 1 < n_bytes) within = wf_state_close(s);
    }
    wf_state_add_token(s, state, token, wf_token_is_end(m->index->tokenizer, token));
    return wf_state_close(s);
}
