#include "cli/session.h"

#include "cli/options/request.h"
#include "cli/terminal/terminal.h"

#include <stdio.h>
#include <stdlib.h>

enum { POLL_MS = 50 };

weft_status session_open(session *out, const settings *s, weft_engine_options options, weft_error *err) {
    WF_TRY(request_defaults(&out->defaults, s, err));
    WF_TRY(read_constraint(&out->constraint, s, err));
    WF_TRY(open_named_model(&out->model, s, err));
    WF_TRY(check_generates(out->model, err));
    WF_TRY(compile_constraint(&out->constraint, out->model, err));
    return open_engine(&out->engine, &out->draft_model, out->model, options, s, err);
}

void session_close(session *se) {
    weft_engine_free(se->engine);
    constraint_choice_free(&se->constraint);
    weft_model_free(se->draft_model);
    weft_model_free(se->model);
    free(se->defaults);
}

weft_status session_request(weft_request **out, const session *se, weft_request_options options,
                            weft_error *err) {
    weft_refusal refusal = {0};
    options.defaults = se->defaults;
    options.grammar = se->constraint.grammar;
    options.refusal = &refusal;
    const weft_status status = weft_request_new(out, se->engine, &options, err);
    if (status == WEFT_CONTEXT_FULL) {
        const weft_error cause = *err;
        const bool could_fit = refusal.n_prompt_tokens <= weft_model_context_size(se->model);
        return wf_fail(err, status, "%s%s", refusal_reason(&refusal, &cause),
                       could_fit ? ", or raise -c" : "");
    }
    return status == WEFT_BAD_ARGUMENT ? blame_flag(&refusal, err) : status;
}

weft_status next_event(weft_request *request, const weft_event **event, weft_error *err) {
    WF_TRY(flush_output(err));
    do {
        if (is_interrupted()) weft_request_cancel(request);
        WF_TRY(weft_request_next(request, POLL_MS, event, err));
        const weft_usage *usage = &weft_request_reply(request, 0)->usage;
        if ((*event)->kind == WEFT_EVENT_PROGRESS && usage->n_prefilled < usage->n_prompt)
            show_progress("reading the prompt", usage->n_prefilled - usage->n_cached,
                          usage->n_prompt - usage->n_cached);
    } while ((*event)->kind == WEFT_EVENT_NONE || (*event)->kind == WEFT_EVENT_PROGRESS);
    clear_progress();
    return WEFT_OK;
}

static double speed(size_t n_tokens, double seconds) { return seconds > 0 ? (double)n_tokens / seconds : 0; }

double prefill_speed(const weft_usage *usage) {
    return speed(usage->n_prefilled - usage->n_cached, usage->prefill_seconds);
}

double decode_speed(const weft_usage *usage) {
    return usage->n_generated ? speed(usage->n_generated - 1, usage->decode_seconds) : 0;
}

short_text describe_drafts(const weft_usage *usage) {
    short_text out = {""};
    if (usage->n_drafted)
        snprintf(out.text, sizeof out.text, " | drafts: %zu of %zu accepted (%.0f%%)", usage->n_accepted,
                 usage->n_drafted, 100.0 * (double)usage->n_accepted / (double)usage->n_drafted);
    return out;
}
