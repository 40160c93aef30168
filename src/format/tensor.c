#include "format/tensor.h"

#include "base/memory.h"
#include "base/size.h"

#include <string.h>

// Reading one page of a file can map its neighbours too, up to an aligned span of this size.
enum { PAGE_FAULT_SPAN = 2 << 20 };

weft_status wf_tensor_measure(wf_tensor *t, weft_error *err) {
    size_t n_values = 1;
    for (size_t i = 0; i < WF_COUNT(t->dims); i++) {
        if (i >= t->n_dims) t->dims[i] = 1;
        if (t->dims[i] == 0) return wf_fail(err, WEFT_BAD_MODEL, "tensor '%s' has a dimension of 0", t->name);
        if (!wf_checked_mul(&n_values, n_values, t->dims[i]) || n_values > SIZE_MAX / 16)
            return wf_fail(err, WEFT_BAD_MODEL, "tensor '%s' is impossibly large; the file is damaged",
                           t->name);
    }
    t->n_cols = t->dims[0];
    t->n_rows = t->dims[1] * t->dims[2] * t->dims[3];
    if (t->n_cols % wf_type_block_values(t->type) != 0)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "tensor '%s' has rows of %zu values, which is not a whole number of %s blocks of %zu",
                       t->name, t->n_cols, wf_type_name(t->type), wf_type_block_values(t->type));
    t->row_bytes = wf_type_bytes(t->type, t->n_cols);
    return WEFT_OK;
}

wf_piece wf_piece_of(const wf_stored_tensor *t, size_t first_row, size_t n_rows) {
    const size_t row_bytes = t->view.row_bytes;
    return (wf_piece){n_rows,
                      .values = {t->file, t->data + first_row * row_bytes, row_bytes, n_rows * row_bytes}};
}

wf_piece wf_piece_transposed(wf_piece piece, wf_type type, size_t n_cols) {
    piece.n_rows = n_cols;
    piece.value_step = piece.values.row_step;
    piece.values.row_step = wf_type_bytes(type, 1);
    return piece;
}

static void alternate(wf_file_range *span, size_t first) {
    span->data += first * span->row_step;
    span->n_bytes -= first * span->row_step;
    span->row_step *= 2;
}

wf_piece wf_piece_alternate(wf_piece piece, size_t first) {
    piece.n_rows /= 2;
    alternate(&piece.values, first);
    if (piece.scales.data) alternate(&piece.scales, first);
    return piece;
}

// Reading

static size_t stored_index(const wf_regrouping *g, size_t shown) {
    if (g->n_groups == 0) return shown;
    const size_t within = shown % (g->n_groups * g->n_members * g->n_items), slot = within / g->n_items;
    const size_t group = slot % g->n_groups, member = slot / g->n_groups;
    return shown - within + (group * g->n_members + member) * g->n_items + within % g->n_items;
}

static const uint8_t *row_at(const wf_file_range *span, size_t row) {
    return span->data + row * span->row_step;
}

// Works in tiles, because rows and columns are often a power of two apart and would share cache sets.
static inline void gather_values(uint8_t *out, const wf_piece *p, size_t first_row, size_t n_rows,
                                 size_t n_cols, size_t value_bytes) {
    enum { TILE = 8 };
    const uint8_t *in = row_at(&p->values, first_row);
    const size_t row_step = p->values.row_step, value_step = p->value_step;
    for (size_t tile = 0; tile < n_cols; tile += TILE)
        for (size_t row = 0; row < n_rows; row++)
            for (size_t col = tile; col < wf_min(tile + TILE, n_cols); col++)
                memcpy(out + (row * n_cols + col) * value_bytes, in + col * value_step + row * row_step,
                       value_bytes);
}

// safetensors has neighbours in a byte. A GGUF block is its scale, then values i and i + 16 in byte i.
static void repack_mxfp4(uint8_t *out, const uint8_t *codes, const uint8_t *scales, size_t n_blocks) {
    for (size_t block = 0; block < n_blocks; block++, codes += 16, out += 17) {
        out[0] = scales[block];
        for (size_t i = 0; i < 8; i++) {
            out[1 + 2 * i] = (uint8_t)((codes[i] & 0x0F) | codes[i + 8] << 4);
            out[2 + 2 * i] = (uint8_t)(codes[i] >> 4 | (codes[i + 8] & 0xF0));
        }
    }
}

static void copy_row(uint8_t *out, const wf_tensor *t, const wf_piece *p, size_t row) {
    const uint8_t *in = row_at(&p->values, row);
    if (p->scales.data) {
        repack_mxfp4(out, in, row_at(&p->scales, row), t->n_cols / 32);
    } else if (p->columns.n_groups) {
        const size_t value_bytes = wf_type_bytes(t->type, 1), n_items = p->columns.n_items;
        for (size_t col = 0; col < t->n_cols; col += n_items)
            memcpy(out + col * value_bytes, in + stored_index(&p->columns, col) * value_bytes,
                   n_items * value_bytes);
    } else {
        memcpy(out, in, t->row_bytes);
    }
}

static void copy_rows(uint8_t *out, const wf_tensor *t, const wf_piece *p, size_t first_row, size_t n_rows) {
    if (p->value_step == 0) {
        for (size_t i = 0; i < n_rows; i++)
            copy_row(out + i * t->row_bytes, t, p, stored_index(&p->rows, first_row + i));
    } else if (t->type == WF_F32) { // constant sizes turn each copy into one move
        gather_values(out, p, first_row, n_rows, t->n_cols, 4);
    } else {
        gather_values(out, p, first_row, n_rows, t->n_cols, 2);
    }
}

static bool lies_as_shown(const wf_tensor *t, const wf_piece *p) {
    return p->values.row_step == t->row_bytes && !p->value_step && !p->rows.n_groups &&
           !p->columns.n_groups && !p->scales.data;
}

// The piece that holds `*row`, which becomes a row of that piece.
static const wf_piece *find_piece(const wf_stored_tensor *t, size_t *row) {
    const wf_piece *p = t->pieces;
    for (; *row >= p->n_rows; p++) *row -= p->n_rows;
    return p;
}

const void *wf_tensor_rows(const wf_tensor *t, size_t first_row, size_t n_rows, void *scratch) {
    const wf_stored_tensor *stored = (const wf_stored_tensor *)t;
    if (!stored->pieces) return stored->data + first_row * t->row_bytes;
    if (n_rows == 0) return stored->pieces->values.data;
    const wf_piece *p = find_piece(stored, &first_row);
    if (first_row + n_rows <= p->n_rows && lies_as_shown(t, p)) return row_at(&p->values, first_row);
    for (size_t n_done = 0; n_done < n_rows; p++, first_row = 0) {
        const size_t n = wf_min(n_rows - n_done, p->n_rows - first_row);
        copy_rows((uint8_t *)scratch + n_done * t->row_bytes, t, p, first_row, n);
        n_done += n;
    }
    return scratch;
}

bool wf_tensor_lock(const wf_tensor *t) {
    const wf_stored_tensor *stored = (const wf_stored_tensor *)t;
    if (!stored->pieces) return wf_pages_lock(stored->data, wf_tensor_bytes(t));
    for (const wf_piece *p = stored->pieces; p < stored->pieces + stored->n_pieces; p++)
        if (!wf_pages_lock(p->values.data, p->values.n_bytes) ||
            !wf_pages_lock(p->scales.data, p->scales.n_bytes))
            return false;
    return true;
}

// Releasing

// Releases from the start of the span that holds `begin`, since reading may have brought all of it back.
static void release_range(wf_file file, const uint8_t *begin, size_t n_bytes) {
    const size_t offset = (size_t)(begin - file.bytes);
    const size_t n_before = wf_min((uintptr_t)begin % PAGE_FAULT_SPAN, offset);
    wf_pages_release(begin - n_before, n_before + wf_min(n_bytes, file.n_bytes - offset));
}

static void release_piece(const wf_piece *p) {
    release_range(p->values.file, p->values.data, p->values.n_bytes + PAGE_FAULT_SPAN);
    if (p->scales.data) release_range(p->scales.file, p->scales.data, p->scales.n_bytes + PAGE_FAULT_SPAN);
}

// Reordered rows share their pages with the rows still to be read, so they wait for the last of their piece.
static void release_rows(const wf_stored_tensor *t, size_t first_row, size_t n_rows) {
    for (const wf_piece *p = find_piece(t, &first_row); n_rows > 0; p++, first_row = 0) {
        const size_t n = wf_min(n_rows, p->n_rows - first_row);
        if (first_row + n == p->n_rows)
            release_piece(p);
        else if (lies_as_shown(&t->view, p))
            release_range(p->values.file, row_at(&p->values, first_row), n * t->view.row_bytes);
        n_rows -= n;
    }
}

void wf_tensor_release(const wf_tensor *t, size_t first_row, size_t n_rows) {
    wf_stored_tensor *stored = (wf_stored_tensor *)t;
    if (n_rows == 0 || (!stored->pieces && !stored->file.bytes)) return;
    const size_t n_earlier = atomic_fetch_add(&stored->n_released_rows, n_rows);
    const bool is_last = n_earlier % t->n_rows + n_rows >= t->n_rows;
    if (!stored->pieces && is_last) {
        release_range(stored->file, stored->data, wf_tensor_bytes(t) + PAGE_FAULT_SPAN);
    } else if (!stored->pieces) {
        release_range(stored->file, stored->data + first_row * t->row_bytes, n_rows * t->row_bytes);
    } else {
        release_rows(stored, is_last ? 0 : first_row, is_last ? t->n_rows : n_rows);
    }
}
