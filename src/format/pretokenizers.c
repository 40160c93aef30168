#include "format/pretokenizers.h"

#include "base/size.h"

#include <string.h>

// Patterns are spelled as their models publish them, so that a tokenizer.json is recognised by comparison.
// None may match an empty string, or repeat a group: that would use the regex engine's stack for each turn.
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define SYMBOLS " ?[^\\s\\p{L}\\p{N}]+"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define CASED_WORD(suffix) LEAD UPPER "*" LOWER "+" suffix "|" LEAD UPPER "+" LOWER "*" suffix
#define PLAIN_WORDS(number) CONTRACTION "|" LEAD "\\p{L}+|" number "|" SYMBOLS "[\\r\\n]*|" SPACES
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
static const char *const tekken[] = {CASED_WORD("") "|\\p{N}|" SYMBOLS "[\\r\\n/]*|" SPACES, NULL};
static const char *const gpt4o[] = {CASED_WORD(CONTRACTION "?") "|\\p{N}{1,3}|" SYMBOLS "[\\r\\n/]*|" SPACES,
                                    NULL};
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
static const char *const deepseek_v3[] = {
    "\\p{N}{1,3}", "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+|"
    " ?[\\p{P}\\p{S}]+[\\r\\n]*|" SPACES,
    NULL};
// NOLINTEND(bugprone-suspicious-missing-comma)

// The first of equal rows gives the name that a converted model gets.
static const wf_pretokenizer pretokenizers[] = {
    {"default", unnamed, false, false},
    {"gpt-2", gpt2, false, false},
    {"phi-2", gpt2, false, false},
    {"mpt", gpt2, false, false},
    {"olmo", gpt2, false, false},
    {"jais", gpt2, false, false},
    {"trillion", gpt2, false, false},
    {"gigachat", gpt2, false, false},
    {"mellum", gpt2, false, false},
    {"exaone4", gpt2, false, false},
    {"granite-docling", gpt2, false, false},
    {"a.x-4.0", gpt2, false, false},
    {"smollm", starcoder, false, false},
    {"starcoder", starcoder, false, false},
    {"refact", starcoder, false, false},
    {"command-r", starcoder, false, false},
    {"codeshell", starcoder, false, false},
    {"exaone", starcoder, false, false},
    {"minerva-7b", starcoder, false, false},
    {"falcon", falcon, false, false},
    {"llama-bpe", llama3, true, true},
    {"llama3", llama3, true, true},
    {"llama-v3", llama3, true, true},
    {"falcon3", llama3, true, true},
    {"falcon-h1", llama3, true, true},
    {"midm-2.0", llama3, true, true},
    {"lfm2", llama3, true, true},
    {"glm4", llama3, true, false},
    {"smaug-bpe", llama3, false, false},
    {"dbrx", llama3, false, false},
    {"chatglm-bpe", llama3, false, false},
    {"qwen2", qwen2, false, false},
    {"deepseek-r1-qwen", qwen2, false, false},
    {"stablelm2", qwen2, false, false},
    {"megrez", qwen2, false, false},
    {"hunyuan", qwen2, false, false},
    {"qwen35", qwen35, false, false},
    {"seed-coder", seed_coder, false, false},
    {"tekken", tekken, true, true},
    {"pixtral", tekken, true, true},
    {"gpt-4o", gpt4o, false, false},
    {"llama4", gpt4o, false, false},
    {"minimax-m2", gpt4o, false, false},
    {"bloom", bloom, false, false},
    {"poro-chat", bloom, false, false},
    {"gpt3-finnish", bloom, false, false},
    {"viking", viking, false, false},
    {"deepseek-coder", deepseek_coder, false, false},
    {"deepseek-llm", deepseek_llm, false, false},
    {"deepseek-v3", deepseek_v3, false, false},
    {"hunyuan-dense", deepseek_v3, false, false},
};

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

const wf_pretokenizer *wf_pretokenizer_matching(const char *const *patterns, size_t n_patterns,
                                                bool ignore_merges) {
    for (size_t i = 0; i < WF_COUNT(pretokenizers); i++) {
        const wf_pretokenizer *p = &pretokenizers[i];
        size_t n = 0;
        while (n < n_patterns && p->patterns[n] && same_pattern(p->patterns[n], patterns[n])) n++;
        if (n == n_patterns && !p->patterns[n] && p->ignore_merges == ignore_merges) return p;
    }
    return NULL;
}
