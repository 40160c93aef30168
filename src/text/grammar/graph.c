#include "text/grammar/graph.h"

static wf_node add(wf_graph *graph, wf_node_data data) {
    wf_spend(graph->arena->job, 4);
    WF_PUSH(graph->arena, &graph->nodes, data);
    return (wf_node)graph->nodes.n - 1;
}

static wf_node add_before(wf_graph *graph, wf_node next, wf_node_data data) {
    data.next = next;
    return next == WF_FAIL ? WF_FAIL : add(graph, data);
}

void wf_graph_init(wf_graph *graph, wf_arena *arena) {
    *graph = (wf_graph){.arena = arena};
    for (int kind = WF_FAIL; kind <= WF_ACCEPT; kind++) add(graph, (wf_node_data){.kind = (uint8_t)kind});
}

wf_node wf_bytes(wf_graph *graph, uint32_t first, uint32_t last, wf_node next) {
    return first > last
               ? WF_FAIL
               : add_before(graph, next, (wf_node_data){.kind = WF_BYTES, .min = first, .max = last});
}

wf_node wf_text(wf_graph *graph, const char *text, wf_node next) {
    for (size_t i = strlen(text); i-- > 0;) next = wf_bytes(graph, (uint8_t)text[i], (uint8_t)text[i], next);
    return next;
}

static void add_token_set(wf_graph *graph, const wf_ranges *set) {
    wf_ranges copy = {0};
    wf_ranges_add_all(graph->arena, &copy, set->at, set->n);
    WF_PUSH(graph->arena, &graph->token_sets, copy);
}

wf_node wf_tokens(wf_graph *graph, const wf_ranges *set, wf_node next) {
    if (set->n == 0) return WF_FAIL;
    add_token_set(graph, set);
    return add_before(graph, next,
                      (wf_node_data){.kind = WF_TOKENS, .min = (uint32_t)graph->token_sets.n - 1});
}

wf_node wf_either(wf_graph *graph, wf_node a, wf_node b) {
    if (a == WF_FAIL || b == WF_FAIL) return a == WF_FAIL ? b : a;
    return add_before(graph, a, (wf_node_data){.kind = WF_CHOICE, .other = b});
}

wf_node wf_call(wf_graph *graph, wf_node rule, wf_node next) {
    return rule == WF_FAIL ? WF_FAIL
                           : add_before(graph, next, (wf_node_data){.kind = WF_CALL, .other = rule});
}

wf_node wf_repeat(wf_graph *graph, wf_node rule, uint32_t min, uint32_t max, wf_node next) {
    if (min > max) return WF_FAIL;
    if (max == 0) return next;
    return add_before(graph, next, (wf_node_data){.kind = WF_REPEAT, .other = rule, .min = min, .max = max});
}

wf_node wf_count_up(wf_graph *graph, uint32_t max, wf_node next) {
    return add_before(graph, next, (wf_node_data){.kind = WF_COUNT_UP, .max = max});
}

wf_node wf_commit(wf_graph *graph, wf_node next) {
    return add_before(graph, next, (wf_node_data){.kind = WF_COMMIT});
}

wf_node wf_provided(wf_graph *graph, wf_node witness, wf_node next) {
    return witness == WF_FAIL
               ? WF_FAIL
               : add_before(graph, next, (wf_node_data){.kind = WF_PROVIDED, .other = witness});
}

wf_node wf_note(wf_graph *graph, uint8_t kind, uint32_t min, uint32_t max, wf_node next) {
    return add_before(graph, next, (wf_node_data){.kind = kind, .min = min, .max = max});
}

wf_node wf_hole(wf_graph *graph) { return add(graph, (wf_node_data){.kind = WF_CHOICE}); }
void wf_fill(wf_graph *graph, wf_node hole, wf_node node) { graph->nodes.at[hole].next = node; }

static wf_node shifted(wf_node node, uint32_t shift) { return node <= WF_ACCEPT ? node : node + shift; }

wf_node wf_graph_import(wf_graph *graph, const wf_graph *other, wf_node wanted, wf_node *also) {
    const uint32_t shift = (uint32_t)graph->nodes.n - (WF_ACCEPT + 1);
    for (size_t i = WF_ACCEPT + 1; i < other->nodes.n; i++) {
        wf_node_data node = other->nodes.at[i];
        node.next = shifted(node.next, shift);
        node.other = shifted(node.other, shift);
        if (node.kind == WF_TOKENS) node.min += (uint32_t)graph->token_sets.n;
        add(graph, node);
    }
    for (size_t i = 0; i < other->token_sets.n; i++) add_token_set(graph, &other->token_sets.at[i]);
    wf_ranges_add_all(graph->arena, &graph->named_tokens, other->named_tokens.at, other->named_tokens.n);
    wf_ranges_tidy(graph->arena, &graph->named_tokens);
    if (also) *also = shifted(*also, shift);
    return shifted(wanted, shift);
}

// The leading digit splits a range in three: its lowest value and its highest limit what follows them, and
// those between do not.
static wf_node numerals(wf_graph *graph, const wf_notation *n, unsigned n_left, uint32_t first, uint32_t last,
                        wf_node next) {
    if (n_left == 0) return next;
    const unsigned place = n_left - 1, shift = place * n->digit_bits;
    const uint32_t rest = (1u << shift) - 1, low = first >> shift, high = last >> shift;
    uint32_t split;
    if (low < high && (first & rest) != 0)
        split = first | rest;
    else if (low < high && (last & rest) != rest)
        split = (last & ~rest) - 1;
    else
        return n->digits(graph, low, high, place, n->n_places,
                         numerals(graph, n, place, first & rest, last & rest, next));
    const wf_node lower = numerals(graph, n, n_left, first, split, next);
    return wf_either(graph, lower, numerals(graph, n, n_left, split + 1, last, next));
}

wf_node wf_numerals(wf_graph *graph, const wf_notation *notation, uint32_t first, uint32_t last,
                    wf_node next) {
    return first > last ? WF_FAIL : numerals(graph, notation, notation->n_places, first, last, next);
}

static wf_node utf8_digits(wf_graph *graph, uint32_t first, uint32_t last, unsigned place, unsigned length,
                           wf_node next) {
    return wf_bytes(graph, wf_utf8_byte(first, place, length), wf_utf8_byte(last, place, length), next);
}

wf_node wf_chars(wf_graph *graph, const wf_ranges *set, wf_node next) {
    static const struct {
        uint32_t first, last, length;
    } SPANS[] = {
        {0, 0x7F, 1}, {0x80, 0x7FF, 2}, {0x800, 0xD7FF, 3}, {0xE000, 0xFFFF, 3}, {0x10000, WF_LAST_CHAR, 4}};
    wf_node any = WF_FAIL;
    for (size_t i = 0; i < set->n; i += 2)
        for (size_t s = 0; s < WF_COUNT(SPANS); s++) {
            const wf_notation utf8 = {SPANS[s].length, 6, utf8_digits};
            any = wf_either(graph, any,
                            wf_numerals(graph, &utf8, wf_max(set->at[i], SPANS[s].first),
                                        wf_min(set->at[i + 1], SPANS[s].last), next));
        }
    return any;
}
