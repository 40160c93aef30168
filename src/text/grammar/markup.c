#include "text/grammar/markup.h"

#include <stdlib.h>

weft_token wf_only_token(wf_job *job, const wf_tokenizer *tokenizer, const char *text, size_t n_bytes) {
    weft_token *tokens;
    size_t n_tokens;
    wf_spend(job, 100 + 10 * n_bytes);
    if (wf_tokenize(tokenizer, text, n_bytes, WEFT_PARSE_SPECIAL, &tokens, &n_tokens, &job->error) != WEFT_OK)
        wf_job_exit(job);
    const weft_token token = n_tokens == 1 ? tokens[0] : -1;
    free(tokens);
    return token;
}

wf_node wf_whole_token(wf_graph *graph, const wf_tokenizer *t, const char *text, size_t n_bytes,
                       wf_node next) {
    const weft_token token = wf_only_token(graph->arena->job, t, text, n_bytes);
    uint32_t pair[] = {(uint32_t)token, (uint32_t)token};
    return token < 0 ? WF_FAIL : wf_tokens(graph, &(wf_ranges){.at = pair, .n = 2}, next);
}

wf_node wf_markup(wf_graph *graph, const wf_tokenizer *t, const char *text, size_t n_bytes, wf_node next) {
    size_t end = 0; // of the part that is being spelled
    wf_node after = WF_FAIL;
    for (size_t i = n_bytes; i-- > 0;) {
        if (text[i] == '>' || text[i] == ']') end = i + 1, after = next;
        next = wf_bytes(graph, (uint8_t)text[i], (uint8_t)text[i], next);
        if (end == 0 || (text[i] != '<' && text[i] != '[')) continue;
        next = wf_either(graph, next, wf_whole_token(graph, t, text + i, end - i, after));
        end = 0;
    }
    return next;
}
