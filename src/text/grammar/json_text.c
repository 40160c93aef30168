#include "text/grammar/json_text.h"

enum { MAX_BLANKS = 4, MAX_INDENT = 80 };

static wf_node one_of(wf_graph *graph, const char *bytes, wf_node next) {
    wf_node any = WF_FAIL;
    for (; *bytes; bytes++)
        any = wf_either(graph, any, wf_bytes(graph, (uint8_t)*bytes, (uint8_t)*bytes, next));
    return any;
}

static wf_node optional(wf_graph *graph, const char *bytes, wf_node next) {
    return wf_either(graph, next, one_of(graph, bytes, next));
}

wf_node wf_json_space(wf_graph *graph) {
    const wf_node blank = one_of(graph, " \t", WF_RETURN),
                  indent = wf_repeat(graph, blank, 0, MAX_INDENT, WF_RETURN);
    const wf_node lines =
        wf_repeat(graph, optional(graph, "\r", wf_text(graph, "\n", WF_RETURN)), 1, 2, indent);
    return wf_repeat(graph, blank, 0, MAX_BLANKS, wf_either(graph, WF_RETURN, lines));
}

static wf_node hex_digits(wf_graph *graph, uint32_t first, uint32_t last, unsigned place, unsigned n_places,
                          wf_node next) {
    (void)place, (void)n_places;
    wf_node any = wf_bytes(graph, '0' + first, '0' + wf_min(last, 9), next);
    for (const char *a = "aA"; *a; a++)
        any = wf_either(graph, any, wf_bytes(graph, *a + wf_max(first, 10) - 10, *a + last - 10, next));
    return any;
}

static const wf_notation HEX = {4, 4, hex_digits};

static wf_node surrogates(wf_graph *graph, uint32_t first, uint32_t last, unsigned place, unsigned n_places,
                          wf_node next) {
    (void)n_places;
    const uint32_t base = place ? 0xD800 : 0xDC00;
    return wf_numerals(graph, &HEX, base + first, base + last, place ? wf_text(graph, "\\u", next) : next);
}

// What follows \u. A character past U+FFFF is a pair of surrogates, and one of them never stands alone.
static wf_node codes(wf_graph *graph, const wf_ranges *set) {
    static const wf_notation PAIR = {2, 10, surrogates};
    wf_node any = WF_FAIL;
    for (size_t i = 0; i < set->n; i += 2) {
        const uint32_t first = set->at[i], last = set->at[i + 1];
        any = wf_either(graph, any, wf_numerals(graph, &HEX, first, wf_min(last, 0xD7FF), WF_RETURN));
        any = wf_either(graph, any,
                        wf_numerals(graph, &HEX, wf_max(first, 0xE000), wf_min(last, 0xFFFF), WF_RETURN));
        if (last > 0xFFFF)
            any = wf_either(
                graph, any,
                wf_numerals(graph, &PAIR, wf_max(first, 0x10000) - 0x10000, last - 0x10000, WF_RETURN));
    }
    return any;
}

// The characters from a space to `last` that need no escape.
static wf_ranges unescaped(wf_json_rules *t, const wf_quoting *q, uint32_t last) {
    const uint32_t quote = (uint8_t)q->mark[0],
                   pairs[] = {' ', quote - 1, quote + 1, '\\' - 1, '\\' + 1, last};
    wf_ranges set = {0};
    wf_ranges_add_all(t->scratch, &set, pairs, WF_COUNT(pairs));
    return set;
}

// A rule for every way to write one of the characters.
static wf_node spellings(wf_json_rules *t, const wf_quoting *q, const wf_ranges *set) {
    static const char ESCAPED[] = "'\"\\/\b\f\n\r\t", LETTERS[] = "'\"\\/bfnrt";
    wf_graph *graph = t->graph;
    wf_node escape = wf_text(graph, "u", codes(graph, set));
    for (size_t i = !q->is_lax; ESCAPED[i]; i++)
        if (wf_ranges_have(set, (uint8_t)ESCAPED[i]))
            escape = wf_either(graph, escape, wf_text(graph, (char[]){LETTERS[i], 0}, WF_RETURN));
    wf_ranges raw = unescaped(t, q, WF_LAST_CHAR);
    if (q->is_lax) {
        wf_ranges_add(t->scratch, &raw, '\t', '\n');
        wf_ranges_tidy(t->scratch, &raw);
    }
    raw = wf_ranges_intersect(t->scratch, set, raw.at, raw.n);
    const wf_node as_is = wf_chars(graph, &raw, WF_RETURN);
    return wf_either(graph, as_is, wf_text(graph, "\\", escape));
}

static wf_node char_rule(wf_json_rules *t, wf_quoting_id quoting, const wf_ranges *set);

// The printable ASCII that some writers of JSON escape, for the sake of HTML.
static const char OFTEN_ESCAPED[] = "&'+/<=>`";

// Other printable ASCII gets no needless escapes here: a model that wants \n where only letters may stand
// would take the backslash, and be left to spell a letter by its code.
static wf_node sparing_spellings(wf_json_rules *t, wf_quoting_id quoting, const wf_ranges *set) {
    const wf_quoting *q = &WF_QUOTINGS[quoting];
    const wf_ranges printable = unescaped(t, q, '~');
    wf_ranges all_others = wf_ranges_invert(t->scratch, &printable, WF_LAST_CHAR);
    for (const char *c = OFTEN_ESCAPED; *c; c++)
        wf_ranges_add(t->scratch, &all_others, (uint8_t)*c, (uint8_t)*c);
    wf_ranges_tidy(t->scratch, &all_others);
    const wf_ranges all_simple = wf_ranges_invert(t->scratch, &all_others, WF_LAST_CHAR);
    const wf_ranges simple = wf_ranges_intersect(t->scratch, set, all_simple.at, all_simple.n);
    const wf_ranges others = wf_ranges_intersect(t->scratch, set, all_others.at, all_others.n);
    const wf_node rule = simple.n ? char_rule(t, quoting, &others) : spellings(t, q, &others);
    return wf_either(t->graph, rule, wf_chars(t->graph, &simple, WF_RETURN));
}

// A rule for one of the characters.
static wf_node char_rule(wf_json_rules *t, wf_quoting_id quoting, const wf_ranges *set) {
    wf_table *rules = &t->char_rules[quoting];
    const uint32_t id = wf_table_add(rules, set->at, set->n);
    if (set->n == 0 || *wf_table_value(rules, id)) return *wf_table_value(rules, id);
    const wf_node rule = quoting && wf_has_escapes(&WF_QUOTINGS[quoting])
                             ? sparing_spellings(t, quoting, set)
                             : wf_chars(t->graph, set, WF_RETURN);
    return *wf_table_value(rules, id) = rule;
}

wf_node wf_json_any_char(wf_json_rules *t, wf_quoting_id quoting) {
    if (t->any_chars[quoting] == WF_FAIL)
        t->any_chars[quoting] =
            spellings(t, &WF_QUOTINGS[quoting], &(wf_ranges){.at = (uint32_t[]){0, WF_LAST_CHAR}, .n = 2});
    return t->any_chars[quoting];
}

static wf_node integer(wf_graph *graph, wf_node digit, wf_node next) {
    const wf_node positive = wf_bytes(graph, '1', '9', wf_repeat(graph, digit, 0, WF_UNBOUNDED, next));
    return optional(graph, "-", wf_either(graph, positive, wf_text(graph, "0", next)));
}

void wf_json_rules_init(wf_json_rules *t, wf_graph *graph, const wf_tokenizer *tokenizer, wf_arena *memory,
                        wf_arena *scratch) {
    *t = (wf_json_rules){
        .graph = graph, .scratch = scratch, .tokenizer = tokenizer, .space = wf_json_space(graph)};
    for (size_t i = 0; i < WF_N_QUOTINGS; i++) t->char_rules[i].arena = memory;
    const wf_node digit = wf_bytes(graph, '0', '9', WF_RETURN);
    const wf_node exponent =
        wf_either(graph, WF_RETURN,
                  one_of(graph, "eE", optional(graph, "+-", wf_repeat(graph, digit, 1, 3, WF_RETURN))));
    t->comma = wf_call(graph, t->space, wf_text(graph, ",", t->space));
    t->number = integer(
        graph, digit,
        wf_either(graph, exponent, wf_text(graph, ".", wf_repeat(graph, digit, 1, WF_UNBOUNDED, exponent))));
}

wf_node wf_json_quote(wf_json_rules *t, wf_quoting_id quoting, wf_node next) {
    const char *mark = WF_QUOTINGS[quoting].mark;
    return wf_markup(t->graph, t->tokenizer, mark, strlen(mark), next);
}

static wf_node contents(wf_json_rules *t, wf_quoting_id quoting, const char *text, size_t n_bytes,
                        wf_node next) {
    for (size_t i = n_bytes; i-- > 0;) {
        if ((text[i] & 0xC0) == 0x80) continue;
        const uint32_t c = wf_scan_char(&(const char *){text + i});
        if (c >= ' ' && c <= '~' && text[i] != WF_QUOTINGS[quoting].mark[0] && c != '\\' &&
            !strchr(OFTEN_ESCAPED, text[i]))
            next = wf_bytes(t->graph, c, c, next);
        else
            next = wf_call(t->graph, char_rule(t, quoting, &(wf_ranges){.at = (uint32_t[]){c, c}, .n = 2}),
                           next);
    }
    return next;
}

wf_node wf_json_string(wf_json_rules *t, const wf_style *style, const char *text, size_t n_bytes,
                       wf_node next) {
    wf_node any = WF_FAIL;
    for (const wf_quoting_id *q = style->quotings; *q; q++)
        if (wf_quoting_holds(&WF_QUOTINGS[*q], text, n_bytes))
            any = wf_either(t->graph, any,
                            wf_json_quote(t, *q, contents(t, *q, text, n_bytes, wf_json_quote(t, *q, next))));
    return any;
}

// The rule for the characters on which `moves` lead to `target`. `known` has those found so far, by their
// classes.
static wf_node rule_towards(wf_json_rules *t, wf_quoting_id quoting, const wf_alphabet *alphabet,
                            const uint32_t *moves, uint32_t target, wf_table *known, wf_words *classes) {
    classes->n = 0;
    for (uint32_t c = 0; c < alphabet->n_classes; c++)
        if (moves[c] == target) WF_PUSH(t->scratch, classes, c);
    wf_spend(t->scratch->job, alphabet->n_classes / 8);
    uint32_t *rule = wf_table_value(known, wf_table_add(known, classes->at, classes->n));
    if (*rule) return *rule;
    wf_ranges set = {0};
    for (size_t i = 0; i < alphabet->n_spans; i++)
        if (moves[alphabet->classes[i]] == target)
            wf_ranges_add(t->scratch, &set, alphabet->starts[i], alphabet->starts[i + 1] - 1);
    wf_spend(t->scratch->job, alphabet->n_spans / 8);
    wf_ranges_tidy(t->scratch, &set);
    return *rule = char_rule(t, quoting, &set);
}

wf_node wf_json_chars(wf_json_rules *t, wf_quoting_id quoting, const wf_dfa *dfa, uint32_t max_length,
                      wf_node next) {
    wf_graph *graph = t->graph;
    wf_node *nodes = wf_arena_new(t->scratch, dfa->n_states, sizeof *nodes);
    uint32_t *linked_from = wf_arena_new(t->scratch, dfa->n_states, sizeof *linked_from);
    for (size_t state = 0; state < dfa->n_states; state++)
        if (dfa->distances[state] != WF_UNBOUNDED && dfa->distances[state] <= max_length)
            nodes[state] = wf_hole(graph);
    wf_table known = {.arena = t->scratch};
    wf_words classes = {0};
    for (uint32_t state = WF_DFA_START; state < dfa->n_states; state++) {
        if (nodes[state] == WF_FAIL) continue;
        const uint32_t *moves = dfa->moves.at + state * dfa->alphabet.n_classes;
        wf_node any = dfa->distances[state] == 0 ? next : WF_FAIL;
        for (size_t c = 0; c < dfa->alphabet.n_classes; c++) {
            const uint32_t target = moves[c];
            if (nodes[target] == WF_FAIL || linked_from[target] == state) continue;
            linked_from[target] = state;
            wf_node step =
                wf_call(graph, rule_towards(t, quoting, &dfa->alphabet, moves, target, &known, &classes),
                        nodes[target]);
            // Room must be left to reach the end.
            if (max_length != WF_UNBOUNDED)
                step = wf_count_up(graph, max_length - dfa->distances[target], step);
            any = wf_either(graph, any, step);
        }
        wf_fill(graph, nodes[state], any);
    }
    return nodes[WF_DFA_START];
}

wf_node wf_json_spaced(wf_json_rules *t, wf_node next) {
    return t->style->is_tagged ? next : wf_call(t->graph, t->space, next);
}

wf_node wf_json_comma(wf_json_rules *t, wf_node next) {
    return t->style->is_tagged ? next : wf_call(t->graph, t->comma, next);
}

wf_node wf_json_items(wf_json_rules *t, wf_node item, uint32_t n_before, uint32_t min, uint32_t max) {
    wf_graph *graph = t->graph;
    if (n_before > max) return WF_FAIL;
    const wf_node end = wf_text(graph, "]", WF_RETURN);
    if (n_before == 0) { // the white space after the opener has been read
        const wf_node some = wf_call(graph, item, wf_json_items(t, item, 1, min, max));
        return wf_either(graph, some, min == 0 ? end : WF_FAIL);
    }
    const wf_node another = wf_json_comma(t, wf_call(graph, item, WF_RETURN));
    return wf_repeat(graph, another, min > n_before ? min - n_before : 0,
                     max == WF_UNBOUNDED ? max : max - n_before, wf_json_spaced(t, end));
}
