// From a regular expression to a DFA. Each character set in it, with repeats written out, is a position, and
// has a variable: "the rest of the text matches from here". A state is a formula of those, so a choice is an
// or, and a lookahead is an and. To read a character is to replace each variable by the formula that follows
// it.
#include "text/grammar/dfa.h"
#include "text/grammar/logic.h"
#include "text/grammar/scan.h"

// Variables. Those from BEHIND on say whether the last character was in a set that is looked back at.
enum { AT_START, BEHIND, AT_END = BEHIND + WF_MAX_BEHIND_SETS, FIRST_POSITION };
enum { SURROGATES }; // their class; no text has them

typedef struct {
    uint32_t set;
    wf_formula after;
} position;

typedef struct {
    uint32_t move; // the one that `result` is for
    wf_formula result;
} memo;

typedef struct {
    const wf_regexes *r;
    wf_arena *arena;
    wf_logic logic;
    position *positions; // by variable
    bool *set_has;       // for each class, a flag for each set
    WF_LIST(memo) memos; // by formula
    uint32_t n_moves;
} builder;

static wf_formula either(builder *b, wf_formula x, wf_formula y) { return wf_if(&b->logic, x, WF_TRUE, y); }

static wf_formula match(builder *b, wf_regex regex, uint32_t first, wf_formula rest, bool records);

static wf_formula match_repeat(builder *b, const wf_regex_node *node, uint32_t first, wf_formula rest,
                               bool records) {
    const uint32_t width = b->r->nodes.at[node->a].n_positions;
    wf_formula tail = rest;
    if (node->max == WF_UNBOUNDED) {
        // A round that reads nothing changes nothing, so how the loop starts does not depend on itself.
        tail = either(b, match(b, node->a, first + node->min * width, WF_FALSE, false), rest);
        if (records) match(b, node->a, first + node->min * width, tail, true);
    } else {
        for (uint32_t i = node->max; i-- > node->min;)
            tail = either(b, match(b, node->a, first + i * width, tail, records), rest);
    }
    for (uint32_t i = node->min; i-- > 0;) tail = match(b, node->a, first + i * width, tail, records);
    return tail;
}

// The formula for "`regex` matches here, and `rest` holds after it". Its variables start at `first`. With
// `records`, it also notes what follows each position.
static wf_formula match(builder *b, wf_regex regex, uint32_t first, wf_formula rest, bool records) {
    const wf_regex_node *nodes = b->r->nodes.at, *node = &nodes[regex];
    wf_logic *l = &b->logic;
    wf_spend(b->arena->job, 1);
    switch (node->kind) {
    case WF_REGEX_START: return wf_if(l, wf_variable(l, AT_START), rest, WF_FALSE);
    case WF_REGEX_END: return wf_if(l, wf_variable(l, AT_END), rest, WF_FALSE);
    case WF_REGEX_BEHIND: return wf_if(l, wf_variable(l, BEHIND + node->a), rest, WF_FALSE);
    case WF_REGEX_SET:
        if (records) b->positions[first] = (position){node->a, wf_assume(l, rest, AT_START, false)};
        return wf_variable(l, first);
    case WF_REGEX_THEN:
        for (; nodes[regex].kind == WF_REGEX_THEN; regex = nodes[regex].a)
            rest = match(b, nodes[regex].b, first + nodes[nodes[regex].a].n_positions, rest, records);
        return match(b, regex, first, rest, records);
    case WF_REGEX_OR: {
        wf_formula any = WF_FALSE;
        for (; nodes[regex].kind == WF_REGEX_OR; regex = nodes[regex].a)
            any = either(
                b, match(b, nodes[regex].b, first + nodes[nodes[regex].a].n_positions, rest, records), any);
        return either(b, match(b, regex, first, rest, records), any);
    }
    case WF_REGEX_REPEAT: return match_repeat(b, node, first, rest, records);
    case WF_REGEX_AHEAD: return wf_if(l, match(b, node->a, first, WF_TRUE, records), rest, WF_FALSE);
    case WF_REGEX_NOT_AHEAD: return wf_if(l, match(b, node->a, first, WF_TRUE, records), WF_FALSE, rest);
    default: return rest;
    }
}

static wf_formula read_char(builder *b, wf_formula f, const bool *set_has) {
    wf_decision d = wf_decision_of(&b->logic, f);
    size_t n_skipped = 0;
    for (; f > WF_TRUE && (d.variable == AT_END || !set_has[b->positions[d.variable].set]); n_skipped++)
        d = wf_decision_of(&b->logic, f = d.if_false);
    wf_spend(b->arena->job, 1 + n_skipped / 4);
    if (f <= WF_TRUE) return f;
    if (b->memos.at[f].move == b->n_moves) return b->memos.at[f].result;
    wf_logic_descend(&b->logic);
    const wf_formula if_true = read_char(b, d.if_true, set_has), if_false = read_char(b, d.if_false, set_has);
    b->logic.depth--;
    b->memos.at[f] = (memo){b->n_moves, wf_if(&b->logic, b->positions[d.variable].after, if_true, if_false)};
    return b->memos.at[f].result;
}

// A key is a formula, and how many more characters the text needs, plus one.
static wf_dfa_key move(void *user, wf_dfa_key from, uint32_t class_id) {
    builder *b = user;
    if (class_id == SURROGATES) return (wf_dfa_key){{0}};
    b->n_moves++;
    WF_RESERVE(b->arena, &b->memos, b->logic.decisions.entries.n);
    const bool *set_has = b->set_has + class_id * b->r->sets.entries.n;
    wf_formula next = read_char(b, from.words[0], set_has);
    for (uint32_t i = 0; i < b->r->behind.n; i++)
        next = wf_assume(&b->logic, next, BEHIND + i, set_has[b->r->behind.at[i]]);
    return (wf_dfa_key){{next, next == WF_FALSE ? 0 : wf_max(from.words[1] - 1, 1)}};
}

static bool accepts(void *user, wf_dfa_key key) {
    const wf_logic *l = &((builder *)user)->logic;
    wf_formula f = wf_assume(l, key.words[0], AT_END, true);
    while (f > WF_TRUE) f = wf_decision_of(l, f).if_false;
    return f == WF_TRUE && key.words[1] == 1;
}

static wf_words span_starts(const builder *b) {
    const wf_words *bounds = &b->r->sets.words;
    wf_words starts = {0};
    WF_PUSH(b->arena, &starts, 0);
    WF_PUSH(b->arena, &starts, WF_LAST_CHAR + 1);
    WF_PUSH(b->arena, &starts, 0xD800);
    WF_PUSH(b->arena, &starts, 0xE000);
    for (size_t i = 0; i < bounds->n; i++) WF_PUSH(b->arena, &starts, bounds->at[i] + i % 2);
    starts.n = wf_sort_tuples(b->arena->job, starts.at, starts.n, 1);
    return starts;
}

// Spans that lie in the same sets form a class.
static wf_alphabet make_alphabet(builder *b) {
    const wf_table *sets = &b->r->sets;
    const size_t n_sets = sets->entries.n;
    const wf_words starts = span_starts(b);
    uint32_t *classes = wf_arena_new(b->arena, starts.n, sizeof *classes);
    wf_table memberships = {.arena = b->arena};
    wf_words members = {0};
    wf_table_add(&memberships, NULL, 0);
    for (size_t span = 0; span + 1 < starts.n; span++) {
        const uint32_t c = starts.at[span];
        wf_spend(b->arena->job, n_sets);
        members.n = 0;
        for (uint32_t set = 0; set < n_sets; set++)
            if (wf_ranges_have(&(wf_ranges){.at = sets->words.at + sets->entries.at[set].start,
                                            .n = wf_table_length(sets, set)},
                               c))
                WF_PUSH(b->arena, &members, set);
        WF_PUSH(b->arena, &members, (uint32_t)n_sets); // so that no list is the surrogates' empty one
        classes[span] =
            c >= 0xD800 && c < 0xE000 ? SURROGATES : wf_table_add(&memberships, members.at, members.n);
    }
    b->set_has = wf_arena_new(b->arena, memberships.entries.n, n_sets + 1);
    for (uint32_t class_id = 1; class_id < memberships.entries.n; class_id++)
        for (size_t i = 0; i + 1 < wf_table_length(&memberships, class_id); i++)
            b->set_has[class_id * n_sets + wf_table_words(&memberships, class_id)[i]] = true;
    return (wf_alphabet){starts.at, classes, starts.n - 1, memberships.entries.n};
}

wf_dfa wf_dfa_of_regex(const wf_regexes *r, wf_regex regex, uint32_t min_length) {
    builder b = {.r = r, .arena = r->arena};
    wf_logic_init(&b.logic, b.arena);
    b.positions = wf_arena_new(b.arena, FIRST_POSITION + r->nodes.at[regex].n_positions, sizeof *b.positions);
    wf_formula start = wf_assume(&b.logic, match(&b, regex, FIRST_POSITION, WF_TRUE, true), AT_START, true);
    for (uint32_t i = 0; i < r->behind.n; i++) start = wf_assume(&b.logic, start, BEHIND + i, false);
    const wf_dfa_source source = {&b, {{start, min_length + 1}}, move, accepts};
    return wf_dfa_explore(b.arena, make_alphabet(&b), &source);
}
