// The types that store one code for each value. One table of layouts serves reading and writing.
#include "format/weights/blocks.h"

#include "format/weights/block_fields.h"
#include "format/weights/codebooks.h"

typedef struct {
    wf_field low, high; // `high` may have no bits
    int zero;           // the code of 0
} integers;

typedef struct {
    size_t n_values;
    size_t scale_at; // the minimum's scale follows
    integers quants;
    const int8_t *table;
    size_t n_sub_scales; // 0 where they have a packing of their own
    integers sub_scales;
} layout;

// clang-format off
static const layout Q4_0 = {32, .quants = {{2, 4, 16, 0}, .zero = 8}};
static const layout Q4_1 = {32, .quants = {.low = {4, 4, 16, 0}}};
static const layout Q5_0 = {32, .quants = {{6, 4, 16, 0}, {2, 1, 1, 4}, 16}};
static const layout Q5_1 = {32, .quants = {{8, 4, 16, 0}, {4, 1, 1, 4}, 0}};
static const layout Q8_0 = {32, .quants = {.low = {2, 8, 32, 0}}};
static const layout IQ4_NL = {32, .quants = {.low = {2, 4, 16, 0}}, .table = wf_iq4_values};
static const layout MXFP4 = {32, .quants = {.low = {1, 4, 16, 0}}, .table = wf_mxfp4_values};
static const layout Q2_K = {256, 80, .quants = {.low = {16, 2, 32, 0}}};
static const layout Q3_K = {256, 108, {{32, 2, 32, 0}, {0, 1, 32, 2}, 4}, NULL, 16, {{96, 4, 8, 0}, {104, 2, 4, 4}, 32}};
static const layout Q4_K = {256, 0, .quants = {.low = {16, 4, 32, 0}}};
static const layout Q5_K = {256, 0, .quants = {{48, 4, 32, 0}, {16, 1, 32, 4}, 0}};
static const layout Q6_K = {256, 208, {{0, 4, 64, 0}, {128, 2, 32, 4}, 32}, NULL, 16, {.low = {192, 8, 16, 0}}};
static const layout IQ4_XS = {256, 0, {.low = {8, 4, 16, 0}}, wf_iq4_values, 8, {{4, 4, 1, 0}, {2, 2, 1, 4}, 32}};
// clang-format on

WF_FIELD_FUNCTION void read_integers(int8_t *out, const uint8_t *in, size_t n, const integers *stored) {
    uint8_t *codes = memset(out, 0, n);
    wf_field_read(codes, in, n, stored->low);
    if (stored->high.bits) wf_field_read(codes, in, n, stored->high);
    for (size_t i = 0; i < n; i++) codes[i] -= stored->zero;
}

WF_FIELD_FUNCTION void read_layout(wf_block *out, const uint8_t *in, const layout *l) {
    out->scale = wf_load_half(in + l->scale_at);
    read_integers(out->quants, in, l->n_values, &l->quants);
    if (l->table)
        for (size_t i = 0; i < l->n_values; i++) out->quants[i] = l->table[out->quants[i]];
    if (l->n_sub_scales) {
        int8_t stored[WF_SUB_BLOCKS];
        read_integers(stored, in, l->n_sub_scales, &l->sub_scales);
        for (size_t i = 0; i < WF_SUB_BLOCKS; i++)
            out->sub_scales[i] = stored[i * l->n_sub_scales / WF_SUB_BLOCKS];
    }
}

static void read_q2_k_scales(wf_block *out, const uint8_t *in) {
    out->min_scale = wf_load_half(in + Q2_K.scale_at + 2);
    for (size_t i = 0; i < WF_SUB_BLOCKS; i++) {
        out->sub_scales[i] = (int8_t)(in[i] & 15);
        out->sub_mins[i] = in[i] >> 4;
    }
}

// Q4_K and Q5_K have 8 scales and 8 minimums of 6 bits. The first four of each lie in bytes 4 to 11, under
// the top bits of the last four, whose low bits share bytes 12 to 15.
static void read_6_bit_scales(wf_block *out, const uint8_t *in) {
    out->min_scale = wf_load_half(in + 2);
    for (size_t i = 0; i < 4; i++) {
        const uint8_t scale = in[4 + i], min = in[8 + i], low = in[12 + i];
        memset(out->sub_scales + 2 * i, scale & 63, 2);
        memset(out->sub_mins + 2 * i, min & 63, 2);
        memset(out->sub_scales + 8 + 2 * i, (low & 15) | scale >> 6 << 4, 2);
        memset(out->sub_mins + 8 + 2 * i, low >> 4 | min >> 6 << 4, 2);
    }
}

// 2 to the power of `exponent` - 128: the table's values are doubled.
static float mxfp4_scale(uint8_t exponent) {
    return wf_float_from_bits(exponent < 2 ? 0x00200000U << exponent : (exponent - 1U) << 23);
}

void wf_block_read(wf_block *restrict out, const void *restrict stored, wf_type type) {
    const uint8_t *in = stored;
    out->min_scale = 0;
    memset(out->sub_scales, 1, sizeof out->sub_scales);
    memset(out->sub_mins, 1, sizeof out->sub_mins);
    switch (type) {
    case WF_Q4_0: read_layout(out, in, &Q4_0); break;
    case WF_Q4_1: read_layout(out, in, &Q4_1); break;
    case WF_Q5_0: read_layout(out, in, &Q5_0); break;
    case WF_Q5_1: read_layout(out, in, &Q5_1); break;
    case WF_Q8_0: read_layout(out, in, &Q8_0); break;
    case WF_IQ4_NL: read_layout(out, in, &IQ4_NL); break;
    case WF_MXFP4: read_layout(out, in, &MXFP4); break;
    case WF_Q2_K: read_layout(out, in, &Q2_K); break;
    case WF_Q3_K: read_layout(out, in, &Q3_K); break;
    case WF_Q4_K: read_layout(out, in, &Q4_K); break;
    case WF_Q5_K: read_layout(out, in, &Q5_K); break;
    case WF_Q6_K: read_layout(out, in, &Q6_K); break;
    case WF_IQ4_XS: read_layout(out, in, &IQ4_XS); break;
    default: wf_grid_block_read(out, in, type);
    }
    if (type == WF_Q4_1 || type == WF_Q5_1) out->min_scale = -wf_load_half(in + 2);
    if (type == WF_MXFP4) out->scale = mxfp4_scale(in[0]);
    if (type == WF_Q2_K) read_q2_k_scales(out, in);
    if (type == WF_Q4_K || type == WF_Q5_K) read_6_bit_scales(out, in);
}

static void write_integers(uint8_t *out, const int8_t *in, size_t n, const integers *stored) {
    uint8_t codes[WF_MAX_BLOCK_VALUES] = {0};
    for (size_t i = 0; i < n; i++) codes[i] = (uint8_t)(in[i] + stored->zero);
    wf_field_write(out, codes, n, stored->low);
    if (stored->high.bits) wf_field_write(out, codes, n, stored->high);
}

static void write_layout(uint8_t *out, const wf_block *b, const layout *l) {
    wf_store_16(out + l->scale_at, wf_f32_to_f16(b->scale));
    int8_t numbers[WF_MAX_BLOCK_VALUES] = {0};
    for (size_t entry = 1; l->table && entry < 16; entry++)
        for (size_t i = 0; i < l->n_values; i++) numbers[i] += b->quants[i] >= l->table[entry];
    write_integers(out, l->table ? numbers : b->quants, l->n_values, &l->quants);
    for (size_t i = 0; i < l->n_sub_scales; i++)
        numbers[i] = b->sub_scales[i * WF_SUB_BLOCKS / l->n_sub_scales];
    if (l->n_sub_scales) write_integers(out, numbers, l->n_sub_scales, &l->sub_scales);
}

static void write_q2_k_scales(uint8_t *out, const wf_block *b) {
    for (size_t i = 0; i < WF_SUB_BLOCKS; i++) out[i] = (uint8_t)(b->sub_scales[i] | b->sub_mins[i] << 4);
}

static void write_6_bit_scales(uint8_t *out, const wf_block *b) {
    for (size_t i = 0; i < 4; i++) {
        const unsigned late_scale = (uint8_t)b->sub_scales[8 + 2 * i], late_min = b->sub_mins[8 + 2 * i];
        out[4 + i] = (uint8_t)(b->sub_scales[2 * i] | late_scale >> 4 << 6);
        out[8 + i] = (uint8_t)(b->sub_mins[2 * i] | late_min >> 4 << 6);
        out[12 + i] = (uint8_t)((late_scale & 15) | late_min << 4);
    }
}

void wf_block_write(void *stored, const wf_block *block, wf_type type) {
    static const layout *const layouts[WF_TYPE_LIMIT] = {
        [WF_Q4_0] = &Q4_0, [WF_Q4_1] = &Q4_1, [WF_Q5_0] = &Q5_0,     [WF_Q5_1] = &Q5_1,
        [WF_Q8_0] = &Q8_0, [WF_Q2_K] = &Q2_K, [WF_Q3_K] = &Q3_K,     [WF_Q4_K] = &Q4_K,
        [WF_Q5_K] = &Q5_K, [WF_Q6_K] = &Q6_K, [WF_IQ4_NL] = &IQ4_NL, [WF_IQ4_XS] = &IQ4_XS,
    };
    const layout *l = layouts[type];
    uint8_t *out = memset(stored, 0, wf_type_bytes(type, l->n_values));
    write_layout(out, block, l);
    const bool adds_min = type == WF_Q4_1 || type == WF_Q5_1;
    if (wf_type_has_mins(type))
        wf_store_16(out + l->scale_at + 2, wf_f32_to_f16(adds_min ? -block->min_scale : block->min_scale));
    if (type == WF_Q2_K) write_q2_k_scales(out, block);
    if (type == WF_Q4_K || type == WF_Q5_K) write_6_bit_scales(out, block);
}

bool wf_type_has_mins(wf_type type) {
    return type == WF_Q4_1 || type == WF_Q5_1 || type == WF_Q2_K || type == WF_Q4_K || type == WF_Q5_K;
}
