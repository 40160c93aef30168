// Packs weights and rounds activations, with AVX2.
#include "kernel/x86/q8_layout.h"

#include "kernel/arithmetic.h"
#include "kernel/loops.h"
#include "kernel/x86/intrinsics.h"

static WF_INLINE void transpose_8x8(__m256i v[8]) {
    __m256i pairs[8], fours[8];
    for (int i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_epi32(v[i], v[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_epi32(v[i], v[i + 1]);
    }
    for (int i = 0; i < 8; i += 4)
        for (int j = 0; j < 2; j++) {
            fours[i + 2 * j] = _mm256_unpacklo_epi64(pairs[i + j], pairs[i + j + 2]);
            fours[i + 2 * j + 1] = _mm256_unpackhi_epi64(pairs[i + j], pairs[i + j + 2]);
        }
    for (int i = 0; i < 4; i++) {
        v[i] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x20);
        v[i + 4] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x31);
    }
}

void wf_pack_q8_0_x86(void *panel, const void *rows, size_t n_rows, size_t n_cols) {
    static const uint8_t ZEROS[WF_Q8_0_BYTES] = {0};
    const size_t n_groups = n_cols / WF_GROUP;
    weight_group *out = panel;
    for (size_t first = 0; first < WF_PANEL_ROWS; first += 8)
        for (size_t g = 0; g < n_groups; g++) {
            __m256i v[8];
            for (size_t i = 0; i < 8; i++) {
                const size_t r = first + i;
                const uint8_t *block =
                    r < n_rows ? (const uint8_t *)rows + (r * n_groups + g) * WF_Q8_0_BYTES : ZEROS;
                memcpy(&out[g].scales[r], block, 2);
                v[i] =
                    _mm256_xor_si256(_mm256_loadu_si256((const void *)(block + 2)), _mm256_set1_epi8(-128));
            }
            wf_prefetch_rows(rows, ((first + 8) * n_groups + 8 * g) * WF_Q8_0_BYTES,
                             (size_t)8 * WF_Q8_0_BYTES);
            transpose_8x8(v);
            for (int j = 0; j < QUADS; j++) _mm256_storeu_si256((void *)out[g].quads[j][first], v[j]);
        }
}

void wf_unpack_q8_0_x86(float *out, const void *panel, size_t row, size_t n_cols) {
    const weight_group *w = panel;
    for (size_t g = 0; g < n_cols / WF_GROUP; g++) {
        const float scale = wf_f16_to_f32(w[g].scales[row]);
        for (int j = 0; j < QUADS; j++)
            for (int i = 0; i < 4; i++) *out++ = (float)(w[g].quads[j][row][i] - 128) * scale;
    }
}

static WF_INLINE __m256i round_group(const float *x, float *scale) {
    __m256i bits = _mm256_setzero_si256(), q[4];
    for (size_t i = 0; i < 4; i++)
        bits = _mm256_max_epi32(bits, _mm256_and_si256(_mm256_loadu_si256((const void *)(x + 8 * i)),
                                                       _mm256_set1_epi32(0x7FFFFFFF)));
    __m128i top = _mm_max_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
    top = _mm_max_epi32(top, _mm_shuffle_epi32(top, 0x4E));
    top = _mm_max_epi32(top, _mm_shuffle_epi32(top, 0xB1));
    const wf_group_scale s = wf_scale_group((uint32_t)_mm_cvtsi128_si32(top));
    *scale = s.scale;
    if (s.multiplier == 0) return _mm256_setzero_si256();
    for (size_t i = 0; i < 4; i++)
        q[i] = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(x + 8 * i), _mm256_set1_ps(s.multiplier)));
    const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(q[0], q[1]), _mm256_packs_epi32(q[2], q[3]));
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

// The terms for a kernel whose sums gain each quant `excess` times.
static WF_INLINE group_terms terms_of(float scale, __m256i quants, __m256i excess) {
    const __m256i eight = _mm256_madd_epi16(_mm256_maddubs_epi16(excess, quants), _mm256_set1_epi16(1));
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4E));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xB1));
    return (group_terms){WF_MAGIC_BITS - _mm_cvtsi128_si32(sum), scale, -WF_MAGIC * scale};
}

static void round_32_avx2(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    for (size_t g = 0; g < n_cols / WF_GROUP; g++) {
        plain_group *out = (plain_group *)block + g * n_tokens + token;
        float scale;
        const __m256i quants = round_group(x + g * WF_GROUP, &scale);
        _mm256_storeu_si256((void *)out->quads, quants);
        out->terms = terms_of(scale, quants, _mm256_set1_epi8(-128));
    }
}

static void round_32_flipped_avx2(void *block, size_t token, size_t n_tokens, const float *x, size_t n_cols) {
    for (size_t g = 0; g < n_cols / WF_GROUP; g++) {
        flipped_group *out = (flipped_group *)block + g * n_tokens + token;
        float scale;
        const __m256i quants = round_group(x + g * WF_GROUP, &scale), firsts = _mm256_slli_epi16(quants, 8);
        const __m256i differ = _mm256_srli_epi16(_mm256_xor_si256(quants, firsts), 15);
        const __m256i variants =
            _mm256_madd_epi16(differ, _mm256_set1_epi32(2 * VARIANT_BYTES << 16 | VARIANT_BYTES));
        _mm256_storeu_si256((void *)out->magnitudes, _mm256_abs_epi8(quants));
        _mm256_storeu_si256((void *)out->signs,
                            _mm256_or_si256(_mm256_srai_epi16(firsts, 15), _mm256_set1_epi16(1)));
        _mm_storeu_si128((void *)out->variants, _mm_packs_epi32(_mm256_castsi256_si128(variants),
                                                                _mm256_extracti128_si256(variants, 1)));
        out->terms = terms_of(scale, quants, _mm256_slli_epi16(differ, 8));
    }
}

const wf_input_format wf_input_plain = {WF_SLOT(round_32_avx2), sizeof(plain_group), WF_GROUP};
const wf_input_format wf_input_flipped = {WF_SLOT(round_32_flipped_avx2), sizeof(flipped_group), WF_GROUP};
