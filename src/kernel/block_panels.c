#include "kernel/block_panels.h"

#include "kernel/loops.h"

#include <string.h>

enum { LARGEST_BLOCK_BYTES = 210 };

// Q5's fifth bits: that of value 4j + b moves between bit 4j + b, in the file, and bit 8b + j.
static uint32_t move_fifth_bits(uint32_t bits, bool packing) {
    uint32_t moved = 0;
    if (packing) {
        for (int j = 0; j < 8; j++) moved |= ((bits >> 4 * j & 15) * 0x00204081 & 0x01010101) << j;
    } else {
        for (int j = 0; j < 8; j++) moved |= ((bits >> j & 0x01010101) * 0x01020408 >> 24) << 4 * j;
    }
    return moved;
}

enum { Q6_K_CODE_WORDS = 48, Q6_K_QUADS = WF_LONG_GROUP / 4 };
static const uint32_t LOW_2 = 0x03030303, LOW_4 = 0x0F0F0F0F, LOW_6 = 0x3F3F3F3F;

// Where the file has the low four bits of group `g`, and the high two.
static WF_INLINE size_t q6_k_low_word(size_t g) { return g / 4 * 16 + g % 2 * 8; }
static WF_INLINE size_t q6_k_high_word(size_t g) { return 32 + g / 4 * 8; }

static void mix_q6_k(uint8_t *block) {
    uint32_t words[Q6_K_CODE_WORDS], quads[Q6_K_QUADS];
    memcpy(words, block, sizeof words);
    UNROLLED for (size_t g = 0; g < 8; g++) {
        for (size_t j = 0; j < 8; j++)
            quads[8 * g + j] = (words[q6_k_low_word(g) + j] >> g % 4 / 2 * 4 & LOW_4) |
                               (words[q6_k_high_word(g) + j] >> g % 4 * 2 & LOW_2) << 4;
    }
    for (size_t i = 0; i < 16; i++) {
        const uint32_t *q = quads + 4 * i, missing = q[0] ^ WF_Q6_K_MIX(q[1], q[2], q[3]);
        UNROLLED for (size_t k = 0; k < 3; k++) words[16 * k + i] =
            q[k + 1] | (missing << (2 * k + 2) & ~LOW_6);
    }
    memcpy(block, words, sizeof words);
}

static void unmix_q6_k(uint8_t *block) {
    uint32_t mixed[Q6_K_CODE_WORDS], words[Q6_K_CODE_WORDS] = {0};
    memcpy(mixed, block, sizeof mixed);
    for (size_t q = 0; q < Q6_K_QUADS; q++) {
        const size_t i = q / 4, g = q / 8;
        const uint32_t quad =
            q % 4 ? mixed[16 * (q % 4 - 1) + i] : WF_Q6_K_MIX(mixed[i], mixed[16 + i], mixed[32 + i]);
        words[q6_k_low_word(g) + q % 8] |= (quad & LOW_4) << g % 4 / 2 * 4;
        words[q6_k_high_word(g) + q % 8] |= (quad >> 4 & LOW_2) << g % 4 * 2;
    }
    memcpy(block, words, sizeof words);
}

enum { Q3_K_CODE_WORDS = 24 };
static const uint32_t LOW_1 = 0x01010101, LOW_3 = 0x07070707;

// Where the file has the low two bits of group `g`. Word `j` has the high bit of every group's quad `j`.
static WF_INLINE size_t q3_k_low_word(size_t g) { return 8 + g / 4 * 8; }

static void mix_q3_k(uint8_t *block) {
    uint32_t words[Q3_K_CODE_WORDS], mixed[Q3_K_CODE_WORDS];
    memcpy(words, block, sizeof words);
    UNROLLED for (size_t g = 0; g < 8; g++) {
        uint32_t q[8], *out = mixed + 3 * g;
        for (size_t j = 0; j < 8; j++)
            q[j] = (words[q3_k_low_word(g) + j] >> g % 4 * 2 & LOW_2) | (words[j] >> g & LOW_1) << 2;
        UNROLLED for (size_t k = 0; k < 3; k++) out[k] = q[2 * k] | q[2 * k + 1] << 3;
        UNROLLED for (size_t k = 0; k < 2; k++) {
            const uint32_t missing = q[6 + k] ^ WF_Q3_K_MIX(out[2 * k], out[1], k);
            out[2 * k] |= (missing & LOW_2) << 6;
            out[1] |= (missing & LOW_1 << 2) << (4 + k);
        }
    }
    memcpy(block, mixed, sizeof mixed);
}

static void unmix_q3_k(uint8_t *block) {
    uint32_t mixed[Q3_K_CODE_WORDS], words[Q3_K_CODE_WORDS] = {0};
    memcpy(mixed, block, sizeof mixed);
    for (size_t g = 0; g < 8; g++)
        for (size_t j = 0; j < 8; j++) {
            const uint32_t *w = mixed + 3 * g;
            const uint32_t quad =
                (j < 6 ? w[j / 2] >> j % 2 * 3 : WF_Q3_K_MIX(w[j % 2 * 2], w[1], j % 2)) & LOW_3;
            words[q3_k_low_word(g) + j] |= (quad & LOW_2) << g % 4 * 2;
            words[j] |= (quad >> 2 & LOW_1) << g;
        }
    memcpy(block, words, sizeof words);
}

static WF_INLINE bool is_mixed(wf_type type) {
    return WF_MIXES_CODES && (type == WF_Q6_K || type == WF_Q3_K);
}

static WF_INLINE void move_bytes(uint8_t *packed, uint8_t *stored, size_t n, bool packing) {
    memcpy(packing ? packed : stored, packing ? stored : packed, n);
}

// Copies one row's block between the file's order and the panel's. It only writes the side that it copies to.
static WF_INLINE void move_block(uint8_t *packed, uint8_t *stored, size_t row, wf_type type, bool packing) {
    const wf_block_layout *l = wf_layout_of(type);
    uint8_t *words = stored + (l->fields_last ? 0 : l->n_fields * l->field_bytes);
    uint8_t *fields = stored + (l->fields_last ? 4 * l->n_words : 0);
    for (size_t w = 0; w < l->n_words; w++)
        move_bytes(packed + (w * WF_PANEL_ROWS + row) * 4, words + 4 * w, 4, packing);
    for (size_t f = 0; f < l->n_fields; f++)
        move_bytes(packed + l->n_words * WF_PANEL_ROWS * 4 + (f * WF_PANEL_ROWS + row) * l->field_bytes,
                   fields + f * l->field_bytes, l->field_bytes, packing);
    if (type != WF_Q5_0 && type != WF_Q5_1) return;
    uint32_t bits;
    memcpy(&bits, packing ? words : packed + 4 * row, sizeof bits);
    bits = move_fifth_bits(bits, packing);
    memcpy(packing ? packed + 4 * row : words, &bits, sizeof bits);
}

static WF_INLINE void pack(uint8_t *panel, const uint8_t *rows, size_t n_rows, size_t n_cols, wf_type type) {
    const wf_block_layout *l = wf_layout_of(type);
    const size_t n_blocks = n_cols / l->n_values, n_bytes = wf_block_bytes(type);
    if (n_rows < WF_PANEL_ROWS) memset(panel, 0, WF_PANEL_ROWS * n_blocks * n_bytes);
    for (size_t b = 0; b < n_blocks; b++)
        for (size_t r = 0; r < n_rows; r++) {
            uint8_t mixed[LARGEST_BLOCK_BYTES], *stored = (uint8_t *)rows + (r * n_blocks + b) * n_bytes;
            wf_prefetch_rows(rows, ((n_blocks + b) * n_rows + r) * n_bytes, n_bytes);
            if (is_mixed(type)) {
                stored = memcpy(mixed, stored, n_bytes);
                (type == WF_Q6_K ? mix_q6_k : mix_q3_k)(stored);
            }
            move_block(panel + b * WF_PANEL_ROWS * n_bytes, stored, r, type, true);
        }
}

static void unpack(float *out, const uint8_t *panel, size_t row, size_t n_cols, wf_type type) {
    const wf_block_layout *l = wf_layout_of(type);
    for (size_t b = 0; b < n_cols / l->n_values; b++) {
        uint8_t stored[LARGEST_BLOCK_BYTES];
        move_block((uint8_t *)panel + b * WF_PANEL_ROWS * wf_block_bytes(type), stored, row, type, false);
        if (is_mixed(type)) (type == WF_Q6_K ? unmix_q6_k : unmix_q3_k)(stored);
        wf_decode(out + b * l->n_values, stored, type, l->n_values);
    }
}

#define DEFINE_PACKING(name, type, ...)                                                                      \
    void wf_pack_##name(void *panel, const void *rows, size_t n_rows, size_t n_cols) {                       \
        pack(panel, rows, n_rows, n_cols, type);                                                             \
    }                                                                                                        \
    void wf_unpack_##name(float *out, const void *panel, size_t row, size_t n_cols) {                        \
        unpack(out, panel, row, n_cols, type);                                                               \
    }
WF_BLOCK_TYPES(DEFINE_PACKING)
