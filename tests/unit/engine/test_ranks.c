// Ranks, here threads, give the logits of one process, whatever happens to the leader's cache.
#include "engine/ranks.h"

#include "base/size.h"
#include "engine/inspect.h"
#include "engine/prompts/digest.h"
#include "engine/tiny.h"

#include <pthread.h>
#include <stdio.h>

enum { MOST_RANKS = 5, BATCH = 96 };

typedef struct {
    wf_team team;
    weft_model *model;
    pthread_t thread;
    const uint8_t *bytes;
    size_t n_bytes;
    bool disagrees;
    weft_status status;
    weft_error err;
} rank;

static rank ranks[MOST_RANKS];
static pthread_barrier_t barrier;

static void gather(void *user, uint8_t *bytes, const size_t *starts, bool leader_only) {
    rank *own = user;
    own->bytes = bytes;
    own->n_bytes = starts[own->team.n_ranks];
    pthread_barrier_wait(&barrier);
    for (size_t r = 0; r < own->team.n_ranks; r++) {
        own->disagrees |= ranks[r].n_bytes != own->n_bytes;
        if (r != own->team.rank && (!leader_only || own == ranks))
            memcpy(bytes + starts[r], ranks[r].bytes + starts[r], starts[r + 1] - starts[r]);
    }
    pthread_barrier_wait(&barrier);
}

static void broadcast(void *user, void *bytes, size_t n_bytes) {
    size_t starts[MOST_RANKS + 1] = {0};
    for (size_t r = 1; r <= MOST_RANKS; r++) starts[r] = n_bytes;
    gather(user, bytes, starts, false);
}

static void *follow(void *context) {
    rank *r = context;
    r->status = wf_follow(r->model, 0, 0, &r->err);
    return NULL;
}

// The last rank leaves its weights in the file.
static void start_ranks(const char *path, size_t n) {
    assert_int_equal(pthread_barrier_init(&barrier, NULL, (unsigned)n), 0);
    for (size_t i = 0; i < n; i++) {
        rank *r = &ranks[i];
        *r = (rank){.team = {i, n, 1, gather, broadcast, r}};
        const weft_model_options options = {.size = sizeof options, .no_repack = i + 1 == n};
        assert_ok(wf_model_open_for(&r->model, path, &options, NULL, &r->team, &err));
        if (i > 0) assert_int_equal(pthread_create(&r->thread, NULL, follow, r), 0);
    }
}

static void end_ranks(void) {
    wf_dismiss(&ranks->team);
    for (rank *r = ranks; r < ranks + ranks->team.n_ranks; r++) {
        if (r > ranks) pthread_join(r->thread, NULL);
        assert_int_equal(r->status, WEFT_OK);
        assert_false(r->disagrees);
        weft_model_free(r->model);
    }
    pthread_barrier_destroy(&barrier);
}

static void absorb(void *digest, size_t position, const float *logits) {
    (void)position;
    *(uint64_t *)digest = wf_digest(*(uint64_t *)digest, logits, n_vocab * sizeof *logits);
}

static void go_on(uint64_t *digest, weft_sequence *s, const weft_token *more, size_t n) {
    assert_ok(weft_sequence_append(s, more, n, &err));
    absorb(digest, 0, logits_of(s));
}

static uint64_t generate(const weft_model *m) {
    const weft_engine_options options = {
        .size = sizeof options, .n_threads = 1, .n_context = 1024, .n_batch = BATCH, .lookup_drafts = true};
    weft_engine *engine;
    assert_ok(weft_engine_new(&engine, m, &options, &err));
    uint64_t digest = 0;
    weft_sequence *s = new_sequence(engine, tokens, 150), *copy;
    weft_sequence_watch(s, 20, absorb, &digest); // more rows than one slice of logits
    logits_of(s);
    assert_ok(weft_sequence_fork(&copy, s, &err));
    assert_ok(weft_sequence_append(copy, tokens + 7, 3, &err));
    go_on(&digest, s, tokens + 10, 20);
    absorb(&digest, 0, logits_of(copy));
    for (size_t i = 30; i < 40; i++) go_on(&digest, s, tokens + i, 1); // a repeat, which is drafted
    assert_true(wf_sequence_drafts(s).n_accepted > 0);

    weft_sequence_truncate(copy, 60);
    float rows[8 * 256];
    assert_in_range(weft_model_width(m), 1, 256);
    for (size_t i = 0; i < WF_COUNT(rows); i++) rows[i] = (float)(i % 13) / 16;
    assert_ok(weft_sequence_append_embeddings(copy, rows, 8, &err));
    go_on(&digest, copy, tokens, 2);
    weft_sequence_truncate(s, 0);
    go_on(&digest, s, tokens + 50, 3); // on a used page of state
    weft_engine_free(engine);
    return digest;
}

static uint64_t read_texts(const weft_model *m) {
    const weft_engine_options options = {.size = sizeof options, .n_threads = 1};
    const weft_embed_options pooling = {.size = sizeof pooling, .pooling = WEFT_POOL_MEAN};
    const weft_input texts[] = {{.tokens = tokens, .n_tokens = 20}, {.tokens = tokens + 20, .n_tokens = 5}};
    const size_t n_scores = weft_model_score_count(m);
    weft_engine *engine;
    float *out;
    assert_ok(weft_engine_new(&engine, m, &options, &err));
    assert_ok(n_scores ? weft_rerank(engine, &texts[1], texts, 2, NULL, &out, NULL, &err)
                       : weft_embed(engine, texts, 2, &pooling, &out, NULL, &err));
    const uint64_t digest = wf_digest(0, out, 2 * (n_scores ? n_scores : weft_model_width(m)) * sizeof *out);
    weft_free(out);
    weft_engine_free(engine);
    return digest;
}

static void expect_same(const char *name, size_t n_ranks, uint64_t (*run)(const weft_model *)) {
    char path[512];
    snprintf(path, sizeof path, WEFT_FIXTURES "/%s", name);
    open_model_at(path);
    start_ranks(path, n_ranks);
    const uint64_t split = run(ranks->model);
    end_ranks();
    if (split != run(model)) fail_msg("%s differs on %zu ranks", name, n_ranks);
    weft_model_free(model);
}

static void every_kind_of_layer_gives_the_same_logits(void **state) {
    (void)state;
    static const char *const NAMES[] = {"tiny-llama",      "tiny-llama-odd",  "tiny-gpt2",    "tiny-phi3",
                                        "tiny-gemma4",     "tiny-gemma4-moe", "tiny-gpt-oss", "tiny-lfm2-moe",
                                        "tiny-qwen35-moe", "tiny-mistral",    "heads/qwen35"};
    for (size_t i = 0; i < WF_COUNT(NAMES); i++) expect_same(NAMES[i], 2 + i % 4, generate);
}

static void and_the_same_embeddings_and_scores(void **state) {
    (void)state;
    expect_same("tiny-qwen35", 2, read_texts);
    expect_same("encoders/nomic-bert-moe", 3, read_texts);
    expect_same("encoders/bert-reranker", 2, read_texts);
}

static void a_second_engine_is_refused_until_the_first_is_freed(void **state) {
    (void)state;
    start_ranks(WEFT_FIXTURES "/tiny-llama", 2);
    weft_engine *first, *second;
    assert_ok(weft_engine_new(&first, ranks->model, NULL, &err));
    assert_int_equal(weft_engine_new(&second, ranks->model, NULL, &err), WEFT_UNSUPPORTED);
    weft_engine_free(first);
    assert_ok(weft_engine_new(&second, ranks->model, NULL, &err));
    weft_engine_free(second);
    end_ranks();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_layer_gives_the_same_logits),
        cmocka_unit_test(and_the_same_embeddings_and_scores),
        cmocka_unit_test(a_second_engine_is_refused_until_the_first_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
