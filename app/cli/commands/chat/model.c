// The chat's model, and the switch to another.
#include "cli/commands/chat/chat.h"
#include "cli/drafts.h"
#include "cli/options/request.h"
#include "cli/ranks/ranks.h"
#include "cli/terminal/terminal.h"

#include <stdlib.h>

// The chat's flags, for the model at `path`, or if that is NULL, for the command line's.
static settings settings_for(const chat *c, const char *path) {
    settings s = *c->settings;
    if (!path) return s;
    s.models = (model_list){1, {{.text = path}}};
    if (s.draft.models.n) { // a draft model suits only the first one's vocabulary
        s.draft.models.n = 0;
        s.draft.types.n = 0;
    }
    return s;
}

void chat_close_model(chat *c) {
    weft_template_free(c->template);
    session_close(&c->session);
    c->template = NULL;
    c->session = (session){0};
}

weft_status chat_open_model(chat *c, const char *path, weft_error *err) {
    const settings s = settings_for(c, path);
    weft_engine_options options = engine_options(&s);
    options.prompt_cache_bytes = SIZE_MAX; // the next turn needs this one, however long it is
    weft_status status = session_open(&c->session, &s, options, err);
    if (status == WEFT_OK) status = open_template(&c->template, c->session.model, &s, err);
    if (status == WEFT_OK)
        note_missing_reasoning_switch(c->template, &s);
    else
        chat_close_model(c);
    return status;
}

weft_status chat_require_model(const chat *c, weft_error *err) {
    return c->session.engine ? WEFT_OK : refuse(err, "no model is loaded; choose one with /model");
}

weft_status chat_check_history(const chat *c, const chat_history *h, const weft_model *model,
                               const weft_template *template, weft_error *err) {
    chat_history next;
    char *json = NULL;
    weft_status status = history_copy(&next, h, err);
    if (status == WEFT_OK && !history_ends_with(&next, "user") && !history_ends_with(&next, "tool"))
        status = history_add(&next, "user", "?", 1, err);
    if (status == WEFT_OK) status = history_request(&json, &next, c->seed, err);
    weft_refusal refusal = {0};
    const weft_request_options options = {.size = sizeof options,
                                          .json = json,
                                          .defaults = c->session.defaults,
                                          .chat_template = template,
                                          .refusal = &refusal};
    if (status == WEFT_OK) status = weft_request_prompt(model, &options, NULL, NULL, NULL, NULL, err);
    free(json);
    json_decref(next.messages);
    return status == WEFT_BAD_ARGUMENT ? blame_flag(&refusal, err) : status;
}

// Finds nearly all that could fail while the old model is still there. Unpacked weights take no memory.
static weft_status check_model(const chat *c, const char *path, weft_error *err) {
    weft_model_options options = model_options(c->settings);
    options.no_repack = true;
    weft_model *model;
    weft_template *template = NULL;
    WF_TRY(weft_model_open(&model, path, &options, err));
    weft_status status = check_generates(model, err);
    if (status == WEFT_OK) status = open_template(&template, model, c->settings, err);
    if (status == WEFT_OK) status = chat_check_history(c, &c->history, model, template, err);
    weft_template_free(template);
    weft_model_free(model);
    return status;
}

// The old model goes first, since memory may not hold both.
static weft_status replace_model(chat *c, const char *path, weft_error *err) {
    chat_close_model(c);
    const weft_status status = chat_open_model(c, path, err);
    if (status == WEFT_OK) return WEFT_OK;
    if (c->is_interactive) forget_ctrl_c();
    weft_error again;
    if (c->is_interactive && chat_open_model(c, c->model_path, &again) != WEFT_OK)
        note("the earlier model could not be loaded again: %s", again.message);
    return status;
}

weft_status chat_switch_model(chat *c, const char *name, weft_error *err) {
    if (rank_count() > 1) return refuse(err, "a model that is split over ranks cannot be switched");
    char *path = NULL;
    defer_interrupts();
    const settings s = settings_for(c, name);
    weft_status status = locate_model(&path, (model_name){.text = name, .heads = default_heads(&s)},
                                      c->settings->n_threads, err);
    if (status == WEFT_OK) status = check_model(c, path, err);
    if (status == WEFT_OK) status = replace_model(c, path, err);
    if (c->is_interactive) forget_ctrl_c();
    deliver_interrupts();
    if (status != WEFT_OK) {
        free(path);
        return status == WEFT_BAD_ARGUMENT ? WEFT_UNSUPPORTED : status; // the command line is not the cause
    }
    free(c->model_path);
    c->model_path = path;
    c->history.n_dropped = 0; // this context may be longer
    return WEFT_OK;
}
