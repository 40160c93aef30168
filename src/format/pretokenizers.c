#include "format/pretokenizers.h"

#include "base/size.h"

#include <string.h>

// Patterns are spelled as their models publish them, so that a tokenizer.json is recognised by comparison.
// None may match an empty string, or backtrack into a repeated group: that would use the regex engine's stack
// for each turn. Those marked "rewritten" cut as the published ones do, but in linear time and constant
// stack.
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define SYMBOLS " ?[^\\s\\p{L}\\p{N}]+"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define CASED_WORD(suffix) LEAD UPPER "*" LOWER "+" suffix "|" LEAD UPPER "+" LOWER "*" suffix
#define PLAIN_WORDS(number) CONTRACTION "|" LEAD "\\p{L}+|" number "|" SYMBOLS "[\\r\\n]*|" SPACES
#define CASED_WORDS(suffix, number) CASED_WORD(suffix) "|" number "|" SYMBOLS "[\\r\\n/]*|" SPACES
#define THREES "(*MARK:" WF_IN_THREES ")"
#define KANJI_AND_KANA "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+"
#define DEEPSEEK_WORD                                                                                        \
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
#define PUNCTUATION " ?[\\p{P}\\p{S}]+"
// The script, whose name means something wider from PCRE2 10.40 on.
#define HAN                                                                                                  \
    "\u2E80-\u2E99\u2E9B-\u2EF3\u2F00-\u2FD5\u3005\u3007\u3021-\u3029\u3038-\u303B\u3400-\u4DBF\u4E00-"      \
    "\u9FFF"                                                                                                 \
    "\uF900-\uFA6D\uFA70-\uFAD9\U00016FE2\U00016FE3\U00016FF0\U00016FF1\U00020000-\U000323AF"
#define UPPER_BUT_HAN "[^" HAN "\\p{Ll}\\p{N}\\p{P}\\p{S}\\p{Z}\\p{C}]"
#define LOWER_BUT_HAN "[^" HAN "\\p{Lu}\\p{Lt}\\p{N}\\p{P}\\p{S}\\p{Z}\\p{C}]"
#define DEEPSEEK_CJK "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+"
#define DEEPSEEK_LETTERS                                                                                     \
    "A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF"             \
    "\u0370-\u0373\u0376\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1\u03A3-\u03F5"        \
    "\u03F7-\u0481\u048A-\u052F\u0531-\u0556\u10A0-\u10C5\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA"            \
    "\u1CBD-\u1CBF\u1D00-\u1D2B\u1D6B-\u1D77\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D\u1F20-\u1F45"            \
    "\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B\u1F5D\u1F5F-\u1F7D\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE"              \
    "\u1FC2-\u1FC4\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB\u1FE0-\u1FEC\u1FF2-\u1FF4\u1FF6-\u1FFC\u2102"      \
    "\u2107\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128\u212A-\u212D\u212F-\u2134\u2139"               \
    "\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4\u2CEB-\u2CEE\u2CF2\u2CF3"        \
    "\uA640-\uA66D\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E\uAB70-\uABBF\uFB00-\uFB06"            \
    "\uFB13-\uFB17\uFF21-\uFF3A\uFF41-\uFF5A\U00010400-\U0001044F\U000104B0-\U000104D3"                      \
    "\U000104D8-\U000104FB\U00010C80-\U00010CB2\U00010CC0-\U00010CF2\U000118A0-\U000118DF"                   \
    "\U0001E900-\U0001E943"
#define BLOOM_WORD " ?[^(\\s|.,!?\u2026\u3002\uFF0C\u3001\u0964\u06D4\u060C)]+"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): patterns are joined from parts
static const char *const gpt2[] = {WF_GPT2_PATTERN, NULL};
static const char *const starcoder[] = {"\\p{N}", WF_GPT2_PATTERN, NULL};
static const char *const falcon[] = {"[\\p{P}$+<=>^~|`]+", WF_GPT2_PATTERN, "[0-9][0-9][0-9]", NULL};
static const char *const unnamed[] = {"[\\p{P}$+<=>^~|]+", WF_GPT2_PATTERN, "\\p{N}+", "[0-9][0-9][0-9]",
                                      NULL};
static const char *const llama3[] = {PLAIN_WORDS("\\p{N}{1,3}"), NULL};
static const char *const qwen2[] = {PLAIN_WORDS("\\p{N}"), NULL};
static const char *const qwen35[] = {
    CONTRACTION "|" LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" SPACES, NULL};
static const char *const seed_coder[] = {
    CONTRACTION "|" LEAD "\\p{L}+|\\p{N}{1}| ?[^\\s\\p{L}\\p{N}\\r\\n]+|" SPACES, NULL};
static const char *const tekken[] = {CASED_WORDS("", "\\p{N}"), NULL};
static const char *const gpt4o[] = {CASED_WORDS(CONTRACTION "?", "\\p{N}{1,3}"), NULL};
static const char *const bloom[] = {BLOOM_WORD, NULL};
static const char *const viking[] = {BLOOM_WORD, "\\p{N}", NULL};
static const char *const deepseek_coder[] = {"[\\r\\n]",   "\\s?\\p{L}+", "\\s?\\p{P}+",
                                             DEEPSEEK_CJK, "\\p{N}",      NULL};
static const char *const deepseek_llm[] = {
    "[\\r\\n]",
    "\\s?[" DEEPSEEK_LETTERS "]+",
    "\\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3000-\u3002]+",
    "\\s++(*SKIP)\\z", // published as \s+$, which takes quadratic time on spaces that are not last
    DEEPSEEK_CJK,
    "\\p{N}+",
    NULL};
static const char *const deepseek_v3[] = {"\\p{N}{1,3}", KANJI_AND_KANA,
                                          DEEPSEEK_WORD "|" PUNCTUATION "[\\r\\n]*|" SPACES, NULL};
static const char *const spark[] = {"\\p{N}{1,3}", KANJI_AND_KANA,
                                    DEEPSEEK_WORD "|" PUNCTUATION "|[\\r\\n]|\\s+(?!\\S)|\\s+", "\\p{N}",
                                    NULL};
static const char *const flint[] = {"\\p{N}{1,3}", KANJI_AND_KANA,
                                    CASED_WORD(CONTRACTION "?") "|" PUNCTUATION "[\\r\\n]*|" SPACES, NULL};
static const char *const youtu[] = {
    "[\uAC00-\uD7A3\u3131-\u318E]+|[\uFF01\u2026\u201C\u201D\u2018\u2019\u2014\uFF1A\uFF1B\uFF0C\u3001-\u303F"
    "\uFE30-\uFE4F]+|[\u3105-\u312F]+|" KANJI_AND_KANA,
    CASED_WORDS(CONTRACTION "?", "\\p{N}"), NULL};
static const char *const chameleon[] = {"<sentinel:[0-9]+>",
                                        "IMGIMG[A-I]{1,4}Z",
                                        "[\\t\\n]|    |  ",
                                        "\\p{N}",
                                        "[\\p{P}!-/:-@\\[-`{-~]",
                                        WF_GPT2_PATTERN,
                                        NULL};
static const char *const bailing[] = {"'(?i:[sdmt]|ll|ve|re)|" LEAD "+\\p{L}+|\\p{N}|" SYMBOLS
                                      "+[\\r\\n]*|\\s*[\\r\\n]|\\s+(?!\\S)|\\s+",
                                      NULL};
static const char *const ufakzeka[] = {LEAD "\\p{L}+|\\p{N}|" SYMBOLS "[\\r\\n]*|" SPACES, NULL};
static const char *const laguna[] = {"[^\\n]+|[\\n]+", PLAIN_WORDS("\\p{N}"), NULL};
static const char *const minicpm5[] = {"\\p{N}{1,3}", PLAIN_WORDS("\\p{N}+"), NULL};
static const char *const zonos[] = {"\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]{2,}[\\r\\n/]*| +(?!\\S)", NULL};
static const char *const soprano[] = {"\\p{N}", "\\s+|[\\p{L}\\p{N}_]+|[^\\p{L}\\p{N}_\\s]+", NULL};
// The second is \w+ as the `tokenizers` package has it, with the joiners and the enclosed letters.
static const char *const whitespace[] = {
    "\\S+",
    "[\\p{L}\\p{M}\\p{Nd}\\p{Nl}\\p{Pc}\\x{200C}\\x{200D}\\x{24B6}-\\x{24E9}"
    "\\x{1F130}-\\x{1F149}\\x{1F150}-\\x{1F169}\\x{1F170}-\\x{1F189}]+",
    NULL};
static const char *const none[] = {NULL};
// Rewritten.
static const char *const tekken_threes[] = {CASED_WORDS("", "\\p{N}+" THREES), NULL};
static const char *const superbpe[] = {"\\p{N}+", "\\p{Nd}+" THREES, NULL};
static const char *const aya[] = {"\\p{Nd}++(*SKIP)(?![\\p{L}\\p{M}\\p{Nl}\\p{Pc}])" THREES,
                                  CASED_WORDS(CONTRACTION "?", "\\p{N}{1,3}"), NULL};
static const char *const afmoe[] = {"\\p{N}+" THREES,
                                    "[\u4E00-\u9FFF\u3400-\u4DBF\u8C48-\uFAFF\u3040-\u30FF\uFF65-"
                                    "\uFF9F\u2F00-\u2FDF\u0E40-\u0EFF\u1780-\u17FF"
                                    "\u1000-\u109F\u1100-\u11FF]+",
                                    DEEPSEEK_WORD "|" PUNCTUATION "[\\r\\n]*|" SPACES, NULL};
static const char *const jais2[] = {CONTRACTION "|" LEAD "\\p{L}+|\\p{N}{1,3}|" SYMBOLS
                                                "[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)(*MARK:" WF_IN_POWERS
                                                ")|\\s",
                                    NULL};
static const char *const exaone_moe[] = {
    CONTRACTION "|" LEAD "\\p{L}[\\p{L}\\p{M}]*+(?: \\p{L}[\\p{L}\\p{M}]*+)*+|\\p{N}|" SYMBOLS
                "[\\r\\n/]?|\\s*[\\r\\n]|\\s+(?!\\S)|\\s+",
    NULL};
static const char *const k2_horizon[] = {
    CONTRACTION "|" LEAD "[\\p{L}\\p{M}\\x{200C}\\x{200D}]+|\\p{N}{1,3}|" SYMBOLS "[\\r\\n]*|" SPACES, NULL};
static const char *const kimi[] = {"[" HAN "]+|" LEAD UPPER_BUT_HAN "*" LOWER_BUT_HAN "+" CONTRACTION
                                   "?|" LEAD UPPER_BUT_HAN "+" LOWER_BUT_HAN "*" CONTRACTION
                                   "?|\\p{N}{1,3}|" SYMBOLS "[\\r\\n]*|" SPACES,
                                   NULL};
// NOLINTEND(bugprone-suspicious-missing-comma)

static const wf_pretokenizer pretokenizers[] = {
    {"default", unnamed, 0},
    {"gpt-2", gpt2, 0},
    {"phi-2", gpt2, 0},
    {"mpt", gpt2, 0},
    {"olmo", gpt2, 0},
    {"jais", gpt2, 0},
    {"trillion", gpt2, 0},
    {"gigachat", gpt2, 0},
    {"mellum", gpt2, 0},
    {"exaone4", gpt2, 0},
    {"granite-docling", gpt2, 0},
    {"a.x-4.0", gpt2, 0},
    {"jina-es", gpt2, 0},
    {"jina-de", gpt2, 0},
    {"jina-v1-en", gpt2, 0},
    {"modern-bert", gpt2, 0},
    {"roberta-bpe", gpt2, WF_PRE_MASK_TAKES_SPACES},
    {"jina-v2-es", gpt2, WF_PRE_MASK_TAKES_SPACES},
    {"jina-v2-de", gpt2, WF_PRE_MASK_TAKES_SPACES},
    {"jina-v2-code", gpt2, WF_PRE_MASK_TAKES_SPACES},
    {"smollm", starcoder, 0},
    {"starcoder", starcoder, 0},
    {"refact", starcoder, 0},
    {"command-r", starcoder, 0},
    {"codeshell", starcoder, 0},
    {"exaone", starcoder, 0},
    {"minerva-7b", starcoder, 0},
    {"mellum2", starcoder, 0},
    {"falcon", falcon, 0},
    {"llama-bpe", llama3, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"llama3", llama3, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"llama-v3", llama3, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"falcon3", llama3, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"falcon-h1", llama3, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"midm-2.0", llama3, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"lfm2", llama3, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"jina-v5-nano", llama3, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"glm4", llama3, WF_PRE_IGNORES_MERGES},
    {"glm5", llama3, WF_PRE_IGNORES_MERGES},
    {"smaug-bpe", llama3, 0},
    {"dbrx", llama3, 0},
    {"chatglm-bpe", llama3, 0},
    {"qwen2", qwen2, 0},
    {"deepseek-r1-qwen", qwen2, 0},
    {"stablelm2", qwen2, 0},
    {"megrez", qwen2, 0},
    {"hunyuan", qwen2, 0},
    {"kormo", qwen2, 0},
    {"f2llmv2", qwen2, 0},
    {"domyn-edge", qwen2, 0},
    {"solar-open", qwen2, 0},
    {"grok-2", qwen2, 0},
    {"qwen35", qwen35, 0},
    {"seed-coder", seed_coder, 0},
    {"tekken", tekken, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"pixtral", tekken, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"nemotron-3.5-embed", tekken, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS | WF_PRE_DROPS_ESCAPES},
    {"tekken-num3", tekken_threes, WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS},
    {"gpt-4o", gpt4o, 0},
    {"llama4", gpt4o, 0},
    {"minimax-m2", gpt4o, 0},
    {"kanana2", gpt4o, 0},
    {"talkie", gpt4o, 0},
    {"inkling2", gpt4o, WF_PRE_IGNORES_MERGES},
    {"granite-embed-multi-97m", gpt4o, WF_PRE_IGNORES_MERGES},
    {"bloom", bloom, 0},
    {"poro-chat", bloom, 0},
    {"gpt3-finnish", bloom, 0},
    {"viking", viking, 0},
    {"deepseek-coder", deepseek_coder, 0},
    {"deepseek-llm", deepseek_llm, 0},
    {"deepseek-v3", deepseek_v3, 0},
    {"hunyuan-dense", deepseek_v3, 0},
    {"joyai-llm", deepseek_v3, 0},
    {"hy_v4", deepseek_v3, 0},
    {"spark2_5", spark, 0},
    {"flint", flint, 0},
    {"youtu", youtu, WF_PRE_IGNORES_MERGES},
    {"chameleon", chameleon, WF_PRE_ADDS_BOS},
    {"bailingmoe", bailing, 0},
    {"bailingmoe2", bailing, 0},
    {"llada-moe", bailing, 0},
    {"ufakzeka", ufakzeka, 0},
    {"laguna", laguna, 0},
    {"minicpm5", minicpm5, WF_PRE_IGNORES_MERGES},
    {"zonos3", zonos, 0},
    {"superbpe", superbpe, 0},
    {"tiny_aya", aya, 0},
    {"cohere2moe", aya, 0},
    {"afmoe", afmoe, 0},
    {"jais-2", jais2, 0},
    {"exaone-moe", exaone_moe, 0},
    {"k2-horizon", k2_horizon, 0},
    {"kimi-k2", kimi, 0},
    {"gemma4", none, WF_PRE_MARKS_SPACES | WF_PRE_ADDS_BOS},
    {"granite-embed-multi-311m", none, WF_PRE_MARKS_SPACES | WF_PRE_ADDS_BOS},
    {"sarvam-moe", none, WF_PRE_MARKS_SPACES},
    {"domyn-small", none, WF_PRE_MARKS_SPACES},
    {"mmbert", none, WF_PRE_MARKS_SPACES | WF_PRE_PREFIXES_LINES | WF_PRE_MASK_TAKES_SPACES},
    {"whitespace", whitespace, WF_PRE_CHARACTERS},
    {"soprano", soprano, WF_PRE_CHARACTERS | WF_PRE_KEEPS_SPACES | WF_PRE_LOWERCASES},
};

const wf_pretokenizer *wf_pretokenizer_at(size_t index) {
    return index < WF_COUNT(pretokenizers) ? &pretokenizers[index] : NULL;
}

const wf_pretokenizer *wf_pretokenizer_named(const char *name) {
    for (size_t i = 0; i < WF_COUNT(pretokenizers); i++)
        if (strcmp(pretokenizers[i].name, name) == 0) return &pretokenizers[i];
    return NULL;
}

// A published pattern may hold a line break itself where ours has the escape.
static bool same_pattern(const char *ours, const char *published) {
    for (; *published; published++) {
        const char *escape = *published == '\r' ? "\\r" : *published == '\n' ? "\\n" : NULL;
        if (escape ? strncmp(ours, escape, 2) != 0 : *ours != *published) return false;
        ours += escape ? 2 : 1;
    }
    return *ours == '\0';
}

static bool has_patterns(const wf_pretokenizer *p, const char *const *patterns, size_t n_patterns) {
    size_t n = 0;
    while (n < n_patterns && p->patterns[n] && same_pattern(p->patterns[n], patterns[n])) n++;
    return n == n_patterns && !p->patterns[n];
}

const wf_pretokenizer *wf_pretokenizer_matching(const char *const *patterns, size_t n_patterns,
                                                bool ignore_merges, const char *model_type) {
    const wf_pretokenizer *first = NULL, *agreeing = NULL;
    for (size_t i = 0; i < WF_COUNT(pretokenizers); i++) {
        const wf_pretokenizer *p = &pretokenizers[i];
        if (p->flags & ~(WF_PRE_IGNORES_MERGES | WF_PRE_ADDS_BOS) || !has_patterns(p, patterns, n_patterns))
            continue;
        if (strncmp(model_type, p->name, strlen(p->name)) == 0) return p;
        if (!first) first = p;
        if (!agreeing && ignore_merges == ((p->flags & WF_PRE_IGNORES_MERGES) != 0)) agreeing = p;
    }
    // A later name may be too new for the llama.cpp at hand, so gpt-oss gets the one that its converter
    // gives.
    return agreeing && first->patterns != gpt4o ? agreeing : first;
}
