#include "text/grammar/regex.h"

#include "text/grammar/scan.h"

#include <utf8proc.h>

enum { MAX_DEPTH = 64, MAX_POSITIONS = 100000 };

typedef struct {
    wf_regexes *r;
    wf_arena *arena;
    const char *at;
    bool ignores_case, dot_takes_all;
} parser;

static const uint32_t WORD[] = {'0', '9', 'A', 'Z', '_', '_', 'a', 'z'};

#define malformed(p, why) wf_job_fail((p)->arena->job, WEFT_BAD_ARGUMENT, "%s", why)
#define unsupported(p, what) wf_job_fail((p)->arena->job, WEFT_UNSUPPORTED, "%s cannot be enforced", what)

static wf_regex add(wf_regexes *r, wf_regex_node node, uint64_t n_positions) {
    if (n_positions > MAX_POSITIONS)
        wf_job_fail(r->arena->job, WEFT_UNSUPPORTED,
                    "it has over %d characters, with its repeats written out", MAX_POSITIONS);
    node.n_positions = (uint32_t)n_positions;
    WF_PUSH(r->arena, &r->nodes, node);
    return (wf_regex)r->nodes.n - 1;
}

void wf_regexes_init(wf_regexes *r, wf_arena *arena) {
    *r = (wf_regexes){.arena = arena, .sets = {.arena = arena}};
    for (int kind = WF_REGEX_EMPTY; kind <= WF_REGEX_END; kind++)
        add(r, (wf_regex_node){.kind = (uint8_t)kind}, 0);
}

wf_regex wf_regex_join(wf_regexes *r, int kind, wf_regex a, wf_regex b) {
    return add(r, (wf_regex_node){.kind = (uint8_t)kind, .a = a, .b = b},
               r->nodes.at[a].n_positions + r->nodes.at[b].n_positions);
}

static wf_regex one_of(wf_regexes *r, const uint32_t *pairs, size_t n_words) {
    return add(r, (wf_regex_node){.kind = WF_REGEX_SET, .a = wf_table_add(&r->sets, pairs, n_words)}, 1);
}

static wf_regex repeat(wf_regexes *r, wf_regex a, uint32_t min, uint32_t max) {
    const uint64_t n_copies = max == WF_UNBOUNDED ? min + 1 : max;
    return add(r, (wf_regex_node){.kind = WF_REGEX_REPEAT, .a = a, .min = min, .max = max},
               n_copies * r->nodes.at[a].n_positions);
}

// With the flag i, the set also gets the other case of its letters.
static void add_other_cases(const parser *p, wf_ranges *set) {
    enum { LAST_CASED = 0x1E943 };
    for (size_t i = 0, n = set->n; p->ignores_case && i < n; i += 2)
        for (uint32_t c = set->at[i]; c <= wf_min(set->at[i + 1], LAST_CASED); c++) {
            const uint32_t lower = (uint32_t)utf8proc_tolower((int32_t)c),
                           other = lower != c ? lower : (uint32_t)utf8proc_toupper((int32_t)c);
            wf_spend(p->arena->job, 1);
            if (other != c && (other < 0x80) == (c < 0x80)) wf_ranges_add(p->arena, set, other, other);
        }
    wf_ranges_tidy(p->arena, set);
}

static wf_regex negated(wf_regexes *r, wf_regex a) {
    return wf_regex_join(r, WF_REGEX_NOT_AHEAD, a, WF_REGEX_EMPTY);
}

// `inner` must be a choice among single characters and the start.
static wf_regex behind(parser *p, wf_regex inner) {
    wf_regexes *r = p->r;
    const wf_regex_node node = r->nodes.at[inner];
    if (node.kind == WF_REGEX_START) return inner;
    if (node.kind == WF_REGEX_THEN && node.a == WF_REGEX_EMPTY) return behind(p, node.b);
    if (node.kind == WF_REGEX_OR && node.n_positions <= WF_MAX_BEHIND_SETS &&
        r->nodes.at[node.b].n_positions > 0) {
        const wf_regex first = behind(p, node.a);
        return wf_regex_join(r, WF_REGEX_OR, first, behind(p, node.b));
    }
    if (node.kind != WF_REGEX_SET) unsupported(p, "a lookbehind that is not for one character");
    uint32_t i = 0;
    while (i < r->behind.n && r->behind.at[i] != node.a) i++;
    if (i == WF_MAX_BEHIND_SETS) unsupported(p, "so many lookbehinds");
    if (i == r->behind.n) WF_PUSH(r->arena, &r->behind, node.a);
    return add(r, (wf_regex_node){.kind = WF_REGEX_BEHIND, .a = i}, 0);
}

static wf_regex word_boundary(parser *p) {
    wf_regexes *r = p->r;
    const wf_regex word = one_of(r, WORD, WF_COUNT(WORD)), after = behind(p, word);
    const wf_regex before = wf_regex_join(r, WF_REGEX_AHEAD, word, WF_REGEX_EMPTY);
    const wf_regex end = wf_regex_join(r, WF_REGEX_THEN, after, negated(r, word));
    return wf_regex_join(r, WF_REGEX_OR, end, wf_regex_join(r, WF_REGEX_THEN, negated(r, after), before));
}

static wf_ranges parse_property(parser *p) {
    const bool has_braces = wf_scan(&p->at, "{");
    if (!wf_scan(&p->at, "General_Category=")) wf_scan(&p->at, "gc=");
    const char *name = p->at;
    const size_t n_bytes = has_braces ? strcspn(name, "}") : wf_is_letter(*name);
    if (n_bytes == 0 || (has_braces && !name[n_bytes])) malformed(p, "\\p needs a property in braces");
    p->at += n_bytes + has_braces;
    return wf_ranges_of_property(p->arena, name, n_bytes);
}

// Adds the characters of an escape such as \d, if one comes next.
static bool scan_class_escape(parser *p, wf_ranges *set) {
    static const uint32_t DIGITS[] = {'0', '9'};
    static const uint32_t SPACES[] = {'\t',   '\r',   ' ',    ' ',    0xA0,   0xA0,   0x1680,
                                      0x1680, 0x2000, 0x200A, 0x2028, 0x2029, 0x202F, 0x202F,
                                      0x205F, 0x205F, 0x3000, 0x3000, 0xFEFF, 0xFEFF};
    if (p->at[0] != '\\' || !p->at[1] || !strchr("dDwWsSpP", p->at[1])) return false;
    const char letter = p->at[1];
    p->at += 2;
    wf_ranges chars = {0};
    switch (letter | 32) {
    case 'd': wf_ranges_add_all(p->arena, &chars, DIGITS, WF_COUNT(DIGITS)); break;
    case 'w': wf_ranges_add_all(p->arena, &chars, WORD, WF_COUNT(WORD)); break;
    case 's': wf_ranges_add_all(p->arena, &chars, SPACES, WF_COUNT(SPACES)); break;
    default: chars = parse_property(p);
    }
    if (letter < 'a') chars = wf_ranges_invert(p->arena, &chars, WF_LAST_CHAR);
    wf_ranges_add_all(p->arena, set, chars.at, chars.n);
    return true;
}

static uint32_t parse_code(parser *p, size_t n_digits) {
    const bool has_braces = wf_scan(&p->at, "{");
    if (has_braces) n_digits = wf_min(strcspn(p->at, "}"), 6);
    uint32_t c, low;
    if (!n_digits || !wf_scan_hex(&p->at, n_digits, &c) || (has_braces && !wf_scan(&p->at, "}")) ||
        c > WF_LAST_CHAR)
        malformed(p, "an escape has a bad character code");
    const char *after = p->at;
    if (c >> 10 != 0xD800 >> 10 || !wf_scan(&after, "\\u") || !wf_scan_hex(&after, 4, &low) ||
        low >> 10 != 0xDC00 >> 10)
        return c;
    p->at = after;
    return 0x10000 + ((c & 1023) << 10 | (low & 1023));
}

static uint32_t parse_char(parser *p) {
    static const char NAMES[] = "btnvfr"; // from U+0008 on
    if (!wf_scan(&p->at, "\\")) return wf_scan_char(&p->at);
    const char letter = *p->at;
    if (!letter) malformed(p, "it ends in a backslash");
    if (!wf_is_letter(letter) && !wf_is_digit(letter)) return wf_scan_char(&p->at);
    p->at++;
    if (strchr(NAMES, letter)) return '\b' + (uint32_t)(strchr(NAMES, letter) - NAMES);
    if (letter == 'x' || letter == 'u') return parse_code(p, letter == 'x' ? 2 : 4);
    if (letter == 'c' && wf_is_letter(*p->at)) return *p->at++ & 31;
    if (letter == '0' && !wf_is_digit(*p->at)) return 0;
    if (wf_is_digit(letter) || letter == 'k') unsupported(p, "a backreference");
    wf_job_fail(p->arena->job, WEFT_BAD_ARGUMENT, "\\%c is not a known escape", letter);
}

static void parse_class_item(parser *p, wf_ranges *set) {
    if (!*p->at) malformed(p, "a [ is never closed");
    if (p->at[0] == '[' && p->at[1] == ':' && wf_is_letter(p->at[2])) unsupported(p, "a POSIX class");
    if (scan_class_escape(p, set)) return;
    const uint32_t first = parse_char(p);
    uint32_t last = first;
    if (p->at[0] == '-' && p->at[1] && p->at[1] != ']') {
        p->at++;
        if (scan_class_escape(p, set))
            wf_ranges_add(p->arena, set, '-', '-');
        else
            last = parse_char(p);
    }
    if (last < first) malformed(p, "a range of characters runs backwards");
    wf_ranges_add(p->arena, set, first, last);
}

static wf_regex parse_class(parser *p) {
    const bool is_inverted = wf_scan(&p->at, "^");
    wf_ranges set = {0};
    while (!wf_scan(&p->at, "]")) parse_class_item(p, &set);
    add_other_cases(p, &set);
    if (is_inverted) set = wf_ranges_invert(p->arena, &set, WF_LAST_CHAR);
    return one_of(p->r, set.at, set.n);
}

static wf_regex parse_choices(parser *p, size_t depth);

static wf_regex parse_group(parser *p, size_t depth) {
    if (depth == MAX_DEPTH)
        wf_job_fail(p->arena->job, WEFT_UNSUPPORTED, "groups nest over %d deep", MAX_DEPTH);
    const parser outer = *p;
    const bool is_behind = wf_scan(&p->at, "?<="), is_not_behind = !is_behind && wf_scan(&p->at, "?<!");
    const int look = wf_scan(&p->at, "?=") ? WF_REGEX_AHEAD : wf_scan(&p->at, "?!") ? WF_REGEX_NOT_AHEAD : 0;
    if (wf_scan(&p->at, "?<") || wf_scan(&p->at, "?P<")) {
        p->at += strcspn(p->at, ">");
        wf_scan(&p->at, ">");
    } else if (wf_scan(&p->at, "?")) {
        for (; *p->at && strchr("isu", *p->at); p->at++) {
            p->ignores_case |= *p->at == 'i';
            p->dot_takes_all |= *p->at == 's';
        }
        if (wf_scan(&p->at, ")")) return WF_REGEX_EMPTY; // they hold to the end of the outer group
        if (!wf_scan(&p->at, ":")) unsupported(p, "a group with flags other than i, s and u");
    }
    const wf_regex inner = parse_choices(p, depth + 1);
    if (!wf_scan(&p->at, ")")) malformed(p, "a ( is never closed");
    p->ignores_case = outer.ignores_case;
    p->dot_takes_all = outer.dot_takes_all;
    if (is_behind || is_not_behind) return is_behind ? behind(p, inner) : negated(p->r, behind(p, inner));
    return look ? wf_regex_join(p->r, look, inner, WF_REGEX_EMPTY) : inner;
}

static wf_regex parse_item(parser *p, size_t depth) {
    static const uint32_t DOT[] = {0, '\n' - 1, '\n' + 1, '\r' - 1, '\r' + 1, 0x2027, 0x202A, WF_LAST_CHAR};
    uint32_t min, max;
    if (wf_scan_repeat(&p->at, "", &min, &max)) malformed(p, "a repeat has nothing to repeat");
    if (wf_scan(&p->at, "(")) return parse_group(p, depth);
    if (wf_scan(&p->at, "[")) return parse_class(p);
    if (wf_scan(&p->at, "."))
        return p->dot_takes_all ? one_of(p->r, (uint32_t[]){0, WF_LAST_CHAR}, 2)
                                : one_of(p->r, DOT, WF_COUNT(DOT));
    if (wf_scan(&p->at, "^") || wf_scan(&p->at, "\\A")) return WF_REGEX_START;
    if (wf_scan(&p->at, "$") || wf_scan(&p->at, "\\z") || wf_scan(&p->at, "\\Z")) return WF_REGEX_END;
    if (wf_scan(&p->at, "\\b")) return word_boundary(p);
    if (wf_scan(&p->at, "\\B")) return negated(p->r, word_boundary(p));
    wf_ranges set = {0};
    if (scan_class_escape(p, &set)) return one_of(p->r, set.at, set.n);
    const uint32_t c = parse_char(p);
    wf_ranges_add(p->arena, &set, c, c);
    add_other_cases(p, &set);
    return one_of(p->r, set.at, set.n);
}

static wf_regex parse_sequence(parser *p, size_t depth) {
    wf_regex all = WF_REGEX_EMPTY;
    while (*p->at && *p->at != '|' && *p->at != ')') {
        wf_regex item = parse_item(p, depth);
        uint32_t min, max;
        if (wf_scan_repeat(&p->at, "", &min, &max)) {
            if (min > max) malformed(p, "a repeat's minimum is over its maximum");
            wf_scan(&p->at, "?"); // a lazy repeat matches the same texts
            item = repeat(p->r, item, min, max);
        }
        all = wf_regex_join(p->r, WF_REGEX_THEN, all, item);
    }
    return all;
}

static wf_regex parse_choices(parser *p, size_t depth) {
    wf_regex any = parse_sequence(p, depth);
    while (wf_scan(&p->at, "|")) any = wf_regex_join(p->r, WF_REGEX_OR, any, parse_sequence(p, depth));
    return any;
}

wf_regex wf_regex_search(wf_regexes *r, const char *pattern) {
    parser p = {r, r->arena, .at = pattern};
    wf_spend(r->arena->job, strlen(pattern) / 4);
    const wf_regex found = parse_choices(&p, 0);
    if (*p.at) malformed(&p, "a ) has no (");
    return wf_regex_join(r, WF_REGEX_THEN,
                         repeat(r, one_of(r, (uint32_t[]){0, WF_LAST_CHAR}, 2), 0, WF_UNBOUNDED), found);
}

wf_regex wf_regex_exactly(wf_regexes *r, const char *text, size_t n_bytes) {
    wf_regex all = WF_REGEX_EMPTY;
    for (const char *at = text; at < text + n_bytes;) {
        const uint32_t c = wf_scan_char(&at);
        all = wf_regex_join(r, WF_REGEX_THEN, all, one_of(r, (uint32_t[]){c, c}, 2));
    }
    return wf_regex_join(r, WF_REGEX_THEN, all, WF_REGEX_END);
}
