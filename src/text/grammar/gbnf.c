// GBNF, llama.cpp's notation for grammars.
#include "text/grammar/grammar.h"
#include "text/grammar/table.h"

enum { MAX_DEPTH = 128, MAX_NAME_SHOWN = 80 };

typedef struct {
    const char *name; // where it first stands
    int n_shown;
    wf_node start;
    bool is_defined;
} rule;

typedef struct {
    weft_grammar *g;
    wf_graph *graph;
    wf_node root;
    const char *at; // where a failure is reported, or NULL
    wf_arena memory, scratch;
    wf_table names;
    WF_LIST(rule) rules; // in the order of `names`
    wf_words end_tokens;
} parser;

// A part of a rule. What follows it is not known yet, so it ends in a hole.
typedef struct {
    wf_node start, end;
} part;

#define refuse(p, ...) wf_job_fail(&(p)->g->job, WEFT_BAD_ARGUMENT, __VA_ARGS__)

static void skip_space(parser *p, bool lines_too) {
    for (;;) {
        p->at += strspn(p->at, lines_too ? " \t\r\n" : " \t");
        if (*p->at != '#') return;
        p->at += strcspn(p->at, "\r\n");
    }
}

static bool is_name_char(char c) { return wf_is_letter(c) || wf_is_digit(c) || c == '-' || c == '_'; }

// The pointer lasts until the next call.
static rule *scan_rule(parser *p, const char **at) {
    const char *name = *at;
    wf_words letters = {0};
    for (; is_name_char(**at); ++*at) WF_PUSH(&p->scratch, &letters, (uint32_t)(*at)[0]);
    const uint32_t id = wf_table_add(&p->names, letters.at, letters.n);
    if (id == p->rules.n)
        WF_PUSH(&p->memory, &p->rules,
                (rule){name, (int)wf_min(letters.n, MAX_NAME_SHOWN), wf_hole(p->graph), false});
    return &p->rules.at[id];
}

static uint32_t parse_char(parser *p, const char *opening) {
    if (!*p->at) {
        p->at = opening;
        refuse(p, "this %c is never closed", *opening);
    }
    if (!wf_scan(&p->at, "\\")) return wf_scan_char(&p->at);
    const char letter = *p->at;
    if (!letter || !strchr("xuUtrn\\\"[]-", letter)) refuse(p, "unknown escape; a backslash is written \\\\");
    p->at++;
    const size_t n_digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint32_t c = letter == 't' ? '\t' : letter == 'r' ? '\r' : letter == 'n' ? '\n' : (uint32_t)letter;
    if (n_digits && !wf_scan_hex(&p->at, n_digits, &c))
        refuse(p, "\\%c needs %zu hexadecimal digits", letter, n_digits);
    return wf_min(c, WF_LAST_CHAR + 1);
}

static wf_node parse_literal(parser *p, wf_node next) {
    const char *opening = p->at++;
    wf_words chars = {0};
    while (!wf_scan(&p->at, "\"")) WF_PUSH(&p->scratch, &chars, parse_char(p, opening));
    for (size_t i = chars.n; i-- > 0;)
        next = wf_chars(p->graph, &(wf_ranges){.at = (uint32_t[]){chars.at[i], chars.at[i]}, .n = 2}, next);
    return next;
}

static wf_node parse_class(parser *p, wf_node next) {
    const char *opening = p->at++;
    const bool is_inverted = wf_scan(&p->at, "^");
    wf_ranges set = {0};
    while (!wf_scan(&p->at, "]")) {
        const uint32_t first = parse_char(p, opening);
        const uint32_t last = p->at[0] == '-' && p->at[1] != ']' ? (p->at++, parse_char(p, opening)) : first;
        if (last < first) refuse(p, "this range of characters runs backwards");
        wf_ranges_add(&p->scratch, &set, first, last);
    }
    wf_ranges_tidy(&p->scratch, &set);
    if (is_inverted) set = wf_ranges_invert(&p->scratch, &set, WF_LAST_CHAR);
    return wf_chars(p->graph, &set, next);
}

static uint32_t parse_token_id(parser *p) {
    const size_t n_vocab = wf_tokenizer_size(p->g->tokenizer);
    uint32_t id;
    if (!wf_scan_count(&p->at, &id)) refuse(p, "expected a token's id");
    if (id >= n_vocab) refuse(p, "token %u is outside the vocabulary of %zu", (unsigned)id, n_vocab);
    return id;
}

static wf_ranges parse_token_set(parser *p) {
    wf_ranges set = {0};
    if (wf_scan(&p->at, "<[")) {
        do {
            const uint32_t first = parse_token_id(p), last = wf_scan(&p->at, "-") ? parse_token_id(p) : first;
            if (last < first) refuse(p, "this range of tokens runs backwards");
            wf_ranges_add(&p->scratch, &set, first, last);
        } while (wf_scan(&p->at, ","));
        if (!wf_scan(&p->at, "]>")) refuse(p, "expected ]> after the token ids");
        return set;
    }
    const size_t n_bytes = strcspn(p->at, ">") + 1;
    if (*p->at != '<' || !p->at[n_bytes - 1]) refuse(p, "expected a token, such as <think> or <[100]>");
    const weft_token token = wf_only_token(&p->g->job, p->g->tokenizer, p->at, n_bytes);
    if (token < 0)
        refuse(p, "%.*s is not one token in this model", (int)wf_min(n_bytes, MAX_NAME_SHOWN), p->at);
    p->at += n_bytes;
    wf_ranges_add(&p->scratch, &set, (uint32_t)token, (uint32_t)token);
    return set;
}

static wf_node parse_tokens(parser *p, wf_node next) {
    const bool is_inverted = wf_scan(&p->at, "!");
    wf_ranges set = parse_token_set(p);
    wf_ranges_add_all(p->graph->arena, &p->graph->named_tokens, set.at, set.n);
    // "Any other token" must not end the text early.
    if (is_inverted) wf_ranges_add_all(&p->scratch, &set, p->end_tokens.at, p->end_tokens.n);
    wf_ranges_tidy(&p->scratch, &set);
    if (is_inverted) set = wf_ranges_invert(&p->scratch, &set, wf_tokenizer_size(p->g->tokenizer) - 1);
    return wf_tokens(p->graph, &set, next);
}

static wf_node parse_choices(parser *p, size_t depth, wf_node next);

static wf_node parse_group(parser *p, size_t depth, wf_node next) {
    if (depth == MAX_DEPTH) wf_job_fail(&p->g->job, WEFT_UNSUPPORTED, "groups nest over %d deep", MAX_DEPTH);
    const char *opening = p->at++;
    const wf_node start = parse_choices(p, depth + 1, next);
    if (wf_scan(&p->at, ")")) return start;
    if (*p->at && *p->at != ':') refuse(p, "expected ) or another item");
    p->at = opening;
    refuse(p, "this ( is never closed");
}

static wf_node parse_item(parser *p, size_t depth, wf_node next) {
    switch (*p->at) {
    case '"': return parse_literal(p, next);
    case '[': return parse_class(p, next);
    case '(': return parse_group(p, depth, next);
    case '<':
    case '!': return parse_tokens(p, next);
    case '.':
        p->at++;
        return wf_chars(p->graph, &(wf_ranges){.at = (uint32_t[]){0, WF_LAST_CHAR}, .n = 2}, next);
    default: return wf_call(p->graph, scan_rule(p, &p->at)->start, next);
    }
}

static part parse_repeated(parser *p, size_t depth) {
    part item = {.end = wf_hole(p->graph)};
    item.start = parse_item(p, depth, item.end);
    skip_space(p, depth > 0);
    for (uint32_t min, max; wf_scan_repeat(&p->at, " \t\r\n", &min, &max); skip_space(p, depth > 0)) {
        if (min > max) refuse(p, "a repeat's minimum is over its maximum");
        wf_fill(p->graph, item.end, WF_RETURN);
        item.end = wf_hole(p->graph);
        item.start = wf_repeat(p->graph, item.start, min, max, item.end);
    }
    return item;
}

static wf_node parse_sequence(parser *p, size_t depth, wf_node next) {
    const wf_node start = wf_hole(p->graph);
    wf_node end = start;
    while (*p->at && (is_name_char(*p->at) || strchr("\"[(<!.", *p->at))) {
        const part item = parse_repeated(p, depth);
        wf_fill(p->graph, end, item.start);
        end = item.end;
    }
    wf_fill(p->graph, end, next);
    return start;
}

// A bar may also start the next line.
static bool scan_bar(parser *p) {
    const char *before = p->at;
    skip_space(p, true);
    if (wf_scan(&p->at, "|")) return true;
    p->at = before;
    return false;
}

static wf_node parse_choices(parser *p, size_t depth, wf_node next) {
    wf_node any = WF_FAIL;
    do {
        skip_space(p, true);
        any = wf_either(p->graph, any, parse_sequence(p, depth, next));
    } while (scan_bar(p));
    return any;
}

static void parse_rule(parser *p) {
    if (!is_name_char(*p->at)) refuse(p, "expected a rule's name");
    rule *r = scan_rule(p, &p->at);
    const wf_node start = r->start;
    r->is_defined = true; // of two definitions, the later holds
    skip_space(p, false);
    if (!wf_scan(&p->at, "::=")) refuse(p, "expected ::= after the rule's name");
    wf_fill(p->graph, start, parse_choices(p, 0, WF_RETURN));
    if (*p->at && !strchr("\r\n", *p->at)) refuse(p, "expected another item or the end of the line");
}

static void check_rules(parser *p) {
    p->at = NULL;
    if (!p->rules.at[0].is_defined) refuse(p, "the grammar has no rule named 'root'");
    for (const rule *r = p->rules.at; r < p->rules.at + p->rules.n; r++)
        if (!r->is_defined) {
            p->at = r->name;
            refuse(p, "rule '%.*s' is not defined", r->n_shown, r->name);
        }
    wf_words cycle = wf_graph_finish(p->graph, &p->scratch);
    wf_ranges looping = {0};
    for (size_t i = 0; i < cycle.n; i++) wf_ranges_add(&p->scratch, &looping, cycle.at[i], cycle.at[i]);
    wf_ranges_tidy(&p->scratch, &looping);
    for (const rule *r = p->rules.at; r < p->rules.at + p->rules.n; r++)
        if (wf_ranges_have(&looping, r->start))
            wf_job_fail(
                &p->g->job, WEFT_UNSUPPORTED,
                "rule '%.*s' is left-recursive: it can reach itself before any text. Use a repeat, such as "
                "item (\",\" item)*",
                r->n_shown, r->name);
    if (wf_node_fails(p->graph, p->root)) refuse(p, "no text matches rule 'root'");
}

static void parse(void *user) {
    parser *p = user;
    const char *root = "root";
    wf_fill(p->graph, p->root, scan_rule(p, &root)->start);
    const size_t n_vocab = strchr(p->at, '!') ? wf_tokenizer_size(p->g->tokenizer) : 0;
    for (uint32_t id = 0; id < n_vocab; id++)
        if (wf_token_is_end(p->g->tokenizer, (weft_token)id))
            wf_ranges_add(&p->memory, &p->end_tokens, id, id);
    for (skip_space(p, true); *p->at; skip_space(p, true)) {
        parse_rule(p);
        wf_arena_clear(&p->scratch);
    }
    wf_ranges_tidy(p->graph->arena, &p->graph->named_tokens);
    check_rules(p);
}

static void name_place(weft_error *err, const char *source, const char *at) {
    size_t line = 1, column = 1;
    while (source < at) {
        column++;
        if (wf_scan_char(&source) == '\n') line++, column = 1;
    }
    wf_error_prefix(err, "line %zu, column %zu", line, column);
}

weft_status wf_compile_gbnf(weft_grammar *g, wf_node root, const char *source, weft_error *err) {
    parser p = {.g = g,
                .graph = &g->graph,
                .root = root,
                .at = source,
                .memory = {.job = &g->job},
                .scratch = {.job = &g->job},
                .names = {.arena = &p.memory}};
    const weft_status status = wf_job_run(&g->job, parse, &p, err);
    if (status != WEFT_OK && p.at) name_place(err, source, p.at);
    wf_arena_clear(&p.memory);
    wf_arena_clear(&p.scratch);
    return status;
}
