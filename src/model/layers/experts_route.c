// The router: each row's experts and their weights, and then the rows of each expert.
#include "model/layers/experts.h"

#include <math.h>
#include <string.h>

enum { LEAST_ITEM_ROWS = 4, MOST_ITEM_ROWS = 16 };

// Sigmoids can all be 0, which a softmax cannot.
static const float SIGMOID_SUM_FLOOR = 1e-6f;

typedef struct {
    const wf_pass *pass;
    const wf_experts *experts;
    size_t n_rows, item_rows;
} choosing;

// A NaN beats every number, so that it reaches the logits and is reported.
static bool beats(float a, float b) { return !(a <= b) && !isnan(b); }

// Leaves the best experts in order, with what they were judged by as their weights.
static void find_best(wf_choice *best, const wf_experts *e, const float *scores) {
    for (size_t expert = 0, n = 0; expert < e->n_routed; expert++) {
        const float merit = e->biases ? scores[expert] + e->biases[expert] : scores[expert];
        if (n == e->n_used && !beats(merit, best[n - 1].weight)) continue;
        n += n < e->n_used;
        size_t at = n - 1;
        for (; at > 0 && beats(merit, best[at - 1].weight); at--) best[at] = best[at - 1];
        best[at] = (wf_choice){.expert = expert, .weight = merit};
    }
}

static void choose(wf_choice *choices, const wf_vector_ops *ops, const wf_experts *e, float *scores) {
    const wf_expert_options *o = &e->options;
    if (o->by_sigmoid)
        ops->sigmoid_gate.run(scores, scores, e->ones, e->n_routed);
    else
        ops->softmax.run(scores, scores, e->n_routed, 1);
    find_best(choices, e, scores);
    float sum = 0;
    for (size_t i = 0; i < e->n_used; i++) sum += scores[choices[i].expert];
    if (o->by_sigmoid) sum += SIGMOID_SUM_FLOOR;
    for (wf_choice *c = choices; c < choices + e->n_used; c++) {
        c->weight = scores[c->expert] / (o->is_unnormalized ? 1 : sum) * e->scale;
        if (e->scales) c->weight *= e->scales[c->expert];
    }
    if (!o->has_shared) return;
    choices[e->n_used].expert = e->n_routed;
    ops->sigmoid_gate.run(&choices[e->n_used].weight, &scores[e->n_routed], e->ones, 1);
}

static void choose_item(void *context, size_t item, size_t thread) {
    (void)thread;
    const choosing *job = context;
    const wf_experts *e = job->experts;
    const wf_routes *r = &job->pass->routes;
    for (size_t row = item * job->item_rows; row < wf_min((item + 1) * job->item_rows, job->n_rows); row++)
        choose(r->choices + row * e->n_choices, job->pass->ops, e, r->scores + row * e->n_experts);
}

// A counting sort.
static void group_rows(wf_routes *r, const wf_experts *e, size_t n_rows) {
    const size_t n_slots = n_rows * e->n_choices;
    memset(r->tallies, 0, e->n_experts * sizeof *r->tallies);
    for (size_t i = 0; i < n_slots; i++) r->tallies[r->choices[i].expert].n_tokens++;
    r->n_groups = 0;
    for (size_t expert = 0, slot = 0; expert < e->n_experts; slot += r->tallies[expert++].n_tokens) {
        r->tallies[expert].open_group = r->n_groups;
        for (size_t first = 0; first < r->tallies[expert].n_tokens; first += WF_BLOCK_TOKENS)
            r->groups[r->n_groups++] = (wf_expert_group){expert, slot + first, 0};
    }
    for (size_t row = 0; row < n_rows; row++)
        for (wf_choice *c = r->choices + row * e->n_choices, *end = c + e->n_choices; c < end; c++) {
            wf_expert_tally *tally = &r->tallies[c->expert];
            wf_expert_group *group = &r->groups[tally->open_group];
            c->group = tally->open_group;
            c->token = group->n_tokens++;
            tally->open_group += group->n_tokens == WF_BLOCK_TOKENS;
            r->rows[group->first_slot + c->token] = (uint32_t)row;
            r->weights[group->first_slot + c->token] = c->weight;
        }
}

typedef struct {
    const wf_pass *pass;
    const wf_experts *experts;
    wf_input in;
    size_t n_items;
} scoring;

static void score_item(void *context, size_t item, size_t thread) {
    const scoring *job = context;
    const wf_pass *p = job->pass;
    const wf_experts *e = job->experts;
    const size_t width = p->net->shape.width;
    const size_t first = e->n_experts * item / job->n_items, end = e->n_experts * (item + 1) / job->n_items;
    const float *x = wf_norm_row(p->ops, p->scratch[thread].row, job->in.values, job->in.norm, width);
    p->ops->dot_rows.run(p->routes.scores + first, e->router_rows + first * width, end - first, x, width);
    for (size_t i = first; i < end; i++) {
        const float *bias = e->routers[i == e->n_routed]->bias;
        if (bias) p->routes.scores[i] += bias[i % e->n_routed];
    }
}

// Panels are far faster on one thread, so single experts are shared out only where most threads would idle.
static void score(wf_pass *p, wf_input in, const wf_experts *e) {
    const size_t n_threads = wf_pool_working_threads(p->pool);
    if (in.n_rows > 1 || !e->router_rows || p->observer.see || n_threads <= 2 * e->routers[0]->n_panels) {
        wf_project_parts(p, "router", p->routes.scores, in, e->routers, e->options.has_shared ? 2 : 1);
        return;
    }
    scoring job = {p, e, in, wf_min(e->n_experts, n_threads)};
    wf_pass_run(p, score_item, &job, job.n_items,
                &(wf_profile_entry){.op = "router",
                                    .kernel = p->ops->dot_rows.name,
                                    .bytes = (double)(e->n_experts * p->net->shape.width * sizeof(float))});
}

void wf_route(wf_pass *p, wf_input in, const wf_experts *e) {
    if (e->options.router_norm.kind != WF_NO_NORM) in.norm = &e->options.router_norm;
    score(p, in, e);
    choosing job = {p, e, in.n_rows, wf_item_size(p, in.n_rows, LEAST_ITEM_ROWS, MOST_ITEM_ROWS)};
    wf_profile_entry op = {.op = "choose_experts",
                           .kernel = e->options.by_sigmoid ? p->ops->sigmoid_gate.name : p->ops->softmax.name,
                           .bytes = (double)(in.n_rows * e->n_experts * sizeof(float))};
    wf_pass_run(p, choose_item, &job, wf_div_up(in.n_rows, job.item_rows), &op);
    group_rows(&p->routes, e, in.n_rows);
}
