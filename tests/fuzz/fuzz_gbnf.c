// An input is a script for a walk, a zero byte, and a grammar.
#include "grammar_walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const PROMPTS[] = {NULL, NULL, "Hi", "Hi<think>\n"};
    static walk w;
    const two_texts input = split_input(data, size);
    const char *prompt = PROMPTS[strlen(input.first) % WF_COUNT(PROMPTS)];
    weft_grammar g;
    weft_error err;
    if (compile_briefly(&g, WF_GBNF, input.second, &err) == WEFT_OK && take_walk(&w, &g, prompt, input.first))
        replay_walk(&w, &g, prompt);
    wf_arena_clear(&g.memory);
    free_texts(input);
    return 0;
}
