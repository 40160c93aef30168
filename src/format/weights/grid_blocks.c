// The IQ1, IQ2 and IQ3 types, whose codes each name a point of a grid: 8 values, or 4 in IQ3.
#include "format/weights/block_fields.h"
#include "format/weights/codebooks.h"

enum { OCTETS = WF_MAX_BLOCK_VALUES / 8 };

// `digits` has a level in each digit's bits under `mask`. Bit i of `signs` negates value i.
static void put_quad(int8_t *out, const int8_t values[16], unsigned digits, unsigned mask, unsigned signs) {
    for (unsigned i = 0; i < 4; i++) out[i] = values[(digits >> (12 - 4 * i) & mask) | (signs >> i & 1) << 3];
}

static void put_octet(wf_block *out, size_t octet, const int8_t values[16], unsigned point, unsigned signs) {
    put_quad(out->quants + 8 * octet, values, point, 3, signs);
    put_quad(out->quants + 8 * octet + 4, values, point >> 2, 3, signs >> 4);
}

static void put_quads(wf_block *out, size_t octet, const int8_t values[16], unsigned first, unsigned second,
                      unsigned signs) {
    put_quad(out->quants + 8 * octet, values, first, 7, signs);
    put_quad(out->quants + 8 * octet + 4, values, second, 7, signs >> 4);
}

// Seven signs are stored. The eighth makes the number of negative values even.
static unsigned even_signs(uint32_t bits) {
    return (bits & 127) | (unsigned)__builtin_parity(bits & 127) << 7;
}

static void put_scale(wf_block *out, size_t octet, unsigned stored) {
    out->sub_scales[octet / 2] = (int8_t)(2 * stored + 1);
}

static unsigned nibble(const uint8_t *in, size_t i) { return in[i / 2] >> i % 2 * 4 & 15; }

static void read_iq2_xxs(wf_block *out, const uint8_t *in) {
    for (size_t i = 0; i < OCTETS; i++) {
        const uint8_t *group = in + 2 + i / 4 * 8;
        const uint32_t word = wf_load_32(group + 4);
        const uint16_t point = wf_grid_iq2_xxs[group[i % 4]];
        put_octet(out, i, wf_iq2_values, point, even_signs(word >> i % 4 * 7));
        put_scale(out, i, word >> 28);
    }
}

static void read_iq2_xs(wf_block *out, const uint8_t *in) {
    for (size_t i = 0; i < OCTETS; i++) {
        const uint16_t code = wf_load_16(in + 2 + 2 * i);
        const uint16_t point = wf_grid_iq2_xs[code & 511];
        put_octet(out, i, wf_iq2_values, point, even_signs(code >> 9));
        put_scale(out, i, nibble(in + 66, i / 2));
    }
}

static void read_iq2_s(wf_block *out, const uint8_t *in) {
    for (size_t i = 0; i < OCTETS; i++) {
        const uint16_t point = wf_grid_iq2_s[in[2 + i] | (in[66 + i / 4] >> i % 4 * 2 & 3) << 8];
        put_octet(out, i, wf_iq2_values, point, in[34 + i]);
        put_scale(out, i, nibble(in + 74, i / 2));
    }
}

static void read_iq3_xxs(wf_block *out, const uint8_t *in) {
    for (size_t i = 0; i < OCTETS; i++) {
        const uint32_t word = wf_load_32(in + 66 + i / 4 * 4);
        put_quads(out, i, wf_iq3_xxs_values, wf_grid_iq3_xxs[in[2 + 2 * i]], wf_grid_iq3_xxs[in[3 + 2 * i]],
                  even_signs(word >> i % 4 * 7));
        put_scale(out, i, word >> 28);
    }
}

static void read_iq3_s(wf_block *out, const uint8_t *in) {
    for (size_t i = 0; i < OCTETS; i++) {
        const unsigned high = in[66 + i / 4] >> i % 4 * 2;
        put_quads(out, i, wf_iq3_s_values, wf_grid_iq3_s[in[2 + 2 * i] | (high & 1) << 8],
                  wf_grid_iq3_s[in[3 + 2 * i] | (high & 2) << 7], in[74 + i]);
        put_scale(out, i, nibble(in + 106, i / 4));
    }
}

// IQ1 moves each point up or down by an eighth.
static void put_shifted(wf_block *out, size_t octet, unsigned index, bool down) {
    static const int8_t EIGHTHS[16] = {-7, 1, 9, [8] = -9, -1, 7};
    put_octet(out, octet, EIGHTHS, wf_grid_iq1[index], down ? 0xFF : 0);
}

static void read_iq1_s(wf_block *out, const uint8_t *in) {
    for (size_t i = 0; i < OCTETS; i++) {
        const uint16_t word = wf_load_16(in + 34 + i / 4 * 2);
        put_shifted(out, i, in[2 + i] | (word >> i % 4 * 3 & 7) << 8, word >> 15);
        put_scale(out, i, word >> 12 & 7);
    }
}

static void read_iq1_m(wf_block *out, const uint8_t *in) {
    for (size_t i = 0; i < OCTETS; i++) {
        const unsigned high = nibble(in + 32, i);
        put_shifted(out, i, in[i] | (high & 7) << 8, high >> 3);
        put_scale(out, i, wf_load_16(in + 48 + i / 8 * 2) >> i / 2 % 4 * 3 & 7);
    }
}

// IQ1_M spreads its scale over the top nibbles of the four words of sub-scales.
static float iq1_m_scale(const uint8_t *in) {
    unsigned half = 0;
    for (size_t i = 0; i < 4; i++) half |= (unsigned)(in[49 + 2 * i] >> 4) << 4 * i;
    return wf_f16_to_f32((uint16_t)half);
}

void wf_grid_block_read(wf_block *restrict out, const uint8_t *restrict in, wf_type type) {
    switch (type) {
    case WF_IQ2_XXS: read_iq2_xxs(out, in); break;
    case WF_IQ2_XS: read_iq2_xs(out, in); break;
    case WF_IQ2_S: read_iq2_s(out, in); break;
    case WF_IQ3_XXS: read_iq3_xxs(out, in); break;
    case WF_IQ3_S: read_iq3_s(out, in); break;
    case WF_IQ1_S: read_iq1_s(out, in); break;
    default: read_iq1_m(out, in);
    }
    const float unit = type == WF_IQ3_S ? 1 : type == WF_IQ3_XXS ? 0.25F : 0.125F;
    out->scale = unit * (type == WF_IQ1_M ? iq1_m_scale(in) : wf_load_half(in));
}
