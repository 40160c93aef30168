#include "text/grammar/states.h"

typedef struct wf_visit {
    wf_place place;
    uint32_t previous; // the one before in the same bucket, counting from 1
} visit;

typedef struct wf_waiting_call {
    wf_node rule;
    uint32_t rank;
    wf_place back;
} waiting_call;

static const wf_node_data *node_of(const wf_states *s, wf_node node) { return &s->graph->nodes.at[node]; }

void wf_states_init(wf_states *s, const wf_graph *graph, wf_arena *arena) {
    *s = (wf_states){.graph = graph, .arena = arena, .sets = {.arena = arena}, .marks = {.arena = arena}};
    wf_table_add(&s->marks, (uint32_t[]){0}, 1);
    wf_table_add(&s->sets, NULL, 0);
}

static uint32_t *bucket_of(const wf_states *s, wf_place p) {
    const uint64_t mixed = (((uint64_t)p.context << 32 | p.node) + p.count * 0x10001ull) * 0x9E3779B97F4A7C15;
    return &s->buckets.at[(mixed >> 32) * s->buckets.n >> 32];
}

static void link_visit(wf_states *s, uint32_t i) {
    uint32_t *bucket = bucket_of(s, s->visits.at[i].place);
    s->visits.at[i].previous = *bucket;
    *bucket = i + 1;
}

static void add_buckets(wf_states *s) {
    const size_t n = wf_max(256, 4 * s->buckets.n);
    WF_RESERVE(s->arena, &s->buckets, n);
    memset(s->buckets.at, 0, s->buckets.n * sizeof *s->buckets.at);
    s->buckets.n = n;
    for (uint32_t i = 0; i < s->visits.n; i++) link_visit(s, i);
}

static void forget_visits(wf_states *s) {
    for (size_t i = 0; i < s->visits.n; i++) *bucket_of(s, s->visits.at[i].place) = 0;
    s->visits.n = s->n_followed = 0;
}

static void reach(wf_states *s, wf_node node, uint32_t count, uint32_t context) {
    if (wf_node_fails(s->graph, node)) return;
    if (2 * s->visits.n >= s->buckets.n) add_buckets(s);
    const wf_place place = {node, count, context};
    wf_spend(s->arena->job, 1);
    for (uint32_t i = *bucket_of(s, place); i; i = s->visits.at[i - 1].previous) {
        const wf_place *seen = &s->visits.at[i - 1].place;
        if (seen->node == node && seen->count == count && seen->context == context) return;
        wf_spend(s->arena->job, 1);
    }
    WF_PUSH(s->arena, &s->visits, (visit){.place = place});
    link_visit(s, (uint32_t)s->visits.n - 1);
}

static void add_call(wf_states *s, waiting_call call) {
    WF_PUSH(s->arena, &s->calls, call);
    waiting_call *heap = s->calls.at;
    size_t at = s->calls.n - 1;
    for (; at > 0 && heap[(at - 1) / 2].rank < call.rank; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = call;
}

static void drop_first_call(wf_states *s) {
    waiting_call *heap = s->calls.at;
    const size_t n = --s->calls.n;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < n; at = child) {
        child += child + 1 < n && heap[child + 1].rank > heap[child].rank;
        if (heap[child].rank <= heap[n].rank) break;
        heap[at] = heap[child];
    }
    heap[at] = heap[n];
    wf_spend(s->arena->job, 1);
}

// A call at the end of a rule returns straight to that rule's callers, so right recursion needs no depth.
static void call(wf_states *s, wf_node rule, wf_place back) {
    const wf_node_data *node = node_of(s, back.node);
    for (; node->kind == WF_CHOICE && node->other == WF_FAIL; node = node_of(s, node->next))
        wf_spend(s->arena->job, 1);
    size_t n = 1;
    const wf_place *backs = node->kind == WF_RETURN ? wf_state_places(s, back.context, &n) : &back;
    wf_spend(s->arena->job, n);
    for (size_t i = 0; i < n; i++) add_call(s, (waiting_call){rule, node_of(s, rule)->rank, backs[i]});
}

static void follow_repeat(wf_states *s, wf_place p, const wf_node_data *node) {
    if (p.count >= node->min) reach(s, node->next, 0, p.context);
    if (p.count + 1 == node->max) {
        call(s, node->other, (wf_place){node->next, 0, p.context});
        return;
    }
    if (node->max != WF_UNBOUNDED || p.count < node->min) p.count++;
    call(s, node->other, p);
}

static void follow_return(wf_states *s, uint32_t context) {
    size_t n;
    const wf_place *backs = wf_state_places(s, context, &n);
    wf_spend(s->arena->job, n);
    for (size_t i = 0; i < n; i++) reach(s, backs[i].node, backs[i].count, backs[i].context);
}

static bool passes(const wf_states *s, uint32_t marks, const wf_node_data *node) {
    const uint32_t *words = wf_table_words(&s->marks, marks), at = 1 + node->min / 32;
    if (node->kind == WF_IF_TALLY) return words[0] >= node->min && words[0] <= node->max;
    return (at < wf_table_length(&s->marks, marks) && words[at] >> node->min % 32 & 1) == node->max;
}

static uint32_t marks_after(wf_states *s, uint32_t marks, const wf_node_data *node) {
    s->draft.n = 0;
    wf_ranges_add_all(s->arena, &s->draft, wf_table_words(&s->marks, marks),
                      wf_table_length(&s->marks, marks));
    if (node->kind == WF_TALLY) {
        s->draft.at[0] += s->draft.at[0] < node->max;
    } else {
        while (s->draft.n <= 1 + node->min / 32) WF_PUSH(s->arena, &s->draft, 0);
        s->draft.at[1 + node->min / 32] |= 1u << node->min % 32;
    }
    return wf_table_add(&s->marks, s->draft.at, s->draft.n);
}

// Follows every link that needs no input, up to the calls. A rule that has just been entered does not return:
// its callers have stepped over it already.
static void follow(wf_states *s, bool may_return) {
    while (s->n_followed < s->visits.n) {
        const wf_place p = s->visits.at[s->n_followed++].place;
        const wf_node_data *node = node_of(s, p.node);
        switch (node->kind) {
        case WF_CHOICE:
            reach(s, node->next, p.count, p.context);
            reach(s, node->other, p.count, p.context);
            break;
        case WF_CALL:
            call(s, node->other, (wf_place){node->next, p.count, p.context});
            if (node_of(s, node->other)->may_be_empty) reach(s, node->next, p.count, p.context);
            break;
        case WF_REPEAT: follow_repeat(s, p, node); break;
        case WF_COUNT_UP:
            if (p.count < node->max) reach(s, node->next, p.count + 1, p.context);
            break;
        case WF_PROVIDED:
        case WF_DISTINCT: reach(s, node->next, p.count, p.context); break;
        case WF_MARK:
        case WF_TALLY: reach(s, node->next, marks_after(s, p.count, node), p.context); break;
        case WF_IF_MARK:
        case WF_IF_TALLY:
            if (passes(s, p.count, node)) reach(s, node->next, p.count, p.context);
            break;
        case WF_RETURN:
            if (may_return) follow_return(s, p.context);
            break;
        default: break;
        }
    }
}

static uint32_t number_members(wf_states *s) {
    uint32_t *words = (uint32_t *)s->members.at;
    const size_t n = wf_sort_tuples(s->arena->job, words, s->members.n, 3);
    s->members.n = 0;
    return wf_table_add(&s->sets, words, 3 * n);
}

// No rule that is entered later can call the one of the highest rank, so its context is complete.
static void enter_next_rule(wf_states *s) {
    const wf_node rule = s->calls.at[0].rule;
    for (; s->calls.n > 0 && s->calls.at[0].rule == rule; drop_first_call(s))
        WF_PUSH(s->arena, &s->members, s->calls.at[0].back);
    reach(s, rule, 0, number_members(s));
}

// If any commits have been reached, starts again from them alone.
static void keep_committed(wf_states *s) {
    for (const visit *v = s->visits.at; v < s->visits.at + s->visits.n; v++)
        if (node_of(s, v->place.node)->kind == WF_COMMIT) WF_PUSH(s->arena, &s->members, v->place);
    if (s->members.n == 0) return;
    forget_visits(s);
    s->calls.n = 0;
    for (const wf_place *p = s->members.at; p < s->members.at + s->members.n; p++)
        reach(s, node_of(s, p->node)->next, p->count, p->context);
    s->members.n = 0;
    follow(s, true);
}

wf_state wf_state_close(wf_states *s) {
    if (s->visits.n == 0) return WF_DEAD;
    follow(s, true);
    keep_committed(s);
    for (; s->calls.n > 0; follow(s, false)) enter_next_rule(s);
    for (const visit *v = s->visits.at; v < s->visits.at + s->visits.n; v++) {
        const uint8_t kind = node_of(s, v->place.node)->kind;
        if (kind == WF_BYTES || kind == WF_TOKENS || kind == WF_DISTINCT || kind == WF_ACCEPT)
            WF_PUSH(s->arena, &s->members, v->place);
    }
    forget_visits(s);
    return number_members(s);
}

wf_state wf_state_start(wf_states *s, wf_node rule) {
    WF_PUSH(s->arena, &s->members, (wf_place){.node = WF_ACCEPT});
    reach(s, rule, 0, number_members(s));
    return wf_state_close(s);
}

void wf_state_add_byte(wf_states *s, wf_state from, uint8_t byte, uint8_t alike[2]) {
    size_t n;
    const wf_place *places = wf_state_places(s, from, &n);
    wf_spend(s->arena->job, 1 + n / 4);
    for (const wf_place *p = places; p < places + n; p++) {
        const wf_node_data *node = node_of(s, p->node);
        if (node->kind != WF_BYTES) continue;
        const bool is_below = byte<node->min, is_above = byte> node->max;
        if (!is_below) alike[0] = (uint8_t)wf_max(alike[0], is_above ? node->max + 1 : node->min);
        if (!is_above) alike[1] = (uint8_t)wf_min(alike[1], is_below ? node->min - 1 : node->max);
        if (!is_below && !is_above) reach(s, node->next, p->count, p->context);
    }
}

void wf_state_add_token(wf_states *s, wf_state from, weft_token token, bool is_end) {
    size_t n;
    const wf_place *places = wf_state_places(s, from, &n);
    for (const wf_place *p = places; p < places + n; p++) {
        const wf_node_data *node = node_of(s, p->node);
        if (node->kind == WF_ACCEPT && is_end) reach(s, WF_ACCEPT, 0, 0);
        if (node->kind == WF_TOKENS && wf_ranges_have(&s->graph->token_sets.at[node->min], (uint32_t)token))
            reach(s, node->next, p->count, p->context);
    }
}
