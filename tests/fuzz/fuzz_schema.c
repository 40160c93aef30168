// An input is a script for a walk, a zero byte, and a JSON Schema.
#include "grammar_walk.h"
#include "json_graft.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return graft_json(data, size, max_size, seed, SCHEMA_STOCK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static walk w;
    const two_texts input = split_input(data, size);
    weft_grammar g;
    weft_error err;
    if (compile_briefly(&g, WF_JSON_SCHEMA, input.second, &err) == WEFT_OK &&
        take_walk(&w, &g, NULL, input.first)) {
        replay_walk(&w, &g, NULL);
        if (w.is_complete) require_json(w.text, w.n_bytes);
    }
    wf_arena_clear(&g.memory);
    free_texts(input);
    return 0;
}
