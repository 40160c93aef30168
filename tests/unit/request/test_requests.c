// Requests through weft.h. What they must give comes from the lower level: a sequence, sampled by hand.
#include "../engine/tiny.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define OPTIONS(...) (&(weft_request_options){.size = sizeof(weft_request_options), __VA_ARGS__})
#define PROMPT(n) (&(weft_input){.tokens = tokens, .n_tokens = (n)})
#define ENDLESS "\"temperature\": 0, \"ignore_eos\": true"

static const char TEMPLATE[] = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<assistant>";
static const weft_sampling GREEDY = {.size = sizeof GREEDY, .never_end = true};

static void sample_by_hand(weft_token *out, size_t n, const weft_token *prompt, size_t n_prompt,
                           const weft_sampling *sampling) {
    weft_engine *e = new_engine(512, 0);
    weft_sequence *s = new_sequence(e, prompt, n_prompt);
    for (size_t i = 0; i < n; i++) {
        assert_ok(weft_sequence_sample(s, sampling, &out[i], &err));
        assert_ok(weft_sequence_append(s, &out[i], 1, &err));
    }
    weft_engine_free(e);
}

static weft_request *run(weft_engine *e, const weft_request_options *options) {
    weft_request *r;
    assert_ok(weft_request_new(&r, e, options, &err));
    assert_ok(weft_request_finish(r, &err));
    return r;
}

static const weft_event *next(weft_request *r, weft_event_kind kind) {
    const weft_event *event;
    do assert_ok(weft_request_next(r, -1, &event, &err));
    while (event->kind != kind && event->kind != WEFT_EVENT_END);
    assert_int_equal(event->kind, kind);
    return event;
}

static void each_choice_is_what_a_sequence_gives(void **state) {
    (void)state;
    weft_engine *e = new_engine(512, 0);
    weft_request *r = run(
        e, OPTIONS(.json = "{\"n\": 3, \"top_k\": 5, \"max_tokens\": 20, \"ignore_eos\": true}",
                   .prompt = PROMPT(70),
                   .defaults = "{\"seed\": \"18446744073709551615\", \"top_k\": 2, \"temperature\": 1.5}"));
    weft_sampling sampling = {.size = sizeof sampling};
    assert_ok(weft_model_sampling(model, &sampling, &err));
    sampling.seed = UINT64_MAX, sampling.top_k = 5, sampling.temperature = 1.5f, sampling.never_end = true;
    assert_int_equal(weft_request_reply_count(r), 3);
    for (; sampling.choice < 3; sampling.choice++) {
        weft_token wanted[20];
        sample_by_hand(wanted, 20, tokens, 70, &sampling);
        const weft_reply *reply = weft_request_reply(r, sampling.choice);
        assert_int_equal(reply->finish, WEFT_FINISH_LENGTH);
        assert_int_equal(reply->n_tokens, 20);
        assert_memory_equal(reply->tokens, wanted, sizeof wanted);
    }
    assert_null(weft_request_reply(r, 3));
    weft_request_free(r);
    weft_engine_free(e);
}

static void prompts_are_reused_within_a_scope_and_give_way_to_sequences(void **state) {
    (void)state;
    weft_engine *e = new_engine(256, 0);
    const struct {
        uint64_t scope;
        size_t n_cached;
    } turns[] = {{1, 0}, {1, 99}, {2, 0}};
    for (size_t i = 0; i < 3; i++) {
        weft_request *r = run(e, OPTIONS(.json = "{\"max_tokens\": 0}", .prompt = PROMPT(100),
                                         .scope = turns[i].scope, .keeps_logits = true));
        assert_int_equal(weft_request_reply(r, 0)->usage.n_cached, turns[i].n_cached);
        if (i == 2) { // the two idle prompts hold all four pages
            weft_engine_lock(e);
            weft_sequence *s = new_sequence(e, tokens, 100);
            assert_memory_equal(logits_of(s), weft_request_reply(r, 0)->logits, n_vocab * sizeof(float));
            weft_engine_unlock(e);
        }
        weft_request_free(r);
    }
    weft_engine_free(e);
}

static void *cancel(void *request) {
    weft_request_cancel(request);
    return NULL;
}

static void a_wait_ends_by_time_or_by_another_thread(void **state) {
    (void)state;
    weft_engine *e = new_engine(512, 0);
    weft_engine_lock(e); // so that nothing is generated
    weft_request *r;
    const weft_event *event;
    assert_ok(weft_request_new(&r, e, OPTIONS(.json = "{\"n\": 2}", .prompt = PROMPT(5)), &err));
    assert_ok(weft_request_next(r, 1, &event, &err));
    assert_int_equal(event->kind, WEFT_EVENT_NONE);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel, r), 0);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(next(r, WEFT_EVENT_FINISH)->reply, i);
        assert_int_equal(weft_request_reply(r, i)->finish, WEFT_FINISH_CANCELLED);
    }
    next(r, WEFT_EVENT_END);
    next(r, WEFT_EVENT_END);
    pthread_join(thread, NULL);
    weft_engine_unlock(e);
    weft_request_free(r);
    weft_engine_free(e);
}

typedef struct {
    weft_engine *engine;
    size_t n_prompt;
    weft_token got[40];
    pthread_t thread;
} client;

static void *be_client(void *user) {
    client *c = user;
    weft_request *r;
    if (weft_request_new(&r, c->engine,
                         OPTIONS(.json = "{\"max_tokens\": 40, " ENDLESS "}", .prompt = PROMPT(c->n_prompt)),
                         NULL) == WEFT_OK &&
        weft_request_finish(r, NULL) == WEFT_OK)
        memcpy(c->got, weft_request_reply(r, 0)->tokens, sizeof c->got);
    weft_request_free(r);
    return NULL;
}

static void threads_share_a_small_context_with_embeddings(void **state) {
    (void)state;
    weft_engine *e = new_engine(256, 0);
    const weft_embed_options pooled = {.size = sizeof pooled, .pooling = WEFT_POOL_MEAN};
    float *alone, *among;
    assert_ok(weft_embed(e, PROMPT(90), 1, &pooled, &alone, NULL, &err));
    client clients[6] = {0};
    for (size_t i = 0; i < 6; i++) {
        clients[i] = (client){.engine = e, .n_prompt = 30 + 25 * i};
        assert_int_equal(pthread_create(&clients[i].thread, NULL, be_client, &clients[i]), 0);
    }
    assert_ok(weft_embed(e, PROMPT(90), 1, &pooled, &among, NULL, &err));
    assert_memory_equal(alone, among, weft_model_embedding_size(model) * sizeof *alone);
    for (client *c = clients; c < clients + 6; c++) {
        weft_token wanted[40];
        sample_by_hand(wanted, 40, tokens, c->n_prompt, &GREEDY);
        pthread_join(c->thread, NULL);
        assert_memory_equal(c->got, wanted, sizeof wanted);
    }
    weft_free(alone);
    weft_free(among);
    weft_engine_free(e);
}

static void a_full_chat_goes_on_behind_a_shorter_conversation(void **state) {
    (void)state;
    weft_engine *e = new_engine(128, 0);
    weft_template *t;
    assert_ok(weft_template_new(&t, model, TEMPLATE, &err));
    static const char LONG[] = "[{\"role\": \"user\", \"content\": \"The tide comes in, and the tide goes "
                               "out again, twice in a day.\"}]";
    static const char SHORT[] = "[{\"role\": \"user\", \"content\": \"Tide?\"}]";
    weft_request *r;
    assert_ok(weft_request_new(&r, e, OPTIONS(.json = LONG, .defaults = "{" ENDLESS "}", .chat_template = t),
                               &err));
    assert_fails(weft_request_continue(r, SHORT, &err), WEFT_BAD_ARGUMENT, "has just filled the context");
    next(r, WEFT_EVENT_CONTEXT_FULL);
    const weft_reply *reply = weft_request_reply(r, 0);
    const size_t n_first = reply->n_tokens;
    assert_int_equal(reply->usage.n_prompt + n_first, 129);
    assert_fails(weft_request_continue(r, LONG, &err), WEFT_CONTEXT_FULL, "129 tokens");
    assert_ok(weft_request_continue(r, SHORT, &err));
    assert_ok(weft_request_finish(r, &err));
    assert_int_equal(reply->finish, WEFT_FINISH_LENGTH);
    assert_int_equal(reply->usage.n_prompt + reply->n_tokens, 129);
    assert_true(reply->n_tokens > n_first);

    weft_token *prompt, all[129], wanted[129];
    size_t n_prompt;
    assert_ok(weft_template_render(t, &(weft_conversation){.size = sizeof(weft_conversation), .json = SHORT},
                                   NULL, NULL, &prompt, &n_prompt, &err));
    memcpy(all, prompt, n_prompt * sizeof *all);
    memcpy(all + n_prompt, reply->tokens, n_first * sizeof *all);
    sample_by_hand(wanted, reply->n_tokens - n_first, all, n_prompt + n_first, &GREEDY);
    assert_memory_equal(reply->tokens + n_first, wanted, (reply->n_tokens - n_first) * sizeof *wanted);
    weft_free(prompt);
    weft_request_free(r);
    weft_template_free(t);
    weft_engine_free(e);
}

static void a_request_follows_the_conversation_of_another(void **state) {
    (void)state;
    weft_engine *e = new_engine(256, 0);
    weft_template *t;
    assert_ok(weft_template_new(&t, model, TEMPLATE, &err));
    weft_request *first =
        run(e, OPTIONS(.json = "{\"grammar\": \"root ::= \\\"Salt.\\\"\"}",
                       .messages = &(weft_message){"user", "Sea?"}, .n_messages = 1, .chat_template = t));
    char *text;
    assert_ok(weft_request_prompt(model,
                                  OPTIONS(.follows = first, .messages = &(weft_message){"user", "Why?"},
                                          .n_messages = 1, .chat_template = t),
                                  &text, NULL, NULL, NULL, &err));
    assert_string_equal(text, "<user>Sea?<assistant>Salt.<user>Why?<assistant>");
    weft_free(text);
    weft_request *second =
        run(e, OPTIONS(.follows = first, .messages = &(weft_message){"user", "Why?"}, .n_messages = 1));
    weft_request_free(first);
    assert_string_equal(weft_request_reply(second, 0)->text, "Salt.");
    weft_request_free(second);
    weft_template_free(t);
    weft_engine_free(e);
}

static void a_refusal_names_its_field(void **state) {
    (void)state;
    static const struct {
        const char *json, *field, *words;
        weft_status status;
        bool is_mistyped;
    } cases[] = {
        {"{\"prompt\": \"a\", \"temprature\": 1}", "temprature", "is not a field", WEFT_BAD_ARGUMENT, true},
        {"{\"prompt\": \"a\", \"top_p\": \"1\"}", "top_p", "must be a number", WEFT_BAD_ARGUMENT, true},
        {"{\"prompt\": \"a\", \"top_p\": 2}", "top_p", "must be at most 1", WEFT_BAD_ARGUMENT, false},
        {"{\"prompt\": [1, 2, 3, 4, 5]}", "prompt", "(5 tokens) exceeds", WEFT_CONTEXT_FULL, false},
        {"{\"prompt\": [1, 99999]}", "prompt[1]", "outside the vocabulary", WEFT_BAD_ARGUMENT, false},
        {"{\"prompt\": \"a\", \"messages\": []}", "messages", "cannot be given with", WEFT_BAD_ARGUMENT,
         false},
        {"{}", "messages", "is required", WEFT_BAD_ARGUMENT, false},
        {"[{\"role\": \"user\", \"content\": \"a\"}]", "", "no chat template", WEFT_UNSUPPORTED, false},
        {"{", "", "is not JSON", WEFT_BAD_ARGUMENT, false},
    };
    weft_engine *e = new_engine(4, 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        weft_request *r;
        weft_refusal refusal;
        assert_fails(weft_request_new(&r, e, OPTIONS(.json = cases[i].json, .refusal = &refusal), &err),
                     cases[i].status, cases[i].words);
        assert_null(r);
        assert_string_equal(refusal.field, cases[i].field);
        assert_int_equal(refusal.is_mistyped, cases[i].is_mistyped);
        assert_int_equal(refusal.n_prompt_tokens, cases[i].status == WEFT_CONTEXT_FULL ? 5 : 0);
    }
    weft_engine_free(e);
}

static void every_sampling_option_reaches_its_own_field(void **state) {
    (void)state;
    weft_engine *e = new_engine(64, 0);
    weft_sampling usual = {.size = sizeof usual};
    assert_ok(weft_model_sampling(model, &usual, &err));
    const weft_sampling_option *o;
    for (size_t i = 0; (o = weft_sampling_option_at(i)); i++) {
        char json[128];
        const double value = o->is_whole ? 7 : o->max > 1 ? 1.5 : 0.5;
        snprintf(json, sizeof json, "{\"max_tokens\": 1, \"%s\": %g}", o->name, value);
        weft_request *r = run(e, OPTIONS(.json = json, .prompt = PROMPT(3)));
        for (size_t j = 0; weft_sampling_option_at(j); j++)
            assert_true(weft_sampling_value(weft_request_reply(r, 0)->sampling, j) ==
                        (j == i ? value : weft_sampling_value(&usual, j)));
        weft_request_free(r);
    }
    weft_engine_free(e);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_choice_is_what_a_sequence_gives),
        cmocka_unit_test(prompts_are_reused_within_a_scope_and_give_way_to_sequences),
        cmocka_unit_test(a_wait_ends_by_time_or_by_another_thread),
        cmocka_unit_test(threads_share_a_small_context_with_embeddings),
        cmocka_unit_test(a_full_chat_goes_on_behind_a_shorter_conversation),
        cmocka_unit_test(a_request_follows_the_conversation_of_another),
        cmocka_unit_test(a_refusal_names_its_field),
        cmocka_unit_test(every_sampling_option_reaches_its_own_field),
    };
    return cmocka_run_group_tests(tests, open_model, free_model);
}
