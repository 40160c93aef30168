// The Jinja interpreter: the language against jinja2's recorded answers, marks, and limits.
#include "unit.h"

#include "base/random.h"
#include "base/size.h"
#include "text/jinja/builtins.h"
#include "text/jinja/syntax.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define ARROW "  =>  "

typedef struct {
    const char *source, *variables;
    const wj_string *output;
} job;

static wj_run run;

static void run_job(wj_run *r, void *context) {
    job *j = context;
    const wj_value variables = wj_from_json(r, wj_literal(r, j->variables), NULL);
    assert_int_equal(variables.type, WJ_DICT);
    const wj_string *source =
        wj_replace(r, wj_literal(r, j->source), wj_literal(r, "⏎"), wj_literal(r, "\n"), -1);
    j->output = wj_render(r, wj_parse(r, source), variables.dict);
}

static int clear_run(void **state) {
    (void)state;
    wj_run_clear(&run);
    return 0;
}

// NULL on failure. It lasts until the next call.
static const wj_string *render(const char *source, const char *variables) {
    wj_run_clear(&run);
    run = (wj_run){
        .max_steps = 2000000,
        .now = {.tm_year = 124, .tm_mon = 1, .tm_mday = 29, .tm_hour = 12, .tm_wday = 4, .tm_yday = 59}};
    job j = {source, variables, NULL};
    return wj_try(&run, run_job, &j) == WEFT_OK ? j.output : NULL;
}

static bool is_answer(const wj_string *output, const json_t *expected) {
    if (json_is_string(expected))
        return output && output->n_bytes == json_string_length(expected) &&
               memcmp(output->bytes, json_string_value(expected), output->n_bytes) == 0;
    if (output || strncmp(run.error.message, "line ", 5) != 0) return false;
    char *rest;
    const long line = strtol(run.error.message + 5, &rest, 10);
    const char *message = json_string_value(json_object_get(expected, "error"));
    return message ? strcmp(rest + 2, message) == 0
                   : line == json_integer_value(json_object_get(expected, "line"));
}

static void the_language_is_jinja2s(void **state) {
    (void)state;
    FILE *file = fopen(WEFT_FIXTURES "/templates/language.txt", "r");
    assert_non_null(file);
    char variables[2048], line[2048];
    assert_non_null(fgets(variables, sizeof variables, file));
    size_t n_cases = 0, n_wrong = 0;
    while (fgets(line, sizeof line, file)) {
        if (*line == '#' || *line == '\n') continue;
        char *arrow = strstr(line, ARROW);
        json_t *expected =
            arrow ? json_loads(arrow + strlen(ARROW), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
        if (!expected) {
            fail_msg("no answer is recorded for %s", line);
            break;
        }
        *arrow = '\0';
        const wj_string *output = render(line, variables);
        if (!is_answer(output, expected)) {
            print_error("%s\n  jinja2: %s  weft:    %.*s\n", line, arrow + strlen(ARROW),
                        output ? (int)output->n_bytes : 200, output ? output->bytes : run.error.message);
            n_wrong++;
        }
        n_cases++;
        json_decref(expected);
    }
    fclose(file);
    assert_true(n_cases > 200);
    assert_int_equal(n_wrong, 0);
}

// In the expected text, marked bytes are between square brackets.
static void marks_follow_the_text(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"<{{ m }}>", "<[ a,é ]>"},
        {"{{ '<' + m + '>' ~ m }}", "<[ a,é ]>[ a,é ]"},
        {"{{ ('x' + m + 'y') | trim('x y') }}", "[a,é]"},
        {"{{ m.split(',') | join(',') }}", "[ a],[é ]"},
        {"{{ ','.join(('x ' + m).split()) }}", "x,[a,é]"},
        {"{{ ('xy' + m)[1:4] }}{{ ('x' + m)[::-2] }}{{ m[3] }}", "y[ a , é]"},
        {"{{ m | replace(',', ';') }}{{ 'x-y'.replace('-', m) }}", "[ a];[é ]x[ a,é ]y"},
        {"{{ ('x' + m) | upper }}{{ m | title }}", "X[ A,É  A,é ]"},
        {"{{ d | tojson(ensure_ascii=true) }}", "{\"[k]\": \"[\\n\\u00e9]\"}"},
        {"{{ d }}", "{'[k]': '[\\né]'}"},
        {"{% for k, v in d | dictsort %}{{ k }}={% endfor %}", "[k]="},
        {"{{ '<%s>' % m }}{{ '<{:.2}>'.format(m) }}", "<[ a,é ]><[ a]>"},
        {"{{ (m + '%s') % 'x' }}", "[ a,é ]x"},
        {"{% macro f(a) %}<{{ a }}>{% endmacro %}{% set b %}{{ f(m) }}{% endset %}{{ b | trim }}",
         "<[ a,é ]>"},
        {"{% for c in 'x' + m | trim %}{{ c }}{% endfor %}", "x[a,é]"},
        {"{{ ('x' + d.k) | indent(1) }}{{ m | e }}{{ m | urlencode }}", "x\n [é a,é %20a%2C%C3%A9%20]"},
        {"{{ m.partition(',') | join }}{{ m.center(7, '.') }}{{ m * 2 }}", "[ a,é ].[ a,é ].[ a,é  a,é ]"},
    };
    for (size_t i = 0; i < WF_COUNT(CASES); i++) {
        const wj_string *output = render(CASES[i][0], "{\"m\": \" a,é \", \"d\": {\"k\": \"\\né\"}}");
        char shown[128] = "", *end = shown;
        for (size_t at = 0; output && at < output->n_bytes; at++) {
            const bool mark = wj_mark_at(output, at);
            if (mark && (at == 0 || !wj_mark_at(output, at - 1))) *end++ = '[';
            *end++ = output->bytes[at];
            if (mark && (at + 1 == output->n_bytes || !wj_mark_at(output, at + 1))) *end++ = ']';
        }
        assert_string_equal(shown, CASES[i][1]);
    }
}

static void expect_error(const char *source, const char *words) {
    assert_null(render(source, "{}"));
    if (!strstr(run.error.message, words))
        fail_msg("%.80s: \"%s\" lacks \"%s\"", source, run.error.message, words);
}

static void errors_give_their_line(void **state) {
    (void)state;
    expect_error("{% macro f() %}\n{{ 1 +\n 2 }}{{ a.b }}\n{% endmacro %}\n{{ f() }}",
                 "line 3: 'a' is undefined");
    expect_error("a\r\nb\r{{ raise_exception('No') }}", "line 3: No");
    expect_error("\n{% if 1 %}\n\nx", "the 'if' of line 2 is not closed");
    expect_error("\n{% break %}", "line 2: 'break' outside loop");
    expect_error("{% include 'other' %}", "line 1: a chat template stands alone");
    expect_error("{{ 'a' | trim(1, 2) }}", "trim() takes at most 1");
    expect_error("{{ 'a' | replace('a') }}", "replace() lacks the argument 'new'");
    expect_error("{{ 'a' | indent(wide=2) }}", "indent() got an unexpected keyword");
    expect_error("{{ 2 ** 63 }}", "does not fit in 64 bits");
    expect_error("{{ '\\ud800' }}", "U+D800 is not a character");
}

#define REPEAT(n, body)                                                                                      \
    "{% set ns = namespace(a=[], s='x') %}{% for i in range(" #n ") %}" body "{% endfor %}"

static void a_runaway_template_meets_a_limit(void **state) {
    (void)state;
    expect_error(REPEAT(99999, "{% for j in range(99999) %}{% endfor %}"), "2000000 steps");
    expect_error(REPEAT(60, "{% set ns.a = [ns.a, ns.a] %}") "{{ ns.a | tojson }}", "steps");
    expect_error(REPEAT(60, "{% set ns.a = [ns.a, ns.a] %}{% set ns.s = [ns.s, ns.s] %}") "{{ ns.a }}",
                 "steps");
    expect_error("{{ 'x' * 9999999999999 }}", "64 MiB of text");
    expect_error("{{ 'x'.center(999999999) }}", "64 MiB of text");
    expect_error("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "1000 levels");
    expect_error("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "1000 levels");
    expect_error(REPEAT(2000, "{% set ns.a = [ns.a] %}") "{{ ns.a }}", "1000 levels");
    expect_error("{% set ns = namespace() %}{% set ns.a = ns %}{{ ns }}", "1000 levels");
    static const char *const NESTED[] = {"(", "[", "-", "not ", "a+", "a if a else ", "1 }}{% if a %}{{ "};
    for (size_t i = 0; i < WF_COUNT(NESTED); i++) {
        static char source[40000];
        char *end = stpcpy(source, "{{ ");
        for (int j = 0; j < 2000; j++) end = stpcpy(end, NESTED[i]);
        stpcpy(end, "a }}");
        expect_error(source, "1000 levels");
    }
}

static void take_too_much(wj_run *r, void *context) {
    (void)context;
    wj_allocate(r, 1, 1);
    wj_allocate(r, WJ_MAX_MEMORY, 1);
}

static void memory_has_a_limit(void **state) {
    (void)state;
    wj_run r = {0};
    assert_int_equal(wj_try(&r, take_too_much, NULL), WEFT_BAD_ARGUMENT);
    assert_string_equal(r.error.message, "over the limit of 512 MiB of memory");
    wj_run_clear(&r);
}

// Copying at each turn would take 10^8 steps and more.
static void growing_a_value_takes_linear_time(void **state) {
    (void)state;
    static const char *const SOURCES[] = {
        REPEAT(20000, "{% set ns.s = ns.s + 'abcdefgh' ~ i %}"),
        REPEAT(20000, "{% set ns.s = '(abcdefgh' + ns.s + ')' %}"),
        REPEAT(20000, "{% set ns.a = ns.a + [i] %}{% set last = ns.a[1:][::-1] | first %}"),
    };
    for (size_t i = 0; i < WF_COUNT(SOURCES); i++) {
        assert_non_null(render(SOURCES[i], "{}"));
        assert_in_range(run.memory.n_allocated, 1, 16 << 20);
    }
}

static void a_string_is_indexed_in_linear_time(void **state) {
    (void)state;
    const wj_string *output = render("{% set s = 'aé中😀' * 5000 %}{% for c in s %}"
                                     "{{ '' if s[loop.index0] == c else loop.index }}{% endfor %}"
                                     "{{ s[9001] }}{{ s[:9003][-1] }}{{ s[1:][9002] }}{{ s[8996] }}",
                                     "{}");
    assert_true(output && wj_equals_text(output, "é中😀a"));
}

static void a_pass_of_a_loop_gives_its_memory_back(void **state) {
    (void)state;
    assert_non_null(render("{% set xs = range(200) | list %}" REPEAT(
                               200, "{% set ns.s = xs | map('string') | join | length %}{{ ns.s }}"),
                           "{}"));
    assert_in_range(run.memory.n_allocated, 1, 1 << 20); // all passes together take over 6 MB
}

// Each statement leaves something behind, or reads that.
static char *add_random_statements(char *end, uint64_t *seed, const char *first_in_pass, int depth) {
    static const char *const LOOPS[] = {"for i in range(6)", "for i in 'aé中bcdefgh' if i ~ '' != 'b'",
                                        "for i in [1, 2] | map('string')"};
    static const char *const STATEMENTS[] = {
        "{% set ns.s = ns.s[-40:] ~ i %}",
        "{% set ns.a = ns.a[-5:] + [i ~ ''] %}",
        "{% set ns.u = ns[i ~ ''] %}",
        "{% set ns.n = ns.a | length %}{% set ns.x = 1 %}{% set ns.y = none %}",
        "{{ ns.s }}{{ ns.a }}{{ ns.n }}",
        "{{ ns.u.x if ns.u }}{{ ns.y }}",
        "{{ loop.last }}",
        "{{ loop.revindex }}",
        "{{ loop.changed(i ~ '') }}",
        "{% macro f() %}{{ t }}{{ i }}{% endmacro %}{% set ns.f = f %}",
        "{{ ns.f() if ns.f }}",
        "{{ c.next() }}",
        "{% set t = ns.s + (i | string | upper) %}{% set v = ns.a + [t] %}",
        "{{ t }}{{ v }}{{ (t ~ 'éé')[1] }}",
        "{{ g | first }}",
        "{% set b %}{{ i }}{% endset %}{{ b * 9 }}",
        "{% if loop.index == 2 %}{% continue %}{% endif %}"};
    for (uint64_t n = 1 + wf_random_next(seed) % 4; n > 0; n--) {
        if (depth == 0 || (depth == 1 && wf_random_next(seed) % 4 == 0)) {
            end = stpcpy(stpcpy(stpcpy(end, "{% "), LOOPS[wf_random_next(seed) % WF_COUNT(LOOPS)]), " %}");
            end = stpcpy(add_random_statements(stpcpy(end, first_in_pass), seed, first_in_pass, depth + 1),
                         "{% endfor %}");
        } else {
            end = stpcpy(end, STATEMENTS[wf_random_next(seed) % WF_COUNT(STATEMENTS)]);
        }
    }
    return end;
}

// The caller frees the text.
static char *render_random(uint64_t seed, const char *first_in_pass) {
    static char source[20000];
    char *end = stpcpy(source, "{% set ns = namespace(s='', a=[], k=0) %}{% set c = cycler('a', 'b') %}"
                               "{% set g = range(9) | map('string') %}");
    add_random_statements(end, &seed, first_in_pass, 0);
    const wj_string *output = render(source, "{}");
    assert_non_null(output);
    return output ? strndup(output->bytes, output->n_bytes) : NULL;
}

// A pass that stores a list keeps its memory.
static void giving_memory_back_changes_no_text(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        char *freeing = render_random(seed, ""), *keeping = render_random(seed, "{% set ns.k = [] %}");
        assert_string_equal(freeing, keeping);
        free(freeing);
        free(keeping);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_language_is_jinja2s),
        cmocka_unit_test(marks_follow_the_text),
        cmocka_unit_test(errors_give_their_line),
        cmocka_unit_test(a_runaway_template_meets_a_limit),
        cmocka_unit_test(memory_has_a_limit),
        cmocka_unit_test(growing_a_value_takes_linear_time),
        cmocka_unit_test(a_string_is_indexed_in_linear_time),
        cmocka_unit_test(a_pass_of_a_loop_gives_its_memory_back),
        cmocka_unit_test(giving_memory_back_changes_no_text),
    };
    return cmocka_run_group_tests(tests, NULL, clear_run);
}
