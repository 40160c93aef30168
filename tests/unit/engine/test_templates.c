// Chat templates through weft.h. Most cases run on the published templates, where those are at hand.
#include "tiny.h"

#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define SAYS(role, content) "{\"role\":\"" role "\",\"content\":" content "}"
#define USER(text) SAYS("user", "\"" text "\"")
#define EXCHANGE USER("Hi") "," SAYS("assistant", "\"Hello\"")
#define PARTS(text) "[{\"type\":\"text\",\"text\":\"" text "\"}]"
#define WITH_TOOL(messages, text)                                                                            \
    "{\"messages\":[" messages "],\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"tide\","        \
    "\"description\":\"" text "\",\"parameters\":{\"type\":\"object\",\"properties\":{\"port" text "\":"     \
    "{\"type\":\"string\",\"description\":\"" text "\"}}}}}]}"
#define CALL(content, arguments, result)                                                                     \
    "{\"role\":\"assistant\",\"content\":" content ",\"tool_calls\":[{\"id\":\"call00001\",\"type\":"        \
    "\"function\",\"function\":{\"name\":\"tide\",\"arguments\":" arguments "}}]},{\"role\":\"tool\","       \
    "\"tool_call_id\":\"call00001\",\"name\":\"tide\",\"content\":" result "}"
#define CONTROL "<|end_of_text|>"

enum { CONTROL_ID = 511, MAX_TEMPLATES = 64, N_THREADS = 4 };

static struct {
    const char *name;
    const json_t *expected;
    weft_template *compiled;
} published[MAX_TEMPLATES];
static size_t n_published;
static json_t *recorded, *requests;

static int set_up(void **state) {
    open_model(state);
    setenv("SOURCE_DATE_EPOCH", "1709208000", true);
    recorded = json_load_file(WEFT_FIXTURES "/templates/published.json", 0, NULL);
    requests = json_load_file(WEFT_FIXTURES "/templates/requests.json", 0, NULL);
    assert_in_range(json_object_size(recorded), 40, MAX_TEMPLATES);
    for (void *it = json_object_iter(recorded); it; it = json_object_iter_next(recorded, it)) {
        static char path[1024], source[1 << 16];
        snprintf(path, sizeof path, WEFT_SHARED "/data/templates/%s.jinja", json_object_iter_key(it));
        FILE *file = fopen(path, "rb");
        if (!file) continue;
        source[fread(source, 1, sizeof source - 1, file)] = '\0';
        fclose(file);
        published[n_published].name = json_object_iter_key(it);
        published[n_published].expected = json_object_iter_value(it);
        assert_ok(weft_template_new(&published[n_published++].compiled, model, source, &err));
    }
    return 0;
}

static int tear_down(void **state) {
    for (size_t i = 0; i < n_published; i++) weft_template_free(published[i].compiled);
    json_decref(recorded);
    json_decref(requests);
    return free_model(state);
}

static void need_published(void **state) {
    (void)state;
    if (n_published == 0) skip();
    assert_int_equal(n_published, json_object_size(recorded));
}

// NULL on failure.
static char *render(const weft_template *t, const char *json, weft_error *error) {
    char *text;
    weft_template_render(t, &(weft_conversation){sizeof(weft_conversation), .json = json}, &text, NULL, NULL,
                         NULL, error);
    return text;
}

static uint32_t crc32(const char *text) {
    uint32_t crc = UINT32_MAX;
    for (; *text; text++) {
        crc ^= (uint8_t)*text;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    return ~crc;
}

typedef struct {
    json_t *requests;
    size_t n_wrong;
} comparison;

static void *compare_all(void *context) {
    comparison *c = context;
    size_t column = 0;
    for (void *it = json_object_iter(c->requests); it;
         it = json_object_iter_next(c->requests, it), column++) {
        char *json = json_dumps(json_object_iter_value(it), 0);
        for (size_t i = 0; i < n_published; i++) {
            weft_error error = {0};
            char *text = render(published[i].compiled, json, &error);
            const json_t *expected = json_array_get(published[i].expected, column);
            // Where jinja2 fails or leaves something out, weft has a prompt of its own.
            if (!text || (!json_is_null(expected) && crc32(text) != json_integer_value(expected))) {
                fprintf(stderr, "%s, %s: %.200s\n", published[i].name, json_object_iter_key(it),
                        text ? text : error.message);
                c->n_wrong++;
            }
            weft_free(text);
        }
        free(json);
    }
    return NULL;
}

static void published_templates_render_as_in_jinja2_on_any_thread(void **state) {
    need_published(state);
    assert_int_equal(json_object_size(requests), json_array_size(published[0].expected));
    pthread_t threads[N_THREADS];
    comparison results[N_THREADS];
    for (size_t i = 0; i < N_THREADS; i++) {
        results[i] = (comparison){json_deep_copy(requests), 0};
        assert_int_equal(pthread_create(&threads[i], NULL, compare_all, &results[i]), 0);
    }
    size_t n_wrong = 0;
    for (size_t i = 0; i < N_THREADS; i++) {
        pthread_join(threads[i], NULL);
        json_decref(results[i].requests);
        n_wrong += results[i].n_wrong;
    }
    assert_int_equal(n_wrong, 0);
}

// Wherever the first request shows `word`, the second must too; and if `is_same`, give the same prompt.
static void expect_like(const char *first, const char *second, const char *word, bool is_same) {
    size_t n_checked = 0;
    for (size_t i = 0; i < n_published; i++) {
        char *a = render(published[i].compiled, first, &err),
             *b = render(published[i].compiled, second, &err);
        if (a && strstr(a, word)) {
            n_checked++;
            if (!b || !strstr(b, word) || (is_same && strcmp(a, b) != 0))
                fail_msg("%s: %s", published[i].name, b ? b : err.message);
        }
        weft_free(a);
        weft_free(b);
    }
    assert_in_range(n_checked, n_published * 3 / 4, n_published);
}

static void every_form_of_a_request_reaches_the_model(void **state) {
    need_published(state);
    const char *plain = WITH_TOOL(EXCHANGE "," USER("Dutch"), "");
    expect_like(plain, WITH_TOOL(EXCHANGE "," SAYS("system", "\"Dutch\"") "," USER("Fruit?"), ""), "Dutch",
                false);
    expect_like(plain, WITH_TOOL(EXCHANGE "," USER("Fruit?") "," SAYS("developer", "\"Dutch\""), ""), "Dutch",
                false);
    expect_like(plain, WITH_TOOL(EXCHANGE "," SAYS("user", PARTS("Dutch")), ""), "Dutch", true);

    const char *opened = WITH_TOOL(SAYS("system", "\"Dutch\"") "," USER("Hi"), "");
    expect_like(opened, WITH_TOOL(SAYS("developer", "\"Dutch\"") "," USER("Hi"), ""), "Dutch", false);
    expect_like(opened,
                WITH_TOOL(SAYS("system", "\"A\"") "," SAYS("developer", "\"Dutch\"") "," USER("Hi"), ""),
                "Dutch", false);

    const char *called = WITH_TOOL(USER("Hi") "," CALL("\"\"", "{\"port\":\"Brest\"}", "\"Two\""), "");
    expect_like(called,
                WITH_TOOL(USER("Hi") "," CALL("\"\"", "\"{\\\"port\\\":\\\"Brest\\\"}\"", PARTS("Two")), ""),
                "Brest", true);
    expect_like(called, WITH_TOOL(USER("Hi") "," CALL("null", "{\"port\":\"Brest\"}", "\"Two\""), ""),
                "Brest", false);
}

// -1 if the template refuses the request.
static long count_control(const weft_template *t, const char *json) {
    weft_token *ids;
    size_t n;
    const weft_conversation c = {.size = sizeof c, .json = json};
    if (weft_template_render(t, &c, NULL, NULL, &ids, &n, &err) != WEFT_OK) return -1;
    long count = 0;
    for (size_t i = 0; i < n; i++) count += ids[i] == CONTROL_ID;
    weft_free(ids);
    return count;
}

#define EVERYWHERE(text)                                                                                     \
    WITH_TOOL(SAYS("system", "\"" text "\"") "," USER(text) "," CALL(                                        \
                  "\"\"", "{\"" text "\":[\"" text "\"]}",                                                   \
                  "\"" text                                                                                  \
                  "\"") "," SAYS("assistant", "\"<think>" text "</think>" text "\"") "," USER(" " text " "), \
              text)

static void no_published_template_makes_a_control_token_of_a_message(void **state) {
    need_published(state);
    size_t n_rendered = 0;
    for (size_t i = 0; i < n_published; i++) {
        const long own = count_control(published[i].compiled, EVERYWHERE("x"));
        assert_int_equal(count_control(published[i].compiled, EVERYWHERE(CONTROL)), own);
        n_rendered += own >= 0;
    }
    assert_in_range(n_rendered, n_published * 3 / 4, n_published);
}

static void plain_messages_follow_those_in_json(void **state) {
    (void)state;
    weft_template *t;
    assert_fails(weft_template_new(&t, model, NULL, &err), WEFT_UNSUPPORTED, "no chat template");
    assert_fails(weft_template_new(&t, model, "\n{{", &err), WEFT_BAD_ARGUMENT, "line 2");
    assert_fails(weft_template_new(&t, model, "\xFF", &err), WEFT_BAD_ARGUMENT, "not UTF-8");
    assert_ok(weft_template_new(
        &t, model, "{{ strftime_now('%Y') }}{{ messages | join('|', 'content') + eos_token }}", &err));
    weft_message message = {"user", CONTROL};
    const weft_conversation c = {sizeof c, "[" EXCHANGE "]", &message, 1, .time = 1000000000};
    char *text;
    weft_token *ids;
    size_t n_bytes, n;
    assert_ok(weft_template_render(t, &c, &text, &n_bytes, &ids, &n, &err));
    assert_string_equal(text, "2001Hi|Hello|" CONTROL CONTROL);
    assert_int_equal(n_bytes, strlen(text));
    assert_int_equal(ids[n - 1], CONTROL_ID);
    assert_int_not_equal(ids[n - 2], CONTROL_ID);
    weft_free(text);
    weft_free(ids);

    message.content = "\xC3";
    assert_fails(weft_template_render(t, &c, &text, NULL, NULL, NULL, &err), WEFT_BAD_ARGUMENT,
                 "'messages[2].content' is not UTF-8");
    assert_null(text);
    assert_fails(weft_template_render(t, NULL, &text, NULL, NULL, NULL, &err), WEFT_BAD_ARGUMENT,
                 "at least one");
    weft_template_free(t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(published_templates_render_as_in_jinja2_on_any_thread),
        cmocka_unit_test(every_form_of_a_request_reaches_the_model),
        cmocka_unit_test(no_published_template_makes_a_control_token_of_a_message),
        cmocka_unit_test(plain_messages_follow_those_in_json),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
