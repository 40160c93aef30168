// The types that store one code for each value. One table of layouts serves reading and writing.
#include "format/blocks.h"

#include "format/block_fields.h"
#include "format/codebooks.h"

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

bool wf_type_has_mins(wf_type type) {
    return type == WF_Q4_1 || type == WF_Q5_1 || type == WF_Q2_K || type == WF_Q4_K || type == WF_Q5_K;
}
