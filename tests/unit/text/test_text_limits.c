// The limits of templates, grammars and schemas: at each and one past it, on a thread with a small stack.
#include "unit.h"

#include "../../fuzz/text_input.h"
#include "chat/template/template.h"
#include "repeated.h"
#include "text/grammar/grammar.h"

#include <pthread.h>

enum { STACK_BYTES = 512 << 10 };

typedef enum { TEMPLATE, REQUEST, GBNF, SCHEMA } input_kind;

typedef struct {
    input_kind kind;
    char *text;
    weft_error err;
} trial;

static void *run_trial(void *user) {
    trial *t = user;
    const vocabulary *v = small_vocabulary();
    if (t->kind >= GBNF) {
        weft_grammar *g;
        wf_grammar_new(&g, v->tokenizer, t->kind == GBNF ? WF_GBNF : WF_JSON_SCHEMA, t->text, &t->err);
        weft_grammar_free(g);
        return NULL;
    }
    weft_template *template;
    if (wf_template_new(&template, v->metadata, v->tokenizer, t->kind == TEMPLATE ? t->text : "", &t->err))
        return NULL;
    const weft_conversation c = {.json = t->kind == REQUEST ? t->text : NULL,
                                 .messages = &(weft_message){"user", "Hi"},
                                 .n_messages = 1};
    wf_prompt prompt;
    wf_template_render(template, &c, false, 0, &prompt, &t->err);
    free(prompt.text);
    weft_template_free(template);
    return NULL;
}

// Empty `words` expect success.
static void expect(input_kind kind, const pattern parts, size_t n_times, const char *words) {
    trial t = {kind, expand(parts, n_times), {0}};
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, run_trial, &t), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    if (*words ? !strstr(t.err.message, words) : t.err.status != WEFT_OK)
        fail_msg("%.60s, %zu times: \"%s\", expected \"%s\"", t.text, n_times, t.err.message, words);
    if (*words) require_refusal(t.err.status, &t.err);
    free(t.text);
}

static void each_limit_is_exact(void **state) {
    (void)state;
    static const struct {
        input_kind kind;
        pattern parts;
        size_t most;
        const char *words;
    } LIMITS[] = {
        {TEMPLATE, {"{#", "a", "#}"}, (1 << 20) - 4, "1048576 bytes in a template"},
        {TEMPLATE, {"{{ range(99999", "+1", ") }}"}, 1, "MAX_RANGE (100000)"},
        {TEMPLATE, {"{{ 1", "+1", " }}"}, 998, "1000 levels"},
        {REQUEST, {"{\"a\":", "[", "", "]", "}"}, 999, "1000 levels"},
        {REQUEST, {"{\"a,[\\\"\":[null", ",null", "]}"}, (1 << 20) - 3, "1048576 values"},
        {GBNF, {"root ::= \"a\" #", "a"}, (1 << 20) - 14, "the limit is 1048576"},
        {GBNF, {"root ::= ", "(", "\"a\"", ")"}, 128, "nest over 128"},
        {SCHEMA, {"{}", " "}, (1 << 20) - 2, "the limit is 1048576"},
        {SCHEMA, {"{\"default\":", "[", "", "]", "}"}, 2047, "more than 2048 deep"},
        {SCHEMA, {"", "{\"allOf\":[", "{}", "]}"}, 64, "over 64 deep"},
        {SCHEMA, {"{\"pattern\":\"", "(", "a", ")", "\"}"}, 64, "nest over 64"},
        {SCHEMA, {"{\"patternProperties\":{", "\"^@\":{},", "\"^a\":{}}}"}, 63, "at most 64 patterns"},
        {SCHEMA, {"{\"allOf\":[", "{\"contains\":{}},", "{}]}"}, 10, "at most 10"},
    };
    for (size_t i = 0; i < WF_COUNT(LIMITS); i++) {
        expect(LIMITS[i].kind, LIMITS[i].parts, LIMITS[i].most, "");
        expect(LIMITS[i].kind, LIMITS[i].parts, LIMITS[i].most + 1, LIMITS[i].words);
    }
}

#define NESTED(value)                                                                                        \
    "{% set ns = namespace(a=1, b=2) %}{% for i in range(1100) %}{% set ns.b = [ns.b] %}{% set ns.a "        \
    "= " value " %}{% endfor %}"

static void the_deepest_recursions_fit_the_stack(void **state) {
    (void)state;
    static const pattern TEMPLATES[] = {
        {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"},
        {"{% macro f(a=f()) %}{% endmacro %}{{ f() }}"},
        {"{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}"},
        {NESTED("[ns.a]") "{{ ns.a | map(", "'map', ", "'d') }}"},
        {NESTED("[ns.a]") "{{ ns.a | tojson }}"},
        {NESTED("[ns.a]") "{{ ns.a < ns.b }}"},
        {NESTED("{1: ns.a}") "{{ ns.a }}"},
        {"{{ ('{0:' * 2000).format(1) }}"},
        {"", "{% call f() %}"},
        {"{{ ", "a | b("},
    };
    for (size_t i = 0; i < WF_COUNT(TEMPLATES); i++) expect(TEMPLATE, TEMPLATES[i], 1100, "384 KiB of stack");
    expect(REQUEST, (pattern){"", "{\"a\":"}, 3000, "more than 2048 deep");
    expect(SCHEMA, (pattern){"", "{\"items\":", "{\"if\":1}", "}"}, 2040, "must be a JSON object");
    expect(SCHEMA, (pattern){"", "{\"items\":", "{\"$ref\":\"#a\"}", "}"}, 2040, "nothing at '#a'");
    expect(SCHEMA, (pattern){"{\"pattern\":\"^", "a?", "$\"}"}, 2100, "over 2000 places");
    expect(SCHEMA, (pattern){"{\"additionalProperties\":true,\"properties\":{", "\"p@\":{},", "\"q\":{}}}"},
           2100, "over 2000 places");
}

// A message has little room, and the cut falls within a character for one of the two lengths.
static void a_message_that_is_cut_stays_utf8(void **state) {
    (void)state;
    for (const char *const *odd = (const char *[]){"", "a", NULL}; *odd; odd++) {
        static const struct {
            input_kind kind;
            const char *start, *end, *words;
        } CASES[] = {{TEMPLATE, "{{ raise_exception('", "') }}", "éé"},
                     {GBNF, "root ::= <", ">", "is not one token"},
                     {SCHEMA, "{\"", "\":1}", "not a keyword"},
                     {SCHEMA, "{\"type\":\"", "\"}", "éé"},
                     {SCHEMA, "{\"properties\":{\"", "\":{\"if\":1}}}", "must be a JSON object"}};
        for (size_t i = 0; i < WF_COUNT(CASES); i++)
            expect(CASES[i].kind, (pattern){CASES[i].start, "", *odd, "é", CASES[i].end}, 600,
                   CASES[i].words);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_is_exact),
        cmocka_unit_test(the_deepest_recursions_fit_the_stack),
        cmocka_unit_test(a_message_that_is_cut_stays_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
