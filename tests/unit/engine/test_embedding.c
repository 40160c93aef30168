// The tiny encoders against their references, and the promises of weft_embed and weft_rerank.
#include "tiny.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>

enum { N_TEXTS = 5, LONG_TEXT = 1 };

static const char *const ENCODERS[] = {"bert",           "bert-reranker",  "xlm-roberta-classifier",
                                       "nomic-bert",     "nomic-bert-moe", "jina-bert",
                                       "jina-bert-code", "qwen3"};
enum { N_ENCODERS = sizeof ENCODERS / sizeof *ENCODERS };

typedef struct {
    weft_model *model;
    weft_engine *engine;
    json_t *reference;
    weft_input texts[N_TEXTS];
    size_t width;
} encoder;

static weft_input text_of(const json_t *string) {
    return (weft_input){.bytes = json_string_value(string), .n_bytes = json_string_length(string)};
}

static encoder open_encoder(const char *name, size_t n_batch, size_t n_threads) {
    char path[1024];
    encoder e = {0};
    snprintf(path, sizeof path, WEFT_FIXTURES "/encoders/%s", name);
    assert_ok(weft_model_open(&e.model, path, NULL, &err));
    const weft_engine_options options = {.size = sizeof options,
                                         .n_threads = n_threads,
                                         .n_batch = n_batch,
                                         .key_type = "f32",
                                         .value_type = "f32"};
    assert_ok(weft_engine_new(&e.engine, e.model, &options, &err));
    snprintf(path, sizeof path, WEFT_FIXTURES "/encoders/%s/reference.json", name);
    e.reference = json_load_file(path, 0, NULL);
    assert_int_equal(json_array_size(json_object_get(e.reference, "texts")), N_TEXTS);
    for (size_t i = 0; i < N_TEXTS; i++)
        e.texts[i] = text_of(json_array_get(json_object_get(e.reference, "texts"), i));
    e.width = weft_model_embedding_size(e.model);
    return e;
}

static void close_encoder(encoder *e) {
    json_decref(e->reference);
    weft_engine_free(e->engine);
    weft_model_free(e->model);
}

static float *embed(weft_engine *engine, const weft_input *texts, size_t n, weft_pooling pooling) {
    const weft_embed_options options = {.size = sizeof options, .pooling = pooling, .truncate = true};
    float *vectors;
    assert_ok(weft_embed(engine, texts, n, &options, &vectors, NULL, &err));
    return vectors;
}

// Within 1e-4 of the range of all that is expected. Frees `got`.
static void assert_matches(float *got, const json_t *rows, size_t width, const char *name, const char *what) {
    double low = INFINITY, high = -INFINITY, worst = 0;
    assert_int_equal(json_array_size(rows), N_TEXTS);
    assert_int_equal(json_array_size(json_array_get(rows, 0)), width);
    for (size_t i = 0; i < N_TEXTS * width; i++) {
        const double want = json_number_value(json_array_get(json_array_get(rows, i / width), i % width));
        low = fmin(low, want);
        high = fmax(high, want);
        worst = fmax(worst, fabs(got[i] - want));
    }
    weft_free(got);
    if (worst > 1e-4 * (high - low))
        fail_msg("%s, %s: off by %g of the range", name, what, worst / (high - low));
}

static void every_pooling_matches_the_reference(void **state) {
    (void)state;
    static const char *const KEYS[] = {
        [WEFT_POOL_MEAN] = "mean", [WEFT_POOL_FIRST] = "cls", [WEFT_POOL_LAST] = "last"};
    for (size_t i = 0; i < N_ENCODERS; i++) {
        encoder e = open_encoder(ENCODERS[i], 0, 1);
        assert_int_equal(weft_engine_context_size(e.engine),
                         json_integer_value(json_object_get(e.reference, "limit")));
        for (weft_pooling p = WEFT_POOL_MEAN; p <= WEFT_POOL_LAST; p++)
            assert_matches(embed(e.engine, e.texts, N_TEXTS, p), json_object_get(e.reference, KEYS[p]),
                           e.width, ENCODERS[i], KEYS[p]);
        close_encoder(&e);
    }
}

static void scores_match_the_reference(void **state) {
    (void)state;
    const weft_embed_options options = {.size = sizeof options, .truncate = true};
    for (size_t i = 1; i <= 2; i++) {
        encoder e = open_encoder(ENCODERS[i], 0, 1);
        const json_t *queries = json_object_get(e.reference, "queries");
        assert_true(json_array_size(queries) > 1);
        for (size_t q = 0; q < json_array_size(queries); q++) {
            const weft_input query = text_of(json_array_get(queries, q));
            float *scores;
            assert_ok(weft_rerank(e.engine, query.n_bytes ? &query : NULL, e.texts, N_TEXTS, &options,
                                  &scores, NULL, &err));
            assert_matches(scores, json_array_get(json_object_get(e.reference, "scores"), q),
                           weft_model_score_count(e.model), ENCODERS[i], query.bytes);
        }
        close_encoder(&e);
    }
}

static void a_text_has_the_same_bits_in_any_company(void **state) {
    (void)state;
    for (size_t i = 0; i < N_ENCODERS; i++) {
        encoder wide = open_encoder(ENCODERS[i], 512, 1), narrow = open_encoder(ENCODERS[i], 23, 3);
        weft_input reversed[N_TEXTS];
        for (size_t t = 0; t < N_TEXTS; t++) reversed[t] = wide.texts[N_TEXTS - 1 - t];
        for (weft_pooling p = WEFT_POOL_MEAN; p <= WEFT_POOL_FIRST; p++) {
            float *all = embed(wide.engine, wide.texts, N_TEXTS, p),
                  *other = embed(narrow.engine, reversed, N_TEXTS, p);
            for (size_t t = 0; t < N_TEXTS; t++) {
                float *alone = embed(wide.engine, &wide.texts[t], 1, p);
                assert_memory_equal(all + t * wide.width, alone, wide.width * sizeof *all);
                assert_memory_equal(other + (N_TEXTS - 1 - t) * wide.width, alone, wide.width * sizeof *all);
                weft_free(alone);
            }
            weft_free(all);
            weft_free(other);
        }
        close_encoder(&wide);
        close_encoder(&narrow);
    }
}

static weft_input as_tokens(const encoder *e, weft_input text, unsigned flags) {
    weft_token *list;
    size_t n;
    assert_ok(weft_tokenize(e->model, text.bytes, text.n_bytes, flags, &list, &n, &err));
    return (weft_input){.tokens = list, .n_tokens = n};
}

static void tokens_give_what_their_text_does(void **state) {
    (void)state;
    encoder e = open_encoder("bert-reranker", 0, 1);
    const weft_input marked = {.bytes = "tide [SEP] in", .n_bytes = 13};
    const weft_input texts[] = {e.texts[LONG_TEXT], as_tokens(&e, e.texts[LONG_TEXT], WEFT_ADD_SPECIAL),
                                marked, as_tokens(&e, marked, WEFT_ADD_SPECIAL | WEFT_PARSE_SPECIAL)};
    float *vectors = embed(e.engine, texts, 4, WEFT_POOL_MEAN), *scores;
    assert_memory_equal(vectors, vectors + e.width, e.width * sizeof *vectors);
    assert_memory_equal(vectors + 2 * e.width, vectors + 3 * e.width, e.width * sizeof *vectors);

    const weft_input documents[] = {marked, as_tokens(&e, marked, 0)};
    assert_ok(weft_rerank(e.engine, &e.texts[0], documents, 2, NULL, &scores, NULL, &err));
    assert_memory_equal(scores, scores + 1, sizeof *scores);
    void *owned[] = {vectors, scores, (void *)texts[1].tokens, (void *)texts[3].tokens,
                     (void *)documents[1].tokens};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) weft_free(owned[i]);
    close_encoder(&e);
}

static bool count_and_stop(void *user, uint64_t done, uint64_t total) {
    assert_in_range(done, 1, total - 1);
    ++*(int *)user;
    return false;
}

static void a_failure_names_its_text_and_spoils_nothing(void **state) {
    (void)state;
    encoder e = open_encoder("qwen3", 23, 1);
    float *before = embed(e.engine, e.texts, N_TEXTS, WEFT_POOL_DEFAULT), *out;
    size_t lengths[N_TEXTS] = {0};
    int n_calls = 0;
    weft_embed_options options = {
        .size = sizeof options, .progress = count_and_stop, .progress_user = &n_calls};
    assert_fails(weft_embed(e.engine, e.texts, N_TEXTS, &options, &out, lengths, &err), WEFT_CONTEXT_FULL,
                 "at index 1");
    assert_null(out);
    assert_int_equal(n_calls, 0);
    for (size_t i = 0; i < N_TEXTS; i++)
        assert_int_equal(lengths[i], i > LONG_TEXT ? 0
                                                   : json_integer_value(json_array_get(
                                                         json_object_get(e.reference, "lengths"), i)));
    options.truncate = true;
    assert_fails(weft_embed(e.engine, e.texts, N_TEXTS, &options, &out, NULL, &err), WEFT_CANCELLED,
                 "cancelled");
    assert_int_equal(n_calls, 1);

    const weft_input bad[] = {{0}, {.tokens = tokens}, {.tokens = (weft_token[]){5000}, .n_tokens = 1}};
    static const char *const CAUSES[] = {"neither bytes nor tokens", "no tokens", "token 5000 is outside"};
    for (size_t i = 0; i < 3; i++)
        assert_fails(weft_embed(e.engine, &bad[i], 1, NULL, &out, NULL, &err), WEFT_BAD_ARGUMENT, CAUSES[i]);
    options.pooling = (weft_pooling)7;
    assert_fails(weft_embed(e.engine, e.texts, 1, &options, &out, NULL, &err), WEFT_BAD_ARGUMENT,
                 "pooling 7");
    assert_fails(weft_rerank(e.engine, e.texts, e.texts, 1, NULL, &out, NULL, &err), WEFT_UNSUPPORTED,
                 "no classifier");
    weft_free(embed(e.engine, NULL, 0, WEFT_POOL_DEFAULT));

    float *after = embed(e.engine, e.texts, N_TEXTS, WEFT_POOL_LAST);
    assert_memory_equal(before, after, N_TEXTS * e.width * sizeof *after);
    weft_free(before);
    weft_free(after);
    close_encoder(&e);
}

static void embedding_leaves_a_full_context_of_sequences_alone(void **state) {
    (void)state;
    weft_engine *plain = new_engine(128, 0), *shared = new_engine(128, 50);
    weft_sequence *want = new_sequence(plain, tokens, 128), *got = new_sequence(shared, tokens, 128);
    assert_ok(weft_engine_step(shared, &err));
    weft_free(embed(shared, &(weft_input){.tokens = tokens + 50, .n_tokens = 100}, 1, WEFT_POOL_LAST));
    assert_memory_equal(logits_of(got), logits_of(want), n_vocab * sizeof(float));
    weft_sequence_free(got);
    logits_of(new_sequence(shared, tokens, 128)); // all pages came back
    weft_engine_free(plain);
    weft_engine_free(shared);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pooling_matches_the_reference),
        cmocka_unit_test(scores_match_the_reference),
        cmocka_unit_test(a_text_has_the_same_bits_in_any_company),
        cmocka_unit_test(tokens_give_what_their_text_does),
        cmocka_unit_test(a_failure_names_its_text_and_spoils_nothing),
        cmocka_unit_test(embedding_leaves_a_full_context_of_sequences_alone),
    };
    return cmocka_run_group_tests(tests, open_model, free_model);
}
