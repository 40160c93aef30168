// A long word is merged in windows. Its pieces are those of the definition, which sees all of it at once.
#include "base/random.h"
#include "text/tokenizer/merge.h"
#include "text/utf8.h"
#include "unit.h"

#include <utf8proc.h>

enum { MAX_BYTES = 24000 };

static char word[MAX_BYTES];
static weft_error err;

// Joins the leftmost pair of the lowest rank, again and again. Returns the number of pieces.
static size_t merge_plainly(uint32_t *starts, size_t n_bytes, wf_rank_fn rank, const void *context) {
    static uint32_t ranks[MAX_BYTES];
    size_t n = 0;
    for (uint32_t at = 0; at < n_bytes; at += wf_utf8_read(word + at, n_bytes - at).n_bytes) starts[n++] = at;
    starts[n] = (uint32_t)n_bytes;
    for (size_t first = 0, end = n - 1;;) { // the pairs whose ranks are not known
        for (size_t i = first; i < end; i++)
            ranks[i] =
                rank(context, word + starts[i], starts[i + 1] - starts[i], starts[i + 2] - starts[i + 1]);
        size_t best = 0;
        for (size_t i = 1; i + 1 < n && ranks[best] > 0; i++) best = ranks[i] < ranks[best] ? i : best;
        if (n == 1 || ranks[best] == WF_NO_MERGE) return n;
        n--;
        memmove(starts + best + 1, starts + best + 2, (n - best) * sizeof *starts);
        memmove(ranks + best, ranks + best + 1, (n - best - 1) * sizeof *ranks);
        first = best - (best > 0);
        end = wf_min(best + 1, n - 1);
    }
}

static void expect_the_definition(size_t n_bytes, wf_rank_fn rank, const void *context) {
    static uint32_t starts[MAX_BYTES + 1];
    const size_t n_pieces = merge_plainly(starts, n_bytes, rank, context);
    wf_merger m = {0};
    assert_ok(wf_merge(&m, (wf_string){word, n_bytes}, rank, context, &err));
    assert_int_equal(m.n_pieces, n_pieces);
    assert_memory_equal(m.ends.data, starts + 1, n_pieces * sizeof *starts);
    wf_merger_clear(&m);
}

static uint32_t rank_at_random(const void *context, const char *left, size_t n_left, size_t n_right) {
    uint64_t hash = *(const uint64_t *)context + n_left;
    for (size_t i = 0; i < n_left + n_right; i++) hash = hash * 31 + (uint8_t)left[i];
    const uint32_t rank = (uint32_t)(wf_random_next(&hash) % 16);
    return rank < 12 && n_left + n_right <= 24 ? rank : WF_NO_MERGE;
}

static void any_ranks(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 6; round++) {
        enum { N_BYTES = 9000 };
        for (size_t i = 0; i < N_BYTES; i++) word[i] = "a\xC3\xA9"[wf_random_next(&seed) % (1 + round % 3)];
        expect_the_definition(N_BYTES, rank_at_random, &round);
    }
}

static uint32_t rank_later_first(const void *context, const char *left, size_t n_left, size_t n_right) {
    (void)context;
    return n_left + n_right == 6 ? 0xFFFF - (uint32_t)wf_utf8_read(left, n_left).code_point : WF_NO_MERGE;
}

// Rising characters pair up from the word's end, so its length decides the very first piece.
static void the_end_can_change_every_piece(void **state) {
    (void)state;
    for (size_t n = 5000; n < 5002; n++) {
        for (size_t i = 0; i < n; i++)
            utf8proc_encode_char((int32_t)(0x4E00 + i), (utf8proc_uint8_t *)word + 3 * i);
        expect_the_definition(3 * n, rank_later_first, NULL);
    }
}

static uint32_t rank_doubling(const void *context, const char *left, size_t n_left, size_t n_right) {
    (void)context;
    (void)left;
    return n_left == n_right ? (uint32_t)n_left - 1 : WF_NO_MERGE;
}

static void a_piece_can_outgrow_the_window(void **state) {
    (void)state;
    memset(word, ' ', MAX_BYTES);
    wf_merger m = {0};
    assert_ok(wf_merge(&m, (wf_string){word, 16384 + 4096 + 1}, rank_doubling, NULL, &err));
    assert_int_equal(m.n_pieces, 3);
    assert_memory_equal(m.ends.data, ((uint32_t[]){16384, 20480, 20481}), 3 * sizeof(uint32_t));
    wf_merger_clear(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_ranks),
        cmocka_unit_test(the_end_can_change_every_piece),
        cmocka_unit_test(a_piece_can_outgrow_the_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
