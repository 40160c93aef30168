// Boolean functions of numbered variables, as reduced and ordered decision diagrams: equal functions get
// equal numbers.
#pragma once

#include "text/grammar/table.h"

typedef uint32_t wf_formula;
enum { WF_FALSE, WF_TRUE };

// It tests its lowest variable first. The two constants have UINT32_MAX for one.
typedef struct {
    uint32_t variable;
    wf_formula if_true, if_false;
} wf_decision;

typedef struct {
    wf_table decisions, results;
    size_t depth;
} wf_logic;

void wf_logic_init(wf_logic *l, wf_arena *arena);
wf_formula wf_variable(wf_logic *l, uint32_t variable);
wf_formula wf_if(wf_logic *l, wf_formula test, wf_formula if_true, wf_formula if_false);
// Whoever else recurses over a diagram calls this, and lowers `depth` on the way back.
void wf_logic_descend(wf_logic *l);

static inline wf_decision wf_decision_of(const wf_logic *l, wf_formula f) {
    const uint32_t *words = wf_table_words(&l->decisions, f);
    return (wf_decision){words[0], words[1], words[2]};
}

// `f` with a variable decided, of which it has none lower.
static inline wf_formula wf_assume(const wf_logic *l, wf_formula f, uint32_t variable, bool value) {
    const wf_decision d = wf_decision_of(l, f);
    return d.variable != variable ? f : value ? d.if_true : d.if_false;
}
