// The parser of statements, and of a whole template.
#include "base/size.h"
#include "text/jinja/builtins.h"
#include "text/jinja/parser.h"

typedef struct {
    const char *name; // of the tag
    size_t line;
} block;

static wj_node *parse_statement(wj_parser *p, const block *inside);

// Up to the end of the template, or up to the name of a tag that may continue or end a block.
static wj_node *parse_statements(wj_parser *p, const block *inside) {
    wj_chain statements = {0};
    while (p->token->kind != WJ_TOKEN_END) {
        if (p->token->kind == WJ_TOKEN_DATA) {
            p->r->line = p->token->line;
            wj_link(&statements, wj_node_new(p, WJ_NODE_PRINT, wj_node_new(p, WJ_NODE_CONSTANT, NULL)));
            statements.last->a->value = p->token++->value;
        } else if (wj_accept(p, "{{")) {
            wj_link(&statements, wj_node_new(p, WJ_NODE_PRINT, wj_parse_tuple(p, wj_parse_expression)));
            wj_expect(p, "}}");
        } else {
            wj_expect(p, "{%");
            wj_node *n = parse_statement(p, inside);
            if (!n) return statements.first;
            wj_link(&statements, n);
            wj_expect(p, "%}");
        }
    }
    p->r->line = p->token->line;
    if (inside) wj_fail(p->r, "the '%s' of line %zu is not closed", inside->name, inside->line);
    return statements.first;
}

static _Noreturn void fail_unknown_tag(wj_parser *p, const block *inside) {
    const wj_string *name = wj_expect_name(p).string;
    if (!inside) wj_fail(p->r, "Encountered unknown tag '%.*s'.", WJ_SHOW(name));
    wj_fail(p->r, "Encountered unknown tag '%.*s'. The innermost open block is the '%s' of line %zu.",
            WJ_SHOW(name), inside->name, inside->line);
}

static wj_node *parse_branch(wj_parser *p, const block *b) {
    wj_accept(p, ":");
    wj_expect(p, "%}");
    wj_enter(p->r);
    wj_node *statements = parse_statements(p, b);
    wj_leave(p->r);
    return statements;
}

static void expect_end(wj_parser *p, const block *b) {
    const wj_string *end = wj_concatenate(p->r, wj_literal(p->r, "end"), wj_literal(p->r, b->name));
    if (!wj_accept(p, wj_terminated(p->r, end))) fail_unknown_tag(p, b);
}

static wj_node *parse_body(wj_parser *p, const block *b, wj_node *owner) {
    owner->body = parse_branch(p, b);
    expect_end(p, b);
    return owner;
}

static void check_target(wj_parser *p, const wj_node *n) {
    if (n->kind == WJ_NODE_NAME || n->kind == WJ_NODE_ATTRIBUTE) return;
    if (n->kind != WJ_NODE_TUPLE) wj_fail(p->r, "only names can be assigned to");
    for (const wj_node *item = n->a; item; item = item->next) check_target(p, item);
}

static wj_node *parse_target(wj_parser *p) {
    wj_node *n = wj_parse_primary(p);
    if (n->kind == WJ_NODE_NAME && wj_accept(p, ".")) {
        n = wj_node_new(p, WJ_NODE_ATTRIBUTE, n);
        n->value = wj_expect_name(p);
    }
    check_target(p, n);
    return n;
}

static wj_node *parse_filters(wj_parser *p, wj_node *input) {
    while (wj_accept(p, "|")) input = wj_parse_filter(p, input);
    return input;
}

static wj_node *parse_set(wj_parser *p, const block *b) {
    wj_node *n = wj_node_new(p, WJ_NODE_SET, wj_parse_tuple(p, parse_target));
    if (wj_accept(p, "=")) {
        n->b = wj_parse_tuple(p, wj_parse_expression);
        return n;
    }
    wj_node *capture = wj_node_new(p, WJ_NODE_CAPTURE, NULL);
    n->b = parse_filters(p, capture);
    parse_body(p, b, capture);
    return n;
}

static wj_node *parse_filter_block(wj_parser *p, const block *b) {
    wj_node *capture = wj_node_new(p, WJ_NODE_CAPTURE, NULL);
    wj_node *n = wj_node_new(p, WJ_NODE_PRINT, parse_filters(p, wj_parse_filter(p, capture)));
    parse_body(p, b, capture);
    return n;
}

static wj_node *parse_if(wj_parser *p, const block *b) {
    wj_node *first, **link = &first;
    do {
        wj_node *n = *link = wj_node_new(p, WJ_NODE_IF, wj_parse_tuple(p, wj_parse_or));
        n->b = parse_branch(p, b);
        link = &n->c;
    } while (wj_accept(p, "elif"));
    if (wj_accept(p, "else")) *link = parse_branch(p, b);
    expect_end(p, b);
    return first;
}

static wj_node *parse_for(wj_parser *p, const block *b) {
    wj_node *n = wj_node_new(p, WJ_NODE_FOR, wj_parse_tuple(p, parse_target));
    wj_expect(p, "in");
    n->b = wj_parse_tuple(p, wj_parse_or);
    if (wj_accept(p, "if")) n->c = wj_parse_expression(p);
    n->is_recursive = wj_accept(p, "recursive");
    const bool was_in_loop = p->is_in_loop;
    p->is_in_loop = true;
    n->body = parse_branch(p, b);
    p->is_in_loop = was_in_loop && !n->is_recursive;
    if (wj_accept(p, "else")) n->d = parse_branch(p, b);
    p->is_in_loop = was_in_loop;
    expect_end(p, b);
    return n;
}

// What follows a "(".
static wj_node *parse_parameters(wj_parser *p) {
    wj_chain parameters = {0};
    while (!wj_accept(p, ")")) {
        if (parameters.first) wj_expect(p, ",");
        wj_node *n = wj_variable_node(p, wj_expect_name(p));
        if (wj_accept(p, "="))
            n->a = wj_parse_expression(p);
        else if (parameters.last && parameters.last->a)
            wj_fail(p->r, "non-default argument follows default argument");
        wj_link(&parameters, n);
    }
    return parameters.first;
}

static void parse_macro_body(wj_parser *p, const block *b, wj_node *macro) {
    const wj_parser outer = *p;
    p->reads = 0;
    p->is_in_loop = false;
    parse_body(p, b, macro);
    macro->reads = p->reads;
    for (const wj_node *n = macro->a; n; n = n->next)
        if (n->variable < WJ_N_SPECIAL_VARIABLES) macro->reads &= ~(1u << n->variable);
    p->reads |= outer.reads;
    p->is_in_loop = outer.is_in_loop;
}

static wj_node *parse_macro(wj_parser *p, const block *b) {
    wj_node *n = wj_node_new(p, WJ_NODE_SET, wj_variable_node(p, wj_expect_name(p)));
    wj_expect(p, "(");
    n->b = wj_node_new(p, WJ_NODE_MACRO, parse_parameters(p));
    n->b->value = n->a->value;
    parse_macro_body(p, b, n->b);
    return n;
}

// The body becomes a macro without a name, passed as the argument `caller`.
static wj_node *parse_call_block(wj_parser *p, const block *b) {
    wj_node *macro = wj_node_new(p, WJ_NODE_MACRO, wj_accept(p, "(") ? parse_parameters(p) : NULL);
    macro->value = wj_none();
    wj_node *call = wj_parse_expression(p);
    if (call->kind != WJ_NODE_CALL) wj_fail(p->r, "expected call");
    wj_node *caller = wj_node_new(p, WJ_NODE_NAMED, macro);
    caller->value = p->variables->entries[WJ_CALLER].key;
    caller->next = call->b;
    call->b = caller;
    parse_macro_body(p, b, macro);
    return wj_node_new(p, WJ_NODE_PRINT, call);
}

static wj_node *parse_with(wj_parser *p, const block *b) {
    wj_chain assignments = {0};
    while (!wj_token_is(p->token, "%}")) {
        if (assignments.first) wj_expect(p, ",");
        wj_link(&assignments, wj_node_new(p, WJ_NODE_SET, wj_parse_tuple(p, parse_target)));
        wj_expect(p, "=");
        assignments.last->b = wj_parse_expression(p);
    }
    return parse_body(p, b, wj_node_new(p, WJ_NODE_WITH, assignments.first));
}

// transformers uses it to find the assistant's tokens in training. It changes no text.
static wj_node *parse_generation(wj_parser *p, const block *b) {
    return parse_body(p, b, wj_node_new(p, WJ_NODE_WITH, NULL));
}

static wj_node *parse_print(wj_parser *p, const block *b) {
    (void)b;
    return wj_node_new(p, WJ_NODE_PRINT, wj_parse_expression(p));
}

static wj_node *parse_jump(wj_parser *p, const block *b) {
    if (!p->is_in_loop) wj_fail(p->r, "'%s' outside loop", b->name);
    return wj_node_new(p, b->name[0] == 'b' ? WJ_NODE_BREAK : WJ_NODE_CONTINUE, NULL);
}

static wj_node *refuse_loading(wj_parser *p, const block *b) {
    wj_fail(p->r, "a chat template stands alone, and cannot use '%s'", b->name);
}

// NULL at any other tag, which is left to the block that it is inside.
static wj_node *parse_statement(wj_parser *p, const block *inside) {
    static const struct {
        const char *name;
        wj_node *(*parse)(wj_parser *p, const block *b);
    } TAGS[] = {{"if", parse_if},           {"for", parse_for},
                {"set", parse_set},         {"macro", parse_macro},
                {"call", parse_call_block}, {"filter", parse_filter_block},
                {"with", parse_with},       {"generation", parse_generation},
                {"print", parse_print},     {"break", parse_jump},
                {"continue", parse_jump},   {"include", refuse_loading},
                {"import", refuse_loading}, {"from", refuse_loading},
                {"extends", refuse_loading}};
    for (size_t i = 0; i < WF_COUNT(TAGS); i++)
        if (wj_accept(p, TAGS[i].name)) return TAGS[i].parse(p, &(block){TAGS[i].name, p->r->line});
    if (!inside) fail_unknown_tag(p, NULL);
    return NULL;
}

// As in Jinja, an unknown filter or test that a condition guards is an error only once it is reached.
static void check_builtins(wj_run *r, const wj_node *n, bool is_guarded) {
    if (!n) return;
    wj_enter(r);
    for (; n; n = n->next) {
        const bool guards = is_guarded || n->kind == WJ_NODE_IF || n->kind == WJ_NODE_CONDITIONAL;
        const wj_node *const children[] = {n->a, n->b, n->c, n->d};
        for (size_t i = 0; i < WF_COUNT(children); i++) check_builtins(r, children[i], guards);
        check_builtins(r, n->body, false);
        r->line = n->line;
        if ((n->kind == WJ_NODE_FILTER || n->kind == WJ_NODE_TEST) && !n->builtin && !is_guarded)
            wj_fail(r, "No %s named '%.*s'.", n->kind == WJ_NODE_TEST ? "test" : "filter",
                    WJ_SHOW(n->value.string));
    }
    wj_leave(r);
}

const wj_template *wj_parse(wj_run *r, const wj_string *source) {
    static const char *const SPECIAL[WJ_N_SPECIAL_VARIABLES] = {"loop", "caller", "varargs", "kwargs"};
    wj_parser p = {.r = r, .token = wj_lex(r, source), .variables = wj_dict_new(r)};
    for (size_t i = 0; i < WF_COUNT(SPECIAL); i++) {
        const wj_value name = wj_word(r, SPECIAL[i]);
        wj_count_chars(r, name.string);
        wj_variable_node(&p, name);
    }
    const wj_node *statements = parse_statements(&p, NULL);
    check_builtins(r, statements, false);
    r->line = 0;
    return WJ_NEW(r, wj_template, statements, p.variables);
}
