#include "base/floats.h"
#include "base/random.h"
#include "base/size.h"
#include "format/weights/blocks.h"
#include "unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { N_BLOCKS = 4096, N_UNIFORM = 256 };

static uint64_t scramble(uint64_t state) { return wf_random_next(&state); }

// First a block of each byte. Then random blocks alternate with ones whose scales are zero, denormal, huge,
// infinite or NaN, and whose codes lie at the ends of their ranges.
static void fill(uint8_t *block, size_t index, size_t n_bytes) {
    static const uint8_t EXTREMES[] = {0x00, 0x01, 0x7B, 0x7C, 0x7F, 0x80, 0xFC, 0xFF};
    for (size_t i = 0; i < n_bytes; i++) {
        const uint8_t random = (uint8_t)scramble(index * n_bytes + i);
        block[i] = index < N_UNIFORM ? (uint8_t)index
                   : index % 2       ? EXTREMES[random % WF_COUNT(EXTREMES)]
                                     : random;
    }
}

// The block is misaligned, and ends where its allocation does.
static uint64_t digest_of_decoded(wf_type type) {
    const size_t n_values = wf_type_block_values(type), n_bytes = wf_type_bytes(type, n_values);
    uint8_t *memory = malloc(n_bytes + 1);
    uint64_t digest = 0;
    for (uint64_t index = 0; index < N_BLOCKS; index++) {
        float values[WF_MAX_BLOCK_VALUES];
        fill(memory + 1, index, n_bytes);
        wf_decode(values, memory + 1, type, n_values);
        for (size_t i = 0; i < n_values; i++)
            digest += scramble((index * n_values + i) << 32 |
                               (isnan(values[i]) ? UINT32_MAX : wf_float_bits(values[i])));
    }
    free(memory);
    return digest;
}

// make_block_digests.py writes the expected values.
static void every_type_decodes_as_in_the_gguf_package(void **state) {
    (void)state;
    FILE *file = fopen(WEFT_FIXTURES "/block_digests.txt", "r");
    assert_non_null(file);
    bool tested[WF_TYPE_LIMIT] = {0};
    for (char name[16], digest[17]; fscanf(file, "%15s %16s", name, digest) == 2;) {
        wf_type type = WF_F32;
        assert_true(wf_type_parse(&type, name));
        if (digest_of_decoded(type) != strtoull(digest, NULL, 16))
            fail_msg("%s decodes to other values", name);
        tested[type] = true;
    }
    fclose(file);
    for (uint32_t id = 0; id < WF_TYPE_LIMIT; id++) {
        wf_type type;
        assert_int_equal(tested[id], wf_type_from_id(&type, id) && wf_type_block_values(type) > 1);
    }
}

static void writing_undoes_reading(void **state) {
    (void)state;
    static const wf_type TYPES[] = {WF_Q4_0, WF_Q4_1, WF_Q5_0, WF_Q5_1, WF_Q8_0, WF_IQ4_NL,
                                    WF_Q2_K, WF_Q3_K, WF_Q4_K, WF_Q5_K, WF_Q6_K, WF_IQ4_XS};
    for (size_t t = 0; t < WF_COUNT(TYPES); t++) {
        const size_t n_bytes = wf_type_bytes(TYPES[t], wf_type_block_values(TYPES[t]));
        for (size_t index = 0; index < 2 * N_UNIFORM; index++) {
            uint8_t stored[256], written[256];
            wf_block block;
            fill(stored, index, n_bytes);
            wf_block_read(&block, stored, TYPES[t]);
            if (isnan(block.scale) || isnan(block.min_scale)) continue; // a NaN's payload is not kept
            memset(written, 0xA5, sizeof written);
            wf_block_write(written, &block, TYPES[t]);
            assert_memory_equal(written, stored, n_bytes);
            assert_int_equal(written[n_bytes], 0xA5);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_decodes_as_in_the_gguf_package),
        cmocka_unit_test(writing_undoes_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
