#include "text/grammar/logic.h"

enum { MAX_DEPTH = 2000 };

void wf_logic_init(wf_logic *l, wf_arena *arena) {
    *l = (wf_logic){.decisions = {.arena = arena}, .results = {.arena = arena}};
    for (wf_formula f = WF_FALSE; f <= WF_TRUE; f++)
        wf_table_add(&l->decisions, (uint32_t[]){UINT32_MAX, f, f}, 3);
}

void wf_logic_descend(wf_logic *l) {
    if (++l->depth > MAX_DEPTH)
        wf_job_fail(l->decisions.arena->job, WEFT_UNSUPPORTED,
                    "a text can be at over %d places in it at once", MAX_DEPTH);
}

static wf_formula decide(wf_logic *l, uint32_t variable, wf_formula if_true, wf_formula if_false) {
    return if_true == if_false ? if_true
                               : wf_table_add(&l->decisions, (uint32_t[]){variable, if_true, if_false}, 3);
}

wf_formula wf_variable(wf_logic *l, uint32_t variable) { return decide(l, variable, WF_TRUE, WF_FALSE); }

wf_formula wf_if(wf_logic *l, wf_formula test, wf_formula if_true, wf_formula if_false) {
    if (test == WF_TRUE || if_true == if_false) return if_true;
    if (test == WF_FALSE) return if_false;
    if (if_true == WF_TRUE && if_false == WF_FALSE) return test;
    const uint32_t question = wf_table_add(&l->results, (uint32_t[]){test, if_true, if_false}, 3);
    if (*wf_table_value(&l->results, question)) return *wf_table_value(&l->results, question) - 1;
    const uint32_t v = wf_min(wf_decision_of(l, test).variable, wf_min(wf_decision_of(l, if_true).variable,
                                                                       wf_decision_of(l, if_false).variable));
    wf_formula halves[2];
    wf_logic_descend(l);
    for (int value = 0; value < 2; value++)
        halves[value] = wf_if(l, wf_assume(l, test, v, value), wf_assume(l, if_true, v, value),
                              wf_assume(l, if_false, v, value));
    l->depth--;
    const wf_formula result = decide(l, v, halves[1], halves[0]);
    *wf_table_value(&l->results, question) = result + 1;
    return result;
}
