// Builds the grammar of a reply from a syntax's patterns and the tools' schemas.
#include "chat/calls/internal.h"
#include "text/grammar/json_text.h"

#include <stdlib.h>

typedef struct {
    wf_calls *calls;
    const wf_call_rules *rules;
    wf_graph *graph;
    wf_arena scratch;
    wf_node *arguments; // a rule for each tool
    wf_node gap, id;    // rules
    const char *name;   // what %n stands for
    const char *commit; // the code that stands for a commit
} builder;

// Up to the end of the pattern, or of its optional part.
static wf_node pattern(const builder *b, const char *at, wf_node next) {
    wf_graph *graph = b->graph;
    if (!*at || wf_scan(&at, "%)")) return next;
    if (wf_scan(&at, " ")) return wf_call(graph, b->gap, pattern(b, at, next));
    if (wf_scan(&at, "%n")) return wf_text(graph, b->name, pattern(b, at, next));
    if (wf_scan(&at, "%i")) return wf_call(graph, b->id, pattern(b, at, next));
    if (wf_scan(&at, b->commit)) return wf_commit(graph, pattern(b, at, next));
    if (wf_scan(&at, "%!") || wf_scan(&at, "%?")) return pattern(b, at, next);
    if (wf_scan(&at, "%(")) {
        const wf_node rest = pattern(b, strstr(at, "%)") + 2, next);
        return wf_either(graph, rest, pattern(b, at, rest));
    }
    const size_t n_bytes = strcspn(at, " %");
    return wf_markup(graph, b->calls->grammar.tokenizer, at, n_bytes, pattern(b, at + n_bytes, next));
}

// `ranges` has the first and the last byte of each.
static wf_node run_of(wf_graph *graph, const char *ranges, uint32_t min, uint32_t max) {
    wf_node any = WF_FAIL;
    for (; *ranges; ranges += 2)
        any = wf_either(graph, any, wf_bytes(graph, (uint8_t)ranges[0], (uint8_t)ranges[1], WF_RETURN));
    return wf_repeat(graph, any, min, max, WF_RETURN);
}

// A model that wants to go on in words gets one token, which is dropped. Left with a choice of the end and
// another call, it would often repeat its call.
static wf_node stray_token(const builder *b) {
    uint32_t all[] = {0, (uint32_t)wf_tokenizer_size(b->calls->grammar.tokenizer) - 1};
    return wf_either(b->graph, WF_RETURN, wf_tokens(b->graph, &(wf_ranges){.at = all, .n = 2}, WF_RETURN));
}

static wf_node all_calls(builder *b, bool is_in_reasoning) {
    const wf_call_syntax *syntax = b->rules->syntax;
    wf_graph *graph = b->graph;
    if (b->rules->n_tools == 0) return WF_FAIL;
    b->gap = run_of(graph, "  \t\n\r\r", 0, WF_MAX_GAP);
    b->id = run_of(graph, "09AZaz", 1, WF_MAX_CALL_ID);
    b->commit = is_in_reasoning && strstr(syntax->head, "%?") ? "%?" : "%!";
    const wf_node call = wf_hole(graph);
    const bool repeats = b->rules->is_parallel && syntax->between;
    wf_node after = pattern(b, syntax->close,
                            repeats && !syntax->is_list && !is_in_reasoning ? stray_token(b) : WF_RETURN),
            any = WF_FAIL;
    if (repeats) after = wf_either(graph, after, pattern(b, syntax->between, call));
    after = pattern(b, syntax->tail, after);
    for (size_t i = 0; i < b->rules->n_tools; i++) {
        b->name = b->calls->names[i];
        any = wf_either(graph, any, pattern(b, syntax->head, wf_call(graph, b->arguments[i], after)));
    }
    wf_fill(graph, call, any);
    return pattern(b, syntax->open, call);
}

// Any bytes, until `calls` commits.
static wf_node free_text(wf_graph *graph, wf_node calls) {
    const wf_node text = wf_hole(graph);
    wf_fill(graph, text, wf_either(graph, wf_either(graph, WF_RETURN, calls), wf_bytes(graph, 0, 255, text)));
    return text;
}

// The token that opens a call, or -1.
static weft_token marker_of(const wf_call_syntax *syntax, const wf_tokenizer *tokenizer) {
    weft_token *tokens;
    size_t n_tokens;
    if (!syntax->marker || wf_tokenize(tokenizer, syntax->marker, strlen(syntax->marker), WEFT_PARSE_SPECIAL,
                                       &tokens, &n_tokens, NULL) != WEFT_OK)
        return -1;
    const weft_token token = n_tokens == 1 ? tokens[0] : -1;
    free(tokens);
    return token;
}

// A named token no longer matches by its bytes.
static void bar_calls(builder *b) {
    weft_grammar *g = &b->calls->grammar;
    const weft_token marker = marker_of(b->rules->syntax, g->tokenizer);
    if (marker >= 0) wf_ranges_add(&g->memory, &g->graph.named_tokens, (uint32_t)marker, (uint32_t)marker);
}

static void finish(void *user) {
    builder *b = user;
    const wf_call_rules *rules = b->rules;
    weft_grammar *g = &b->calls->grammar;
    wf_graph *graph = b->graph;
    wf_reply reply = {.is_free = !rules->needs_call && !rules->answer};
    wf_node calls = all_calls(b, false);
    if (rules->syntax->is_addressed)
        reply.addressed = calls, calls = WF_FAIL;
    else
        reply.early_calls = b->calls->early_rule = all_calls(b, true);
    reply.text = reply.is_free ? free_text(graph, calls) : wf_call(graph, wf_json_space(graph), calls);
    if (reply.is_free && rules->n_tools == 0) bar_calls(b);
    if (rules->answer && !rules->needs_call)
        reply.text =
            wf_either(graph, reply.text,
                      wf_graph_import(graph, &rules->answer->graph, rules->answer->starts.plain, NULL));
    b->calls->is_anchored = !reply.is_free;
    g->starts = wf_add_preambles(graph, g->tokenizer, reply);
    wf_graph_finish(graph, &b->scratch);
}

static void begin(void *user) {
    builder *b = user;
    wf_calls *calls = b->calls;
    wf_arena *memory = &calls->grammar.memory;
    wf_graph_init(b->graph, memory);
    b->arguments = wf_arena_new(&b->scratch, calls->n_tools, sizeof *b->arguments);
    calls->json_rules = wf_arena_new(memory, calls->n_tools, sizeof *calls->json_rules);
    calls->names = wf_arena_new(memory, calls->n_tools, sizeof *calls->names);
    for (size_t i = 0; i < calls->n_tools; i++) {
        const size_t n_bytes = strlen(b->rules->tools[i].name) + 1;
        calls->names[i] = memcpy(wf_arena_new(memory, n_bytes, 1), b->rules->tools[i].name, n_bytes);
    }
}

static weft_status build(builder *b, const wf_tool **faulty, weft_error *err) {
    wf_job *job = &b->calls->grammar.job;
    WF_TRY(wf_job_run(job, begin, b, err));
    for (size_t i = 0; i < b->rules->n_tools; i++) {
        *faulty = &b->rules->tools[i];
        WF_TRY(wf_add_arguments(&b->arguments[i], b->calls, b->rules, i, err));
    }
    *faulty = NULL;
    return wf_job_run(job, finish, b, err);
}

weft_status wf_calls_new(wf_calls **out, const wf_tokenizer *tokenizer, const wf_call_rules *rules,
                         const wf_tool **faulty, weft_error *err) {
    *faulty = NULL;
    wf_calls *calls = *out = malloc(sizeof *calls);
    if (!calls) return wf_fail_memory(err, "compiling tools");
    *calls = (wf_calls){.syntax = rules->syntax, .n_tools = rules->n_tools};
    wf_grammar_init(&calls->grammar, tokenizer);
    builder b = {.calls = calls,
                 .rules = rules,
                 .graph = &calls->grammar.graph,
                 .scratch = {.job = &calls->grammar.job}};
    const weft_status status = build(&b, faulty, err);
    wf_arena_clear(&b.scratch);
    if (status != WEFT_OK) {
        wf_calls_free(calls);
        *out = NULL;
    }
    return status;
}

void wf_calls_free(wf_calls *calls) {
    if (!calls) return;
    wf_arena_clear(&calls->grammar.memory);
    free(calls);
}

const weft_grammar *wf_calls_grammar(const wf_calls *calls) { return &calls->grammar; }

bool wf_calls_can_be_barred(const wf_call_syntax *syntax, const wf_tokenizer *tokenizer) {
    return syntax->is_addressed || marker_of(syntax, tokenizer) >= 0;
}
