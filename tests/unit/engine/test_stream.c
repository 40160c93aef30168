// Streamed text, through weft.h. Each text goes in a byte at a time, and again as the tokenizer cuts it.
#include "base/size.h"
#include "text/utf8.h"

#include "tiny.h"

#define BAD "\xEF\xBF\xBD"

enum { BOS = 510 };

static char texts[2][256]; // by kind

static void collect(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    (void)user;
    assert_in_range(n_bytes, 1, sizeof texts[kind] - strlen(texts[kind]) - 1);
    assert_int_equal(wf_utf8_valid_prefix(text, n_bytes), n_bytes);
    strncat(texts[kind], text, n_bytes);
}

static weft_stream *new_stream(weft_stream_options options) {
    weft_stream *stream;
    options.size = sizeof options;
    memset(texts, 0, sizeof texts);
    assert_ok(weft_stream_new(&stream, model, &options, collect, NULL, &err));
    return stream;
}

static void push(weft_stream *stream, const char *text, size_t n_bytes) {
    weft_token *pieces;
    size_t n;
    assert_ok(weft_tokenize(model, text, n_bytes, WEFT_PARSE_SPECIAL, &pieces, &n, &err));
    for (size_t i = 0; i < n; i++) assert_ok(weft_stream_push(stream, pieces[i], &err));
    weft_free(pieces);
}

static void assert_gives(weft_stream_options options, const char *text, const char *reasoning,
                         const char *answer) {
    const size_t n_bytes = strlen(text);
    for (int whole = 0; whole < 2; whole++) {
        weft_stream *stream = new_stream(options);
        for (size_t at = 0, n = whole ? n_bytes : 1; at < n_bytes; at += n) push(stream, text + at, n);
        assert_ok(weft_stream_finish(stream, &err));
        assert_string_equal(texts[WEFT_TEXT_REASONING], reasoning);
        assert_string_equal(texts[WEFT_TEXT_ANSWER], answer);
        weft_stream_free(stream);
    }
}

#define STOPS(...)                                                                                           \
    (weft_stream_options) {                                                                                  \
        .stops = (const char *[]){__VA_ARGS__}, .n_stops = WF_COUNT(((const char *[]){__VA_ARGS__}))         \
    }

static void text_is_held_no_longer_than_needed(void **state) {
    (void)state;
    static const char *const steps[][2] = {{" Bee", " "},      {"hive", " Beehive"}, {" Be", " Beehive "},
                                           {"e", " Beehive "}, {":", " Beehive "},   {"more", " Beehive "}};
    const weft_stream_options options = STOPS("wasp", "Bee:");
    weft_stream *stream = new_stream(options);
    for (size_t i = 0; i < WF_COUNT(steps); i++) {
        push(stream, steps[i][0], strlen(steps[i][0]));
        assert_string_equal(texts[WEFT_TEXT_ANSWER], steps[i][1]);
        assert_ptr_equal(weft_stream_stopped_at(stream), i < 4 ? NULL : options.stops[1]);
    }
    weft_stream_free(stream);
}

static void stop_strings_cut_the_text(void **state) {
    (void)state;
    assert_gives(STOPS("Bee:"), "a Be", "", "a Be");
    assert_gives(STOPS("aab"), "aaaab!", "", "aa");
    assert_gives(STOPS("🦉", ""), "🦊 or 🦉?", "", "🦊 or ");
    assert_gives(STOPS(" the", "h"), "in the end", "", "in t");
    assert_gives(STOPS("e", "the"), "in the end", "", "in ");
}

// As Python's decode(errors="replace") gives them.
static void bad_bytes_are_replaced(void **state) {
    (void)state;
    const weft_stream_options plain = {0};
    assert_gives(plain, "🦉\xF0\x9F\xA6", "", "🦉" BAD);
    assert_gives(plain, "\xF0\x9F\xA6x\xE2\x82\xC3\xA9", "", BAD "x" BAD "é");
    assert_gives(plain, "\x80\xC0\xAF\xFF", "", BAD BAD BAD BAD);
    assert_gives(plain, "\xED\xA0\x80\xE0\x80\xF4\x90", "", BAD BAD BAD BAD BAD BAD BAD);
}

static void control_tokens_count_only_as_stop_strings(void **state) {
    (void)state;
    const weft_stream_options options[] = {STOPS("<"), STOPS("<|begin_of_text|>")};
    for (size_t i = 0; i < 2; i++) {
        weft_stream *stream = new_stream(options[i]);
        push(stream, "a", 1);
        assert_ok(weft_stream_push(stream, BOS, &err));
        push(stream, "b", 1);
        assert_string_equal(texts[WEFT_TEXT_ANSWER], i ? "a" : "ab");
        weft_stream_free(stream);
    }
}

static void reasoning_is_told_from_the_answer(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        // the prompt's end, the reply, its reasoning, its answer
        {"assistant\n", "\n<think>\nOne.\n\nTwo <.\n</think>\n\nYes.\n", "One.\n\nTwo <.", "Yes.\n"},
        {"assistant\n<think>\n", "Hm.\n</think>\n\n<think> is a tag", "Hm.", "<think> is a tag"},
        {"<think>\n\n</think>\n\n", "Yes.", "", "Yes."},
        {"What is <think>? [/INST]", " A <think> tag</think>", "", " A <think> tag</think>"},
        {"", "<think>Cut short </thi", "Cut short </thi", ""},
        {"", " <thin", "", " <thin"},
        {"[/INST]", "[THINK]Not </think>.[/THINK]Yes.", "Not </think>.", "Yes."},
        {"<|turn>model\n", "<|channel>thought\nHm.\n<channel|>Yes.", "Hm.", "Yes."},
        {"<|channel>thought\n<channel|>", "Yes.", "", "Yes."},
        {"<|start|>assistant",
         "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.", "Hm.",
         "Yes."},
        {"<|start|>assistant", "<|channel|>final<|message|>An analysis.", "", "An analysis."},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        assert_gives((weft_stream_options){.chat_prompt = cases[i][0]}, cases[i][1], cases[i][2],
                     cases[i][3]);
    assert_gives((weft_stream_options){0}, "<think>Hm.</think>", "", "<think>Hm.</think>");
}

static void bad_arguments_are_refused(void **state) {
    (void)state;
    weft_stream_options options = STOPS("a", "\xF0\x9F");
    options.size = sizeof options;
    weft_stream *stream;
    assert_fails(weft_stream_new(&stream, model, &options, collect, NULL, &err), WEFT_BAD_ARGUMENT, "2 of 2");
    stream = new_stream((weft_stream_options){0});
    assert_fails(weft_stream_push(stream, -1, &err), WEFT_BAD_ARGUMENT, "outside the vocabulary");
    weft_stream_free(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_held_no_longer_than_needed),
        cmocka_unit_test(stop_strings_cut_the_text),
        cmocka_unit_test(bad_bytes_are_replaced),
        cmocka_unit_test(control_tokens_count_only_as_stop_strings),
        cmocka_unit_test(reasoning_is_told_from_the_answer),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, open_model, free_model);
}
