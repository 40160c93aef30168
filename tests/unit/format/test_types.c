#include "base/floats.h"
#include "base/random.h"
#include "base/size.h"
#include "format/weights/types.h"
#include "unit.h"

#include <math.h>

enum { N_VALUES = 32 * 4096 };

static uint64_t fnv1a(const void *bytes, size_t n_bytes) {
    uint64_t hash = 0xCBF29CE484222325;
    for (size_t i = 0; i < n_bytes; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3;
    return hash;
}

// Blocks at every scale from 2^-149 to 2^15. Every other one has 8-bit values up to 254, so half of them tie.
static void fill(float *values) {
    uint64_t state = 1;
    for (size_t i = 0; i < N_VALUES; i++) {
        const int block = (int)(i / 32), exponent = block / 2 % 165 - 149;
        const int64_t random = (int64_t)(wf_random_next(&state) >> 40);
        const int64_t coarse = i % 32 == 0 ? 254 : random % 509 - 254;
        values[i] = (float)ldexp((double)(block % 2 ? coarse * 32768 : random - (1 << 23)), exponent - 23);
    }
}

// The digests are of gguf.quants.quantize and dequantize, from the gguf Python package, on the same values.
static void encodings_equal_the_gguf_package(void **state) {
    (void)state;
    static const struct {
        wf_type type;
        uint64_t encoded, decoded;
    } digests[] = {
        {WF_F32, 0x38A0B65F680D4D45, 0x38A0B65F680D4D45},
        {WF_F16, 0x5FC795C0D975FAC9, 0x9D99DFFC57321F33},
        {WF_BF16, 0x50AC5855A90BBCB5, 0xFB300B750D36625D},
        {WF_Q8_0, 0xBC6F3F4D486CD2FB, 0x9DA241D91C3E8341},
    };
    static float values[N_VALUES], decoded[N_VALUES];
    static uint8_t stored[4 * N_VALUES + 1];
    fill(values);
    for (size_t i = 0; i < WF_COUNT(digests); i++) {
        const wf_type type = digests[i].type;
        wf_encode(stored + 1, values, NULL, type, N_VALUES);
        wf_decode(decoded, stored + 1, type, N_VALUES);
        assert_int_equal(fnv1a(stored + 1, wf_type_bytes(type, N_VALUES)), digests[i].encoded);
        assert_int_equal(fnv1a(decoded, sizeof decoded), digests[i].decoded);
    }
}

static void a_type_holds_exactly_what_stays_finite(void **state) {
    (void)state;
    const wf_type types[] = {WF_F32, WF_F16, WF_BF16, WF_Q8_0};
    const float edges[] = {65520, -65520.0F * 127, 0x1.FFp127F, INFINITY};
    for (size_t t = 0; t < WF_COUNT(types); t++) {
        for (size_t i = 0; i < 2 * WF_COUNT(edges); i++) {
            float values[32] = {[31] = wf_float_from_bits(wf_float_bits(edges[i / 2]) - i % 2)}, decoded[32];
            uint8_t stored[sizeof values];
            bool stays_finite = isfinite(values[31]);
            if (stays_finite) {
                wf_encode(stored, values, NULL, types[t], 32);
                wf_decode(decoded, stored, types[t], 32);
                stays_finite = isfinite(decoded[31]);
            }
            assert_int_equal(wf_type_holds(types[t], values, 32), stays_finite);
        }
        assert_false(wf_type_holds(types[t], (float[32]){[7] = NAN}, 32));
    }
}

static void names_follow_gguf(void **state) {
    (void)state;
    wf_type type = WF_F32;
    assert_true(wf_type_parse(&type, "bf16"));
    assert_int_equal(type, 30);
    assert_false(wf_type_parse(&type, "Q8"));
    assert_false(wf_type_parse(&type, "Q4_2"));
    assert_string_equal(wf_type_id_name(12), "Q4_K");
    assert_string_equal(wf_type_id_name(39), "MXFP4");
    assert_null(wf_type_id_name(1000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encodings_equal_the_gguf_package),
        cmocka_unit_test(a_type_holds_exactly_what_stays_finite),
        cmocka_unit_test(names_follow_gguf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
