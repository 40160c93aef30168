// The parser of expressions.
#include "base/size.h"
#include "text/jinja/builtins.h"
#include "text/jinja/parser.h"

static const wj_token *advance(wj_parser *p) {
    p->r->line = p->token->line;
    return p->token++;
}

static _Noreturn void fail_expected(wj_parser *p, const char *what, const char *quote) {
    const wj_token *t = p->token;
    const char *got = t->kind == WJ_TOKEN_END      ? "end of template"
                      : t->kind == WJ_TOKEN_STRING ? "string"
                      : t->kind == WJ_TOKEN_NUMBER ? "number"
                      : wj_token_is(t, "}}")       ? "end of print statement"
                      : wj_token_is(t, "%}")       ? "end of statement block"
                                                   : wj_terminated(p->r, t->value.string);
    p->r->line = t->line;
    wj_fail(p->r, "expected %s%s%s, got '%s'", quote, what, quote, got);
}

bool wj_accept(wj_parser *p, const char *text) { return wj_token_is(p->token, text) && advance(p); }

void wj_expect(wj_parser *p, const char *text) {
    if (!wj_accept(p, text)) fail_expected(p, text, "'");
}

wj_value wj_expect_name(wj_parser *p) {
    if (p->token->kind != WJ_TOKEN_NAME) fail_expected(p, "a name", "");
    return advance(p)->value;
}

wj_node *wj_node_new(wj_parser *p, wj_node_kind kind, wj_node *a) {
    return WJ_NEW(p->r, wj_node, .kind = kind, .line = (uint32_t)p->r->line, .a = a);
}

static wj_node *node_with(wj_parser *p, wj_node_kind kind, wj_node *a, wj_value value) {
    wj_node *n = wj_node_new(p, kind, a);
    n->value = value;
    return n;
}

static wj_node *constant(wj_parser *p, wj_value value) { return node_with(p, WJ_NODE_CONSTANT, NULL, value); }

wj_node *wj_variable_node(wj_parser *p, wj_value name) {
    wj_value number = wj_dict_find(p->r, p->variables, name);
    if (number.type == WJ_ABSENT) {
        number = wj_int((int64_t)p->variables->n);
        wj_dict_set(p->r, p->variables, name, number);
    }
    wj_node *n = node_with(p, WJ_NODE_NAME, NULL, name);
    n->variable = (uint32_t)number.integer;
    if (n->variable < WJ_N_SPECIAL_VARIABLES) p->reads |= 1u << n->variable;
    return n;
}

// Whether another item follows in a list that `close` ends. A final comma is allowed.
static bool has_item(wj_parser *p, const wj_chain *items, const char *close) {
    if (items->first && !wj_token_is(p->token, close)) wj_expect(p, ",");
    return !wj_accept(p, close);
}

static wj_node *parse_display(wj_parser *p, wj_node_kind kind, const char *close) {
    wj_chain items = {0};
    while (has_item(p, &items, close)) {
        wj_link(&items, wj_parse_expression(p));
        if (kind != WJ_NODE_DICT) continue;
        wj_expect(p, ":");
        wj_link(&items, wj_parse_expression(p));
    }
    return wj_node_new(p, kind, items.first);
}

wj_node *wj_parse_tuple(wj_parser *p, wj_node *(*parse_item)(wj_parser *p)) {
    wj_node *first = parse_item(p);
    if (!wj_token_is(p->token, ",")) return first;
    wj_chain items = {first, first};
    while (wj_accept(p, ",") && !wj_token_is(p->token, ")") && !wj_token_is(p->token, "}}") &&
           !wj_token_is(p->token, "%}") && !wj_token_is(p->token, "in"))
        wj_link(&items, parse_item(p));
    return wj_node_new(p, WJ_NODE_TUPLE, first);
}

wj_node *wj_parse_primary(wj_parser *p) {
    if (wj_accept(p, "true") || wj_accept(p, "True")) return constant(p, wj_bool(true));
    if (wj_accept(p, "false") || wj_accept(p, "False")) return constant(p, wj_bool(false));
    if (wj_accept(p, "none") || wj_accept(p, "None")) return constant(p, wj_none());
    if (p->token->kind == WJ_TOKEN_NAME) return wj_variable_node(p, advance(p)->value);
    if (p->token->kind == WJ_TOKEN_NUMBER) return constant(p, advance(p)->value);
    if (p->token->kind == WJ_TOKEN_STRING) {
        wj_builder joined = {0};
        while (p->token->kind == WJ_TOKEN_STRING) wj_add(p->r, &joined, advance(p)->value.string);
        wj_string *text = wj_built(p->r, &joined);
        wj_count_chars(p->r, text);
        return constant(p, wj_of_string(text));
    }
    if (wj_accept(p, "[")) return parse_display(p, WJ_NODE_LIST, "]");
    if (wj_accept(p, "{")) return parse_display(p, WJ_NODE_DICT, "}");
    if (!wj_accept(p, "(")) fail_expected(p, "an expression", "");
    if (wj_accept(p, ")")) return wj_node_new(p, WJ_NODE_TUPLE, NULL);
    wj_node *inner = wj_parse_tuple(p, wj_parse_expression);
    wj_expect(p, ")");
    return inner;
}

// What follows a "(".
static wj_node *parse_arguments(wj_parser *p) {
    wj_chain arguments = {0};
    bool has_named = false;
    while (has_item(p, &arguments, ")")) {
        wj_node *n = NULL;
        if (wj_accept(p, "*")) {
            n = wj_node_new(p, WJ_NODE_SPREAD, NULL);
        } else if (wj_accept(p, "**")) {
            n = wj_node_new(p, WJ_NODE_SPREAD_NAMED, NULL);
        } else if (p->token->kind == WJ_TOKEN_NAME && wj_token_is(p->token + 1, "=")) {
            n = node_with(p, WJ_NODE_NAMED, NULL, wj_expect_name(p));
            advance(p);
        } else if (has_named) {
            wj_fail(p->r, "invalid syntax for function call expression");
        }
        if (n) n->a = wj_parse_expression(p);
        has_named |= n && n->kind != WJ_NODE_SPREAD;
        wj_link(&arguments, n ? n : wj_parse_expression(p));
    }
    return arguments.first;
}

static wj_node *parse_call(wj_parser *p, wj_node *callee) {
    wj_node *n = wj_node_new(p, WJ_NODE_CALL, callee);
    n->b = parse_arguments(p);
    return n;
}

static wj_node *parse_slice_bound(wj_parser *p) {
    return wj_token_is(p->token, ":") || wj_token_is(p->token, "]") ? NULL : wj_parse_expression(p);
}

static wj_node *parse_subscript(wj_parser *p, wj_node *owner) {
    wj_node *n = wj_node_new(p, WJ_NODE_ITEM, owner);
    if (!wj_token_is(p->token, ":")) n->b = wj_parse_tuple(p, wj_parse_expression);
    if (wj_accept(p, ":")) {
        n->kind = WJ_NODE_SLICE;
        n->c = parse_slice_bound(p);
        if (wj_accept(p, ":")) n->d = parse_slice_bound(p);
    }
    wj_expect(p, "]");
    return n;
}

static wj_node *parse_dotted(wj_parser *p, wj_node *owner) {
    if (p->token->value.type != WJ_INT) return node_with(p, WJ_NODE_ATTRIBUTE, owner, wj_expect_name(p));
    wj_node *n = wj_node_new(p, WJ_NODE_ITEM, owner);
    n->b = wj_parse_primary(p);
    return n;
}

static wj_node *parse_postfix(wj_parser *p, wj_node *n) {
    for (;;) {
        if (wj_accept(p, "."))
            n = parse_dotted(p, n);
        else if (wj_accept(p, "["))
            n = parse_subscript(p, n);
        else if (wj_accept(p, "("))
            n = parse_call(p, n);
        else
            return n;
    }
}

wj_node *wj_parse_filter(wj_parser *p, wj_node *input) {
    wj_node *n = node_with(p, WJ_NODE_FILTER, input, wj_expect_name(p));
    n->builtin = wj_find_filter(n->value.string);
    if (wj_accept(p, "(")) n->b = parse_arguments(p);
    return n;
}

// As in `x is divisibleby 3`.
static bool starts_bare_argument(const wj_token *t) {
    if (t->kind == WJ_TOKEN_NAME)
        return !wj_token_is(t, "else") && !wj_token_is(t, "or") && !wj_token_is(t, "and");
    return t->kind == WJ_TOKEN_STRING || t->kind == WJ_TOKEN_NUMBER || wj_token_is(t, "[") ||
           wj_token_is(t, "{");
}

static wj_node *parse_test(wj_parser *p, wj_node *input) {
    const bool is_negated = wj_accept(p, "not");
    wj_node *n = node_with(p, WJ_NODE_TEST, input, wj_expect_name(p));
    n->builtin = wj_find_test(n->value.string);
    if (wj_accept(p, "is")) wj_fail(p->r, "You cannot chain multiple tests with is");
    if (wj_accept(p, "("))
        n->b = parse_arguments(p);
    else if (starts_bare_argument(p->token))
        n->b = parse_postfix(p, wj_parse_primary(p));
    return is_negated ? wj_node_new(p, WJ_NODE_NOT, n) : n;
}

// An operator from `first` to `last`, as a node that lacks its operands; or NULL.
static wj_node *accept_operator(wj_parser *p, wj_node_kind kind, wj_operator first, wj_operator last) {
    const bool is_not_in =
        last == WJ_NOT_IN && wj_token_is(p->token, "not") && wj_token_is(p->token + 1, "in");
    if (is_not_in) advance(p);
    for (wj_operator op = first; op <= last; op++) {
        if (!wj_accept(p, wj_operator_symbol(op))) continue;
        wj_node *n = wj_node_new(p, kind, NULL);
        n->op = is_not_in ? WJ_NOT_IN : op;
        return n;
    }
    return NULL;
}

static wj_node *parse_signed(wj_parser *p) {
    wj_enter(p->r);
    wj_node *n = accept_operator(p, WJ_NODE_SIGN, WJ_ADD, WJ_SUBTRACT);
    if (n) n->a = parse_signed(p);
    n = parse_postfix(p, n ? n : wj_parse_primary(p));
    wj_leave(p->r);
    return n;
}

static wj_node *parse_filtered(wj_parser *p) {
    for (wj_node *n = parse_signed(p);;) {
        if (wj_accept(p, "|"))
            n = wj_parse_filter(p, n);
        else if (wj_accept(p, "is"))
            n = parse_test(p, n);
        else if (wj_accept(p, "("))
            n = parse_call(p, n);
        else
            return n;
    }
}

// Unlike Python's, Jinja's power groups to the left, and binds less tightly than a sign.
static wj_node *parse_binary(wj_parser *p, size_t level) {
    static const wj_operator LEVELS[][2] = {
        {WJ_ADD, WJ_SUBTRACT}, {WJ_JOIN, WJ_JOIN}, {WJ_MULTIPLY, WJ_MODULO}, {WJ_POWER, WJ_POWER}};
    if (level == WF_COUNT(LEVELS)) return parse_filtered(p);
    wj_enter(p->r);
    wj_node *left = parse_binary(p, level + 1);
    for (wj_node *n; (n = accept_operator(p, WJ_NODE_BINARY, LEVELS[level][0], LEVELS[level][1])); left = n) {
        n->a = left;
        n->b = parse_binary(p, level + 1);
    }
    wj_leave(p->r);
    return left;
}

static wj_node *parse_comparison(wj_parser *p) {
    wj_node *left = parse_binary(p, 0);
    wj_chain operands = {0};
    for (wj_node *n; (n = accept_operator(p, WJ_NODE_OPERAND, WJ_EQUAL, WJ_NOT_IN)); wj_link(&operands, n))
        n->a = parse_binary(p, 0);
    if (!operands.first) return left;
    wj_node *n = wj_node_new(p, WJ_NODE_COMPARE, left);
    n->b = operands.first;
    return n;
}

static wj_node *parse_not(wj_parser *p) {
    wj_enter(p->r);
    wj_node *n = wj_accept(p, "not") ? wj_node_new(p, WJ_NODE_NOT, parse_not(p)) : parse_comparison(p);
    wj_leave(p->r);
    return n;
}

static wj_node *parse_logic(wj_parser *p, wj_node_kind kind, const char *word,
                            wj_node *(*operand)(wj_parser *p)) {
    wj_node *n = operand(p);
    while (wj_accept(p, word)) {
        n = wj_node_new(p, kind, n);
        n->b = operand(p);
    }
    return n;
}

static wj_node *parse_and(wj_parser *p) { return parse_logic(p, WJ_NODE_AND, "and", parse_not); }
wj_node *wj_parse_or(wj_parser *p) { return parse_logic(p, WJ_NODE_OR, "or", parse_and); }

wj_node *wj_parse_expression(wj_parser *p) {
    wj_enter(p->r);
    wj_node *n = wj_parse_or(p);
    while (wj_accept(p, "if")) {
        wj_node *conditional = wj_node_new(p, WJ_NODE_CONDITIONAL, wj_parse_or(p));
        conditional->b = n;
        if (wj_accept(p, "else")) conditional->c = wj_parse_expression(p);
        n = conditional;
    }
    wj_leave(p->r);
    return n;
}
