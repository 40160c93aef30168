#include "model/team.h"

#include <string.h>

weft_status wf_team_agree(wf_team *t, weft_status own, weft_error *err) {
    uint8_t statuses[WF_MAX_RANKS];
    size_t starts[WF_MAX_RANKS + 1], failed = 0;
    for (size_t r = 0; r <= t->n_ranks; r++) starts[r] = r;
    statuses[t->rank] = (uint8_t)own;
    t->gather(t->user, statuses, starts, false);
    while (failed < t->n_ranks && statuses[failed] == WEFT_OK) failed++;
    if (failed == t->n_ranks) return WEFT_OK;
    char message[sizeof err->message] = "";
    if (failed == t->rank && err) memcpy(message, err->message, strlen(err->message) + 1);
    for (size_t r = 0; r <= t->n_ranks; r++) starts[r] = r > failed ? sizeof message : 0;
    t->gather(t->user, (uint8_t *)message, starts, false);
    wf_error_set(err, statuses[failed], "%s", message);
    if (failed > 0) wf_error_prefix(err, "rank %zu", failed);
    return statuses[failed];
}

void wf_order_send(wf_team *t) {
    if (wf_leads(t) && t->n_words > 0) t->broadcast(t->user, t->words, sizeof t->words);
    t->n_words = 0;
}

void wf_order_put(wf_team *t, size_t word) {
    t->words[t->n_words++] = (uint32_t)word;
    if (t->n_words == WF_ORDER_WORDS) wf_order_send(t);
}

uint32_t wf_order_get(wf_team *t) {
    if (t->n_words == 0) {
        t->broadcast(t->user, t->words, sizeof t->words);
        t->n_words = WF_ORDER_WORDS;
    }
    return t->words[WF_ORDER_WORDS - t->n_words--];
}
