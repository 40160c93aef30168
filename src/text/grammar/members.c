// Each named member has a mark. The tally counts those that are not required, if a limit needs that.
#include "text/grammar/members.h"

typedef struct {
    wf_json_rules *t;
    const wf_members *m;
    uint32_t min_optional, max_optional;
    wf_node loop;
    wf_node first, later; // any one member, without a comma and with one
} builder;

// One way to have enough members.
static wf_node witness(const builder *b, wf_node end) {
    wf_graph *graph = b->t->graph;
    const wf_members *m = b->m;
    const uint32_t n_needed = wf_min(b->min_optional, m->n_named + 1);
    wf_node *lacking = wf_arena_new(b->t->scratch, n_needed + 1, sizeof *lacking);
    for (uint32_t n = 0; n <= n_needed; n++) lacking[n] = n ? wf_call(graph, m->other, end) : end;
    for (const wf_member *one = m->named; one < m->named + m->n_named; one++)
        for (uint32_t n = n_needed; n > 0 && !one->is_required; n--) {
            wf_spend(graph->arena->job, 1);
            lacking[n] = wf_either(graph, lacking[n], wf_call(graph, one->rule, lacking[n - 1]));
        }
    wf_node all = lacking[n_needed];
    for (const wf_member *one = m->named; one < m->named + m->n_named; one++)
        if (one->is_required) all = wf_call(graph, one->rule, all);
    return all;
}

// `mark` is the member's own, and `before` one that must be set. Either may be WF_UNBOUNDED, for none.
static void add_member(builder *b, const wf_member *one, uint32_t mark, uint32_t before) {
    wf_graph *graph = b->t->graph;
    const bool is_limited = !one->is_required && b->max_optional != WF_UNBOUNDED;
    if (is_limited && b->max_optional == 0) return;
    wf_node rest = mark == WF_UNBOUNDED ? b->loop : wf_note(graph, WF_MARK, mark, 0, b->loop);
    if (is_limited || (!one->is_required && b->min_optional > 0))
        rest = wf_note(graph, WF_TALLY, 0, is_limited ? b->max_optional : b->min_optional, rest);
    rest = wf_call(graph, one->rule, rest);
    if (before == WF_UNBOUNDED) b->first = wf_either(graph, b->first, rest);
    // The tests come before the comma, so that it never leads to a dead end.
    rest = wf_json_comma(b->t, rest);
    if (is_limited) rest = wf_note(graph, WF_IF_TALLY, 0, b->max_optional - 1, rest);
    if (mark != WF_UNBOUNDED) rest = wf_note(graph, WF_IF_MARK, mark, false, rest);
    if (before != WF_UNBOUNDED) rest = wf_note(graph, WF_IF_MARK, before, true, rest);
    b->later = wf_either(graph, b->later, rest);
}

wf_node wf_json_members(wf_json_rules *t, const wf_members *m, const char *closer) {
    wf_graph *graph = t->graph;
    uint32_t n_required = 0;
    for (uint32_t i = 0; i < m->n_named; i++) n_required += m->named[i].is_required;
    if (wf_max(m->min, n_required) > m->max) return WF_FAIL;
    builder b = {t, m, .min_optional = m->min - wf_min(m->min, n_required),
                 .max_optional = m->max == WF_UNBOUNDED ? m->max : m->max - n_required,
                 .loop = wf_hole(graph)};
    const wf_node close = wf_text(graph, closer, WF_RETURN);
    wf_node end = wf_json_spaced(t, close);
    if (b.min_optional > 0) end = wf_note(graph, WF_IF_TALLY, b.min_optional, WF_UNBOUNDED, end);
    for (uint32_t i = 0, before = WF_UNBOUNDED; i < m->n_named; i++) {
        const wf_member *one = &m->named[i];
        add_member(&b, one, i, one->keeps_order ? before : WF_UNBOUNDED);
        if (one->keeps_order) before = i;
        if (one->is_required) end = wf_note(graph, WF_IF_MARK, i, true, end);
    }
    add_member(&b, &(wf_member){.rule = m->other}, WF_UNBOUNDED, WF_UNBOUNDED);
    wf_fill(graph, b.loop, wf_either(graph, b.later, end));
    const bool may_be_empty = n_required == 0 && m->min == 0;
    return wf_provided(graph, witness(&b, close), wf_either(graph, b.first, may_be_empty ? close : WF_FAIL));
}
