#include "text/grammar/dfa.h"

#include "text/grammar/scan.h"

enum { MAX_STATES = 100000, KEY_WORDS = sizeof(wf_dfa_key) / sizeof(uint32_t) };

// A breadth-first search backwards, from the states in `queue`.
static void measure_distances(wf_arena *arena, wf_dfa *dfa, wf_words *queue) {
    const size_t n_classes = dfa->alphabet.n_classes;
    uint32_t *first_in = wf_arena_new(arena, dfa->n_states, sizeof *first_in);
    uint32_t *next_in = wf_arena_new(arena, dfa->moves.n, sizeof *next_in);
    for (uint32_t i = (uint32_t)n_classes; i < dfa->moves.n; i++) {
        next_in[i] = first_in[dfa->moves.at[i]];
        first_in[dfa->moves.at[i]] = i;
    }
    uint32_t *distances = dfa->distances = wf_arena_new(arena, dfa->n_states, sizeof *distances);
    for (size_t i = 0; i < dfa->n_states; i++) distances[i] = WF_UNBOUNDED;
    for (size_t i = 0; i < queue->n; i++) distances[queue->at[i]] = 0;
    for (size_t i = 0; i < queue->n; i++)
        for (uint32_t in = first_in[queue->at[i]]; in; in = next_in[in]) {
            const uint32_t from = (uint32_t)(in / n_classes);
            if (distances[from] != WF_UNBOUNDED) continue;
            distances[from] = distances[queue->at[i]] + 1;
            WF_PUSH(arena, queue, from);
        }
}

wf_dfa wf_dfa_explore(wf_arena *arena, wf_alphabet alphabet, const wf_dfa_source *source) {
    wf_dfa dfa = {.alphabet = alphabet};
    wf_table keys = {.arena = arena};
    wf_words accepting = {0};
    const wf_dfa_key dead = {{0}};
    wf_table_add(&keys, dead.words, KEY_WORDS);
    wf_table_add(&keys, source->start.words, KEY_WORDS);
    for (size_t c = 0; c < alphabet.n_classes; c++) WF_PUSH(arena, &dfa.moves, WF_DFA_DEAD);
    for (uint32_t state = WF_DFA_START; state < keys.entries.n; state++) {
        if (state > MAX_STATES)
            wf_job_fail(arena->job, WEFT_UNSUPPORTED, "it takes over %d states to enforce", MAX_STATES);
        wf_dfa_key key, previous = dead;
        memcpy(key.words, wf_table_words(&keys, state), sizeof key.words);
        if (source->accepts(source->user, key)) WF_PUSH(arena, &accepting, state);
        wf_spend(arena->job, alphabet.n_classes);
        for (uint32_t c = 0, target = WF_DFA_DEAD; c < alphabet.n_classes; c++) {
            const wf_dfa_key next = source->move(source->user, key, c);
            if (memcmp(&next, &previous, sizeof next) != 0)
                target = wf_table_add(&keys, next.words, KEY_WORDS);
            previous = next;
            WF_PUSH(arena, &dfa.moves, target);
        }
    }
    dfa.n_states = keys.entries.n;
    measure_distances(arena, &dfa, &accepting);
    return dfa;
}

bool wf_dfa_accepts(const wf_dfa *dfa, const char *text, size_t n_bytes) {
    const wf_alphabet *alphabet = &dfa->alphabet;
    uint32_t state = WF_DFA_START;
    for (const char *at = text; at < text + n_bytes;) {
        const uint32_t c = wf_scan_char(&at);
        size_t span = 0;
        for (size_t step = alphabet->n_spans; step > 1; step -= step / 2)
            if (alphabet->starts[span + step / 2] <= c) span += step / 2;
        state = dfa->moves.at[state * alphabet->n_classes + alphabet->classes[span]];
    }
    return dfa->distances[state] == 0;
}
