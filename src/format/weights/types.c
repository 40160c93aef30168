#include "format/weights/types.h"

#include "base/size.h"
#include "format/weights/block_fields.h"
#include "format/weights/fit.h"

#include <math.h>
#include <strings.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "model files are read in place, as little-endian");

static void decode_f32(float *out, const uint8_t *in, size_t n) { memcpy(out, in, n * sizeof *out); }
static void encode_f32(uint8_t *out, const float *in, size_t n) { memcpy(out, in, n * sizeof *in); }

static void decode_f16(float *out, const uint8_t *in, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = wf_f16_to_f32(wf_load_16(in + 2 * i));
}

static void encode_f16(uint8_t *out, const float *in, size_t n) {
    for (size_t i = 0; i < n; i++) wf_store_16(out + 2 * i, wf_f32_to_f16(in[i]));
}

static void decode_bf16(float *out, const uint8_t *in, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = wf_bf16_to_f32(wf_load_16(in + 2 * i));
}

static void encode_bf16(uint8_t *out, const float *in, size_t n) {
    for (size_t i = 0; i < n; i++) wf_store_16(out + 2 * i, wf_f32_to_bf16(in[i]));
}

static void decode_i64(float *out, const uint8_t *in, size_t n) {
    for (size_t i = 0; i < n; i++) {
        int64_t value;
        memcpy(&value, in + i * sizeof value, sizeof value);
        out[i] = (float)value;
    }
}

static void decode_q8_0(float *out, const uint8_t *in, size_t n) {
    for (; n > 0; n -= WF_Q8_0_VALUES, in += WF_Q8_0_BYTES, out += WF_Q8_0_VALUES) {
        const float scale = wf_f16_to_f32(wf_load_16(in));
        for (size_t i = 0; i < WF_Q8_0_VALUES; i++) out[i] = (float)(int8_t)in[2 + i] * scale;
    }
}

// Equals roundf, and vectorises. Adding 0.5 itself would take the float below 0.5 up to 1.
static int round_half_away(float x) { return (int)(x + copysignf(0x1.FFFFFEp-2F, x)); }

static void encode_q8_0(uint8_t *restrict out, const float *restrict in, size_t n) {
    for (; n > 0; n -= WF_Q8_0_VALUES, in += WF_Q8_0_VALUES, out += WF_Q8_0_BYTES) {
        float largest = 0;
        for (size_t i = 0; i < WF_Q8_0_VALUES; i++) largest = fabsf(in[i]) > largest ? fabsf(in[i]) : largest;
        const float scale = largest / 127;
        const float inverse = scale > 0x1p-128F ? 1 / scale : 0; // smaller scales have no finite inverse
        wf_store_16(out, wf_f32_to_f16(scale));
        for (size_t i = 0; i < WF_Q8_0_VALUES; i++) out[2 + i] = (uint8_t)round_half_away(in[i] * inverse);
    }
}

typedef struct {
    size_t block_values, block_bytes;
    float overflow; // the least magnitude that is too large to store; 0 for a type that is only read
    // NULL where blocks.h and fit.h do the work.
    void (*decode)(float *out, const uint8_t *in, size_t n_values);
    void (*encode)(uint8_t *out, const float *in, size_t n_values);
} codec;

static const codec codecs[WF_TYPE_LIMIT] = {
    [WF_F32] = {1, 4, INFINITY, decode_f32, encode_f32},
    [WF_F16] = {1, 2, 65520.0F, decode_f16, encode_f16},
    [WF_Q8_0] = {WF_Q8_0_VALUES, WF_Q8_0_BYTES, 65520.0F * 127, decode_q8_0, encode_q8_0},
    [WF_BF16] = {1, 2, 0x1.FFp127F, decode_bf16, encode_bf16},
    [WF_I64] = {1, 8, 0, decode_i64, NULL},
    [WF_Q4_0] = {32, 18, .overflow = WF_F16_MAX},
    [WF_Q4_1] = {32, 20, .overflow = WF_F16_MAX},
    [WF_Q5_0] = {32, 22, .overflow = WF_F16_MAX},
    [WF_Q5_1] = {32, 24, .overflow = WF_F16_MAX},
    [WF_Q2_K] = {256, 84, .overflow = WF_F16_MAX},
    [WF_Q3_K] = {256, 110, .overflow = WF_F16_MAX},
    [WF_Q4_K] = {256, 144, .overflow = WF_F16_MAX},
    [WF_Q5_K] = {256, 176, .overflow = WF_F16_MAX},
    [WF_Q6_K] = {256, 210, .overflow = WF_F16_MAX},
    [WF_IQ2_XXS] = {256, 66, .overflow = 0},
    [WF_IQ2_XS] = {256, 74, .overflow = 0},
    [WF_IQ3_XXS] = {256, 98, .overflow = 0},
    [WF_IQ1_S] = {256, 50, .overflow = 0},
    [WF_IQ4_NL] = {32, 18, .overflow = WF_F16_MAX},
    [WF_IQ3_S] = {256, 110, .overflow = 0},
    [WF_IQ2_S] = {256, 82, .overflow = 0},
    [WF_IQ4_XS] = {256, 136, .overflow = WF_F16_MAX},
    [WF_IQ1_M] = {256, 56, .overflow = 0},
    [WF_MXFP4] = {32, 17, .overflow = 0x1p126F},
};

// By GGUF's number, with the types that it has retired.
static const char *const names[] = {
    "F32",      "F16",      "Q4_0",    "Q4_1",    "Q4_2",       "Q4_3",       "Q5_0",       "Q5_1",
    "Q8_0",     "Q8_1",     "Q2_K",    "Q3_K",    "Q4_K",       "Q5_K",       "Q6_K",       "Q8_K",
    "IQ2_XXS",  "IQ2_XS",   "IQ3_XXS", "IQ1_S",   "IQ4_NL",     "IQ3_S",      "IQ2_S",      "IQ4_XS",
    "I8",       "I16",      "I32",     "I64",     "F64",        "IQ1_M",      "BF16",       "Q4_0_4_4",
    "Q4_0_4_8", "Q4_0_8_8", "TQ1_0",   "TQ2_0",   "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4",
    "NVFP4",    "Q1_0",     "Q2_0",    "F8_E4M3",
};

const char *wf_type_id_name(uint32_t id) { return id < WF_COUNT(names) ? names[id] : NULL; }

const char *wf_type_id_successor(uint32_t id) {
    if (id == 4 || id == 5 || (id >= 31 && id <= 33)) return names[WF_Q4_0];
    return id >= 36 && id <= 38 ? names[WF_IQ4_NL] : NULL;
}

bool wf_type_from_id(wf_type *out, uint32_t id) {
    if (id >= WF_TYPE_LIMIT || id == WF_I64 || !codecs[id].block_values) return false;
    *out = (wf_type)id;
    return true;
}

bool wf_type_parse(wf_type *out, const char *name) {
    for (uint32_t id = 0; id < WF_COUNT(names); id++)
        if (strcasecmp(name, names[id]) == 0) return wf_type_from_id(out, id);
    return false;
}

const char *wf_type_name(wf_type type) { return names[type]; }
uint32_t wf_type_file_id(wf_type type) { return type == WF_BF16 ? 32 : type; }
size_t wf_type_block_values(wf_type type) { return codecs[type].block_values; }

size_t wf_type_bytes(wf_type type, size_t n_values) {
    return n_values / codecs[type].block_values * codecs[type].block_bytes;
}

static void decode_blocks(float *out, const uint8_t *in, wf_type type, size_t n_values) {
    const codec *c = &codecs[type];
    for (; n_values > 0; n_values -= c->block_values, in += c->block_bytes) {
        wf_block b;
        wf_block_read(&b, in, type);
        for (size_t sub = 0; sub < c->block_values / WF_SUB_VALUES; sub++, out += WF_SUB_VALUES) {
            const float scale = b.scale * (float)b.sub_scales[sub],
                        min = b.min_scale * (float)b.sub_mins[sub];
            for (size_t i = 0; i < WF_SUB_VALUES; i++)
                out[i] = scale * (float)b.quants[sub * WF_SUB_VALUES + i] - min;
        }
    }
}

void wf_decode(float *out, const void *in, wf_type type, size_t n_values) {
    if (codecs[type].decode)
        codecs[type].decode(out, in, n_values);
    else
        decode_blocks(out, in, type, n_values);
}

void wf_encode(void *out, const float *in, const float *importance, wf_type type, size_t n_values) {
    if (codecs[type].encode)
        codecs[type].encode(out, in, n_values);
    else if (type == WF_MXFP4)
        wf_mxfp4_encode(out, in, importance, n_values);
    else
        wf_search_encode(out, in, importance, type, n_values);
}

bool wf_type_holds(wf_type type, const float *values, size_t n_values) {
    const float overflow = codecs[type].overflow;
    unsigned all_fit = 1;
    for (size_t i = 0; i < n_values; i++) all_fit &= fabsf(values[i]) < overflow;
    return all_fit;
}
