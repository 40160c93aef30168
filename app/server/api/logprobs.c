#include "server/api/logprobs.h"

#include "server/api/json_build.h"

#include <math.h>

json_t *json_from_logprob(float logprob) { return json_real(isfinite(logprob) ? logprob : -9999.0); }

json_t *describe_bytes(const char *bytes, size_t n_bytes) {
    json_t *numbers = json_array();
    for (size_t i = 0; i < n_bytes; i++) numbers = json_appended(numbers, json_integer((uint8_t)bytes[i]));
    return numbers;
}

static json_t *describe_token(const weft_model *model, weft_logprob t) {
    size_t n_bytes = 0;
    const char *text = weft_token_text(model, t.token, &n_bytes);
    return json_pack("{s:i, s:o, s:o, s:o}", "id", (int)t.token, "token", wf_json_bytes(text, n_bytes),
                     "bytes", describe_bytes(text, n_bytes), "logprob", json_from_logprob(t.logprob));
}

json_t *describe_logprobs(const weft_model *model, const token_scores *scores, size_t first, size_t end) {
    json_t *all = json_array();
    for (size_t at = first; at < end; at++) {
        const token_scores *s = &scores[at];
        json_t *top = json_array();
        for (size_t i = 0; i < s->n_top; i++) top = json_appended(top, describe_token(model, s->top[i]));
        all = json_appended(all, json_with(describe_token(model, s->picked), "top_logprobs", top));
    }
    return all;
}
