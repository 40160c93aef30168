// The pre-tokenizers' patterns. The expected cuts are those of Hugging Face's tokenizers package.
#include "unit.h"

#include "base/size.h"
#include "text/tokenizer/splitter.h"

#include <stdio.h>

#define SAMPLE "I'LL payHim 12345,  $x\u180E!/\r\n\n \u00E9\u00C9t\u00E9 \u4E2D\u304Ba\u0301\u00A0 "

enum { WORDS_BYTES = 256 };

typedef struct {
    const char *name, *words;
} cuts;

static const cuts cases[] = {
    {"default",
     "I|'|LL| payHim| |123|45|,|  |$|x|\u180E|!/|\r\n\n| \u00E9\u00C9t\u00E9| \u4E2D\u304Ba|\u0301|\u00A0 |"},
    {"gpt-2",
     "I|'|LL| payHim| 12345|,| | $|x|\u180E!/|\r\n\n| \u00E9\u00C9t\u00E9| \u4E2D\u304Ba|\u0301|\u00A0 |"},
    {"smollm", "I|'|LL| payHim| |1|2|3|4|5|,| | $|x|\u180E!/|\r\n\n| \u00E9\u00C9t\u00E9| "
               "\u4E2D\u304Ba|\u0301|\u00A0 |"},
    {"falcon",
     "I|'|LL| payHim| |123|45|,|  |$|x|\u180E|!/|\r\n\n| \u00E9\u00C9t\u00E9| \u4E2D\u304Ba|\u0301|\u00A0 |"},
    {"llama-bpe",
     "I|'LL| payHim| |123|45|,| | $|x|\u180E!/\r\n\n| \u00E9\u00C9t\u00E9| \u4E2D\u304Ba|\u0301|\u00A0 |"},
    {"qwen2",
     "I|'LL| payHim| |1|2|3|4|5|,| | $|x|\u180E!/\r\n\n| \u00E9\u00C9t\u00E9| \u4E2D\u304Ba|\u0301|\u00A0 |"},
    {"qwen35",
     "I|'LL| payHim| |1|2|3|4|5|,| | $|x|\u180E!/\r\n\n| \u00E9\u00C9t\u00E9| \u4E2D\u304Ba\u0301|\u00A0 |"},
    {"seed-coder", "I|'LL| payHim| |1|2|3|4|5|,| | $|x|\u180E!/|\r\n\n| \u00E9\u00C9t\u00E9| "
                   "\u4E2D\u304Ba|\u0301|\u00A0 |"},
    {"tekken", "I|'LL| pay|Him| |1|2|3|4|5|,| | $|x|\u180E!/\r\n\n| \u00E9|\u00C9t\u00E9| "
               "\u4E2D\u304Ba\u0301|\u00A0 |"},
    {"gpt-4o",
     "I'LL| pay|Him| |123|45|,| | $|x|\u180E!/\r\n\n| \u00E9|\u00C9t\u00E9| \u4E2D\u304Ba\u0301|\u00A0 |"},
    {"bloom",
     "I'LL| payHim| 12345|, | $x\u180E|!|/|\r\n\n| \u00E9\u00C9t\u00E9| \u4E2D\u304Ba\u0301|\u00A0 |"},
    {"viking",
     "I'LL| payHim| |1|2|3|4|5|, | $x\u180E|!|/|\r\n\n| \u00E9\u00C9t\u00E9| \u4E2D\u304Ba\u0301|\u00A0 |"},
    {"deepseek-coder", "I|'|LL| payHim| |1|2|3|4|5|,|  $|x|\u180E|!/|\r|\n|\n| \u00E9\u00C9t\u00E9| "
                       "|\u4E2D\u304B|a|\u0301\u00A0 |"},
    {"deepseek-llm", "I|'|LL| payHim| |12345|,| | $|x|\u180E|!/|\r|\n|\n| \u00E9\u00C9|t|\u00E9| "
                     "|\u4E2D\u304B|a|\u0301|\u00A0 |"},
    {"deepseek-v3",
     "I|'LL| payHim| |123|45|,| | $|x|\u180E|!/\r\n\n| \u00E9\u00C9t\u00E9| |\u4E2D\u304B|a\u0301|\u00A0 |"},
};

// These are rewritten for linear time. The expected cuts are those of the published patterns.
#define OTHER_SAMPLE "I'LL payHim 1234567 8901x        a\u0301\u200Cb \u4E2D\u3002\u304Bc!/\n"
static const cuts rewritten[] = {
    {"tekken-num3",
     "I|'LL| pay|Him| |1|234|567| |8|901|x|       | a\u0301|\u200Cb| \u4E2D|\u3002\u304Bc|!/\n|"},
    {"tiny_aya", "I'LL| pay|Him| |1|234|567| |890|1|x|       | a\u0301|\u200Cb| \u4E2D|\u3002\u304Bc|!/\n|"},
    {"superbpe", "I'LL payHim |1|234|567| |8|901|x        a\u0301\u200Cb \u4E2D\u3002\u304Bc!/\n|"},
    {"jais-2", "I|'LL| payHim| |123|456|7| |890|1|x|    |  | | a|\u0301\u200C|b| \u4E2D|\u3002\u304Bc|!/\n|"},
    {"exaone-moe",
     "I|'LL| payHim| |1|2|3|4|5|6|7| |8|9|0|1|x|       | a\u0301|\u200Cb \u4E2D|\u3002\u304Bc|!/\n|"},
    {"k2-horizon", "I|'LL| payHim| |123|456|7| |890|1|x|       | a\u0301\u200Cb| \u4E2D|\u3002\u304Bc|!/\n|"},
    {"kimi-k2", "I'LL| pay|Him| |123|456|7| |890|1|x|       | a\u0301|\u200Cb| |\u4E2D|\u3002\u304Bc|!/\n|"},
};

static void split(const char *name, wf_string text, wf_word_fn fn, void *context) {
    weft_error err;
    wf_splitter *s;
    assert_ok(wf_splitter_new(&s, wf_pretokenizer_named(name), &err));
    assert_ok(wf_split(s, text, fn, context, &err));
    wf_splitter_free(s);
}

static weft_status append_word(void *context, wf_string word, weft_error *err) {
    (void)err;
    char *words = context;
    const size_t n = strlen(words);
    snprintf(words + n, WORDS_BYTES - n, "%.*s|", (int)word.n_bytes, word.bytes);
    return WEFT_OK;
}

static void assert_words(const char *name, const char *text, const char *expected) {
    char words[WORDS_BYTES] = "";
    split(name, (wf_string){text, strlen(text)}, append_word, words);
    assert_string_equal(words, expected);
}

static void cuts_as_published(void **state) {
    (void)state;
    for (size_t i = 0; i < WF_COUNT(cases); i++) assert_words(cases[i].name, SAMPLE, cases[i].words);
    for (size_t i = 0; i < WF_COUNT(rewritten); i++)
        assert_words(rewritten[i].name, OTHER_SAMPLE, rewritten[i].words);
}

static void bytes_that_are_not_utf8_stand_alone(void **state) {
    (void)state;
    assert_words("gpt-2", "x\xC1\xBFy\xE0\x9F\xBF", "x|\xC1|\xBF|y|\xE0|\x9F|\xBF|");
    assert_words("gpt-2", "\xED\xA0\x80\xF0\x8F\xBF\xBF", "\xED|\xA0|\x80|\xF0|\x8F|\xBF|\xBF|");
    assert_words("gpt-2", "\xF4\x90\x80\x80\xE4\xB8", "\xF4|\x90|\x80|\x80|\xE4|\xB8|");
    assert_words("gpt-2", "\xF4\x8F\xBF\xBF\xED\x9F\xBF", "\xF4\x8F\xBF\xBF\xED\x9F\xBF|");
}

static weft_status count_bytes(void *context, wf_string word, weft_error *err) {
    (void)err;
    *(size_t *)context += word.n_bytes;
    return WEFT_OK;
}

// Long runs are where a pattern meets the engine's limits, or takes quadratic time.
static void long_runs_are_cut(void **state) {
    (void)state;
    static const char kinds[] = " aA1!\nb";
    enum { RUN_BYTES = 1 << 18 };
    static char text[RUN_BYTES * (sizeof kinds - 1)];
    for (size_t i = 0; i < sizeof text; i++) text[i] = kinds[i / RUN_BYTES];
    text[RUN_BYTES] = '1'; // so that the spaces neither end a piece nor lead a word
    for (size_t i = sizeof text - RUN_BYTES; i < sizeof text; i += 2)
        text[i] = ' '; // one word for exaone-moe
    for (size_t i = 0; i < WF_COUNT(cases) + WF_COUNT(rewritten); i++) {
        size_t n_bytes = 0;
        split(i < WF_COUNT(cases) ? cases[i].name : rewritten[i - WF_COUNT(cases)].name,
              (wf_string){text, sizeof text}, count_bytes, &n_bytes);
        assert_int_equal(n_bytes, sizeof text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuts_as_published),
        cmocka_unit_test(bytes_that_are_not_utf8_stand_alone),
        cmocka_unit_test(long_runs_are_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
