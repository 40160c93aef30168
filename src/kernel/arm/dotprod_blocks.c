// The types in blocks of 256 or with minimums, with sdot. i8mm decodes them with the same code, so its
// entries are here too.
#define WF_LEVEL dotprod
#define OCTET_TILES 0
#define HAS_OWN_PRODUCTS(type) (is_short_type(type) || wf_has_long_blocks(type))
#include "kernel/arm/long_gemv.h"
#include "kernel/levels.h"
#include "kernel/simd/block_matmul.h"

static WF_INLINE void add_octet(wide_sums runs, const wide_strip *w, const long_input *x, size_t octet,
                                bool first) {
    UNROLLED for (size_t j = 0; j < 2; j++) FOR_WIDE(t, v) {
        runs[t][v] = vi_add_quad(first && j == 0 ? loaded_zero() : runs[t][v], w->quants[octet][v][j],
                                 x[t].quants, 2 * octet + j);
        MATERIALIZE_FOR_GCC(runs[t][v]);
    }
}

static WF_INLINE void sort_sums(wide_sums dots) { (void)dots; }

static void add_last_tokens(const strip *s, method m) {
    const size_t n_tiled = s->n_tokens / WIDE_TOKENS * WIDE_TOKENS;
    strip rest = *s;
    rest.input = (const long_input *)s->input + n_tiled;
    rest.out += n_tiled * WF_PANEL_ROWS;
    rest.n_tokens -= n_tiled;
    (m.run_quads == 8 ? long_tiles_by_8_dotprod : long_tiles_by_4_dotprod)(&rest, m);
}

static void long_tiles_dotprod(const strip *s, method m) {
    add_whole_tiles(s, m);
    add_last_tokens(s, m);
}

static void long_tiles_i8mm(const strip *s, method m) {
    wf_long_tiles_i8mm(s, m);
    add_last_tokens(s, m);
}

#define DEFINE_LONG_PRODUCTS(name, type, n_values, n_points, ...)                                            \
    static void gemv_##name##_long_dotprod(const wf_product *p) {                                            \
        if (n_points)                                                                                        \
            gemv_##name##_dotprod(p);                                                                        \
        else if ((n_values) == WF_LONG_GROUP)                                                                \
            long_gemv(p, type);                                                                              \
    }                                                                                                        \
    static void gemm_##name##_long_dotprod(const wf_product *p) {                                            \
        for_each_strip_dotprod(p, type, decode_##name##_dotprod, long_tiles_dotprod);                        \
    }                                                                                                        \
    static void gemm_##name##_long_i8mm(const wf_product *p) {                                               \
        for_each_strip_dotprod(p, type, decode_##name##_dotprod, long_tiles_i8mm);                           \
    }
WF_BLOCK_TYPES(DEFINE_LONG_PRODUCTS)

// A lone token's input is the same at both levels, and so is gemv.
#define FILL_LONG(level, input, name, type, n_values)                                                        \
    if ((n_values) == WF_LONG_GROUP) {                                                                       \
        static const wf_matmul entry = {input,                                                               \
                                        WF_SLOT(wf_pack_##name),                                             \
                                        wf_unpack_##name,                                                    \
                                        WF_SLOT(gemv_##name##_long_dotprod),                                 \
                                        WF_SLOT(gemm_##name##_long_##level),                                 \
                                        LEVEL_SLOT(outliers_##name)};                                        \
        k->matmul[type] = &entry;                                                                            \
    }
#define FILL_DOTPROD(name, type, n_values, n_points, ...)                                                    \
    FILL_LONG(dotprod, (n_points) ? &GRID_INPUT : &LONG_INPUT, name, type, n_values)
#define FILL_I8MM(name, type, n_values, n_points, ...)                                                       \
    FILL_LONG(i8mm, (n_points) ? &wf_input_grid_pairs : &wf_input_long_pairs, name, type, n_values)

void wf_fill_dotprod_blocks(wf_kernels *k) {
    fill_blocks(k);
    WF_BLOCK_TYPES(FILL_DOTPROD)
}

void wf_fill_i8mm_blocks(wf_kernels *k) { WF_BLOCK_TYPES(FILL_I8MM) }
