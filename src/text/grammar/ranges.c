#include "text/grammar/ranges.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "text/grammar/scan.h"

void wf_ranges_add(wf_arena *arena, wf_ranges *set, uint32_t first, uint32_t last) {
    WF_PUSH(arena, set, first);
    WF_PUSH(arena, set, last);
}

void wf_ranges_add_all(wf_arena *arena, wf_ranges *set, const uint32_t *pairs, size_t n_words) {
    for (size_t i = 0; i < n_words; i++) WF_PUSH(arena, set, pairs[i]);
}

void wf_ranges_tidy(wf_arena *arena, wf_ranges *set) {
    const size_t n_words = 2 * wf_sort_tuples(arena->job, set->at, set->n / 2, 2);
    set->n = 0;
    for (size_t i = 0; i < n_words; i += 2) {
        const uint32_t first = set->at[i], last = set->at[i + 1];
        if (set->n == 0 || first > set->at[set->n - 1] + 1)
            wf_ranges_add(arena, set, first, last);
        else if (last > set->at[set->n - 1])
            set->at[set->n - 1] = last;
    }
}

bool wf_ranges_have(const wf_ranges *set, uint32_t value) {
    for (size_t low = 0, high = set->n / 2; low < high;) {
        const size_t middle = (low + high) / 2;
        if (value < set->at[2 * middle])
            high = middle;
        else if (value > set->at[2 * middle + 1])
            low = middle + 1;
        else
            return true;
    }
    return false;
}

wf_ranges wf_ranges_invert(wf_arena *arena, const wf_ranges *set, uint32_t last) {
    wf_ranges gaps = {0};
    uint32_t first = 0;
    for (size_t i = 0; i < set->n; first = set->at[i + 1] + 1, i += 2)
        if (set->at[i] > first) wf_ranges_add(arena, &gaps, first, set->at[i] - 1);
    if (first <= last) wf_ranges_add(arena, &gaps, first, last);
    return gaps;
}

wf_ranges wf_ranges_intersect(wf_arena *arena, const wf_ranges *set, const uint32_t *pairs, size_t n_words) {
    wf_ranges both = {0};
    for (size_t i = 0, j = 0; i < set->n && j < n_words;) {
        const size_t first = wf_max(set->at[i], pairs[j]), last = wf_min(set->at[i + 1], pairs[j + 1]);
        if (first <= last) wf_ranges_add(arena, &both, (uint32_t)first, (uint32_t)last);
        *(set->at[i + 1] == last ? &i : &j) += 2;
    }
    return both;
}

// Every character in order, as UTF-8. Returns the length.
static size_t encode_all(char *text) {
    size_t n_bytes = 0;
    for (uint32_t c = 0; c <= WF_LAST_CHAR; c = c == 0xD7FF ? 0xE000 : c + 1) {
        const unsigned length = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
        for (unsigned place = length; place-- > 0;)
            text[n_bytes++] =
                (char)wf_utf8_byte(place + 1 == length ? c >> 6 * place : c >> 6 * place & 63, place, length);
    }
    return n_bytes;
}

// PCRE2 knows the general categories only by their short names.
static void shorten(const char **name, size_t *n_bytes) {
    static const char *const CATEGORIES[][2] = {
        {"Letter", "L"},
        {"Cased_Letter", "L&"},
        {"LC", "L&"},
        {"Uppercase_Letter", "Lu"},
        {"Lowercase_Letter", "Ll"},
        {"Titlecase_Letter", "Lt"},
        {"Modifier_Letter", "Lm"},
        {"Other_Letter", "Lo"},
        {"Mark", "M"},
        {"Combining_Mark", "M"},
        {"Nonspacing_Mark", "Mn"},
        {"Spacing_Mark", "Mc"},
        {"Enclosing_Mark", "Me"},
        {"Number", "N"},
        {"Decimal_Number", "Nd"},
        {"digit", "Nd"},
        {"Letter_Number", "Nl"},
        {"Other_Number", "No"},
        {"Punctuation", "P"},
        {"punct", "P"},
        {"Connector_Punctuation", "Pc"},
        {"Dash_Punctuation", "Pd"},
        {"Open_Punctuation", "Ps"},
        {"Close_Punctuation", "Pe"},
        {"Initial_Punctuation", "Pi"},
        {"Final_Punctuation", "Pf"},
        {"Other_Punctuation", "Po"},
        {"Symbol", "S"},
        {"Math_Symbol", "Sm"},
        {"Currency_Symbol", "Sc"},
        {"Modifier_Symbol", "Sk"},
        {"Other_Symbol", "So"},
        {"Separator", "Z"},
        {"Space_Separator", "Zs"},
        {"Line_Separator", "Zl"},
        {"Paragraph_Separator", "Zp"},
        {"Other", "C"},
        {"Control", "Cc"},
        {"cntrl", "Cc"},
        {"Format", "Cf"},
        {"Surrogate", "Cs"},
        {"Private_Use", "Co"},
        {"Unassigned", "Cn"},
        {"Assigned", "^Cn"},
    };
    for (size_t i = 0; i < WF_COUNT(CATEGORIES); i++) {
        if (strlen(CATEGORIES[i][0]) != *n_bytes || strncasecmp(*name, CATEGORIES[i][0], *n_bytes) != 0)
            continue;
        *name = CATEGORIES[i][1];
        *n_bytes = strlen(*name);
    }
}

// PCRE2 has Unicode's tables, but gives them out only by matching. No failure may jump while it holds memory.
wf_ranges wf_ranges_of_property(wf_arena *arena, const char *name, size_t n_bytes) {
    enum { MAX_WORDS = 8192 };
    shorten(&name, &n_bytes);
    wf_spend(arena->job, WF_LAST_CHAR / 2);
    wf_ranges set = {0};
    WF_RESERVE(arena, &set, MAX_WORDS);
    char *text = wf_arena_new(arena, WF_LAST_CHAR + 1, 4), pattern[80];
    const size_t n_text = encode_all(text);
    snprintf(pattern, sizeof pattern, "\\p{%.*s}++", (int)wf_min(n_bytes, 64), name);
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &error, &offset, NULL);
    if (!code)
        wf_job_fail(arena->job, WEFT_UNSUPPORTED, "\\p{%.*s} is not a known property",
                    (int)wf_min(n_bytes, 64), name);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int found = PCRE2_ERROR_NOMEMORY;
    for (size_t at = 0;
         match && set.n < MAX_WORDS &&
         (found = pcre2_match(code, (PCRE2_SPTR)text, n_text, at, PCRE2_NO_UTF_CHECK, match, NULL)) > 0;) {
        at = pcre2_get_ovector_pointer(match)[1];
        const char *first = text + pcre2_get_ovector_pointer(match)[0], *last = text + at - 1;
        while ((*last & 0xC0) == 0x80) last--;
        set.at[set.n++] = wf_scan_char(&first);
        set.at[set.n++] = wf_scan_char(&last);
    }
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    if (found != PCRE2_ERROR_NOMATCH)
        wf_job_fail(arena->job, WEFT_NO_MEMORY, "out of memory listing %s", pattern);
    return set;
}
