// Engines that share threads, and the memory that is planned for them.
#include "tiny.h"

#include "base/size.h"
#include "engine/footprint.h"

#include <pthread.h>
#include <stdlib.h>

// Dense, with windows, and recurrent.
static const char *const PATHS[] = {WEFT_FIXTURES "/tiny-llama", WEFT_FIXTURES "/tiny-gemma4",
                                    WEFT_FIXTURES "/tiny-qwen35"};
enum { N_MODELS = WF_COUNT(PATHS), N_STEPS = 60 };

typedef struct {
    const char *path;
    weft_threads *threads;
    size_t n_batch_threads;
    float logits[N_STEPS][8];
    weft_status status;
    pthread_t thread;
} run;

static void *load_and_decode(void *user) {
    run *r = user;
    weft_model *m;
    weft_engine *engine = NULL;
    weft_sequence *s;
    const weft_model_options loading = {.size = sizeof loading, .threads = r->threads};
    const weft_engine_options running = {.size = sizeof running,
                                         .n_context = 1024,
                                         .n_batch_threads = r->n_batch_threads,
                                         .threads = r->threads};
    r->status = weft_model_open(&m, r->path, &loading, NULL);
    if (!r->status) r->status = weft_engine_new(&engine, m, &running, NULL);
    if (!r->status) r->status = weft_sequence_new(&s, engine, NULL);
    for (size_t i = 0; !r->status && i < N_STEPS; i++) {
        const float *logits;
        r->status = weft_sequence_append(s, (weft_token[20]){(weft_token)i, 7}, i % 10 ? 1 : 20, NULL);
        if (!r->status) r->status = weft_sequence_logits(s, &logits, NULL);
        if (!r->status) memcpy(r->logits[i], logits, sizeof r->logits[i]);
    }
    weft_engine_free(engine);
    weft_model_free(m);
    return NULL;
}

static weft_threads *new_threads(void) {
    weft_threads *threads;
    assert_ok(
        weft_threads_new(&threads, &(weft_threads_options){sizeof(weft_threads_options), 3, NULL}, &err));
    return threads;
}

static void sharing_threads_changes_no_logit(void **state) {
    (void)state;
    weft_threads *threads = new_threads();
    run alone[N_MODELS], shared[N_MODELS];
    for (size_t i = 0; i < N_MODELS; i++) {
        alone[i] = (run){.path = PATHS[i]};
        load_and_decode(&alone[i]);
        assert_int_equal(alone[i].status, WEFT_OK);
        shared[i] = (run){PATHS[i], threads, .n_batch_threads = i};
    }
    for (run *r = shared; r < shared + N_MODELS; r++)
        assert_int_equal(pthread_create(&r->thread, NULL, load_and_decode, r), 0);
    for (size_t i = 0; i < N_MODELS; i++) {
        pthread_join(shared[i].thread, NULL);
        assert_int_equal(shared[i].status, WEFT_OK);
        assert_memory_equal(shared[i].logits, alone[i].logits, sizeof alone[i].logits);
    }
    weft_threads_free(threads);
    const weft_threads_options faulty = {.size = sizeof faulty, .numa = "both"};
    assert_fails(weft_threads_new(&threads, &faulty, &err), WEFT_BAD_ARGUMENT, "'both'");
}

// More requests than run together, with more tokens than the cache holds.
static void fill_cache(weft_engine *engine) {
    weft_request *requests[24];
    uint64_t seed = 1;
    for (size_t i = 0; i < WF_COUNT(requests); i++) {
        for (size_t k = 0; k < N_TOKENS; k++) tokens[k] = (weft_token)(wf_random_next(&seed) % 4 + 5);
        const weft_request_options o = {.size = sizeof o,
                                        .json = "{\"max_tokens\": 8, \"ignore_eos\": true}",
                                        .prompt = &(weft_input){.tokens = tokens, .n_tokens = 8 * (i + 1)}};
        assert_ok(weft_request_new(&requests[i], engine, &o, &err));
    }
    for (size_t i = 0; i < WF_COUNT(requests); i++) {
        assert_ok(weft_request_finish(requests[i], &err));
        weft_request_free(requests[i]);
    }
}

static void a_full_cache_stays_within_its_plan(void **state) {
    (void)state;
    weft_threads *threads = new_threads();
    for (size_t i = 0; i < N_MODELS; i++) {
        weft_engine_options o = {
            .size = sizeof o, .n_context = 1024, .lookup_drafts = true, .threads = threads};
        wf_footprint plan;
        weft_engine *engine;
        assert_ok(wf_model_prepare(&model, PATHS[i], NULL, &err));
        assert_fails(wf_plan_footprint(&plan, &o, model, 100000, 1, &err), WEFT_NO_MEMORY, "1024 tokens");
        assert_ok(wf_plan_footprint(&plan, &o, model, 64 << 20, 0.25, &err));
        assert_ok(wf_model_load(model, NULL, &o, &err));
        assert_ok(weft_engine_new(&engine, model, &o, &err));
        assert_int_equal(wf_engine_page_bytes(engine), 0);
        fill_cache(engine);
        const size_t n_planned = plan.most_bytes - plan.fixed_bytes;
        assert_in_range(wf_engine_page_bytes(engine), n_planned / 8, n_planned);
        weft_engine_free(engine);
        weft_model_free(model);
    }
    weft_threads_free(threads);
}

int main(void) {
    setenv("WEFT_OVERSUBSCRIBE", "1", true);
    const struct CMUnitTest tests[] = {cmocka_unit_test(sharing_threads_changes_no_logit),
                                       cmocka_unit_test(a_full_cache_stays_within_its_plan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
