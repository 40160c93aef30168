#include "chat/template/template.h"

#include "base/size.h"
#include "chat/calls/syntax.h"
#include "chat/template/steps.h"
#include "format/tokens.h"
#include "text/utf8.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define TEMPLATE_KEY "tokenizer.chat_template"

struct weft_template {
    wj_run memory;
    const wf_tokenizer *tokenizer;
    wf_dialect usual, tool_use; // either may have no template
};

typedef struct {
    weft_template *t;
    const wf_metadata *metadata;
    const char *source;
    wf_dialect *dialect; // NULL unless the source is the model's
} compilation;

static wj_value spelling_of(wj_run *r, const wf_tokenizer *tokenizer, weft_token token) {
    size_t n_bytes;
    const char *bytes = wf_token_text(tokenizer, token, &n_bytes);
    wj_string *spelling =
        bytes ? wj_string_new(r, bytes, wf_utf8_valid_prefix(bytes, n_bytes)) : wj_literal(r, "");
    wj_count_chars(r, spelling);
    return wj_of_string(spelling);
}

// As transformers names them. Templates add BOS and EOS to strings, so those are empty if the model has none.
static wj_dict *special_tokens(wj_run *r, const wf_metadata *m, const wf_tokenizer *tokenizer) {
    static const char *const NAMES[][2] = {{"unk_token", WF_TOKENIZER_KEY("unknown_token_id")},
                                           {"pad_token", WF_TOKENIZER_KEY("padding_token_id")},
                                           {"sep_token", WF_TOKENIZER_KEY("seperator_token_id")}};
    wj_dict *tokens = wj_dict_new(r);
    wj_set_field(r, tokens, "bos_token", spelling_of(r, tokenizer, wf_token_bos(tokenizer)));
    wj_set_field(r, tokens, "eos_token", spelling_of(r, tokenizer, wf_token_eos(tokenizer)));
    for (size_t i = 0; i < WF_COUNT(NAMES); i++) {
        int64_t id;
        if (wf_metadata_int(m, NAMES[i][1], &id, NULL) == WEFT_OK && id == (weft_token)id)
            wj_set_field(r, tokens, NAMES[i][0], spelling_of(r, tokenizer, (weft_token)id));
    }
    return tokens;
}

static void compile_text(wj_run *r, const compilation *c, wf_dialect *d, wj_value text) {
    if (text.type != WJ_STRING) return;
    d->special_tokens = special_tokens(r, c->metadata, c->t->tokenizer);
    d->source = wj_literal(r, wj_terminated(r, text.string));
    d->template = wj_parse(r, d->source);
    wf_dialect_probe(r, d);
}

// As in chat_template.json and tokenizer_config.json: one template, or a list of named ones.
static void compile_json(wj_run *r, const compilation *c, const wj_dict *file) {
    const wj_value held = wj_field(r, file, "chat_template");
    compile_text(r, c, &c->t->usual, held);
    for (size_t i = 0; held.type == WJ_LIST && i < held.list->n; i++) {
        const wj_dict *named = wj_at(held.list, i).type == WJ_DICT ? wj_at(held.list, i).dict : NULL;
        const wj_value name = wj_field(r, named, "name"), text = wj_field(r, named, "template");
        if (wj_is_word(name, "default")) compile_text(r, c, &c->t->usual, text);
        if (wj_is_word(name, "tool_use")) compile_text(r, c, &c->t->tool_use, text);
    }
    if (!c->t->usual.template && !c->t->tool_use.template)
        wj_fail(r, "it is JSON that has no 'chat_template'; the model may keep that in chat_template.jinja");
}

static void run_compilation(wj_run *r, void *context) {
    const compilation *c = context;
    wj_string *source = wj_literal(r, c->source);
    if (wf_utf8_valid_prefix(source->bytes, source->n_bytes) < source->n_bytes) wj_fail(r, "it is not UTF-8");
    if (c->dialect) {
        compile_text(r, c, c->dialect, wj_of_string(source));
        return;
    }
    const wj_value file = wj_from_json(r, source, strstr(c->source, "\"chat_template\"") ? "it" : NULL);
    if (file.type == WJ_DICT)
        compile_json(r, c, file.dict);
    else
        compile_text(r, c, &c->t->usual, wj_of_string(source));
}

static weft_status compile(compilation c, weft_error *err) {
    const weft_status status = wj_try(&c.t->memory, run_compilation, &c);
    return status == WEFT_OK ? WEFT_OK : wf_fail(err, status, "%s", c.t->memory.error.message);
}

static weft_status compile_key(weft_template *t, wf_dialect *d, const wf_metadata *m, const char *key,
                               weft_error *err) {
    if (!wf_metadata_has(m, key)) return WEFT_OK;
    const char *source;
    WF_TRY(wf_metadata_text(m, key, &source, err));
    if (!*source) return WEFT_OK;
    const weft_status status = compile((compilation){t, m, source, d}, err);
    if (status != WEFT_BAD_ARGUMENT) return status;
    return wf_fail(err, WEFT_BAD_MODEL, "the model's template '%s': %s", key, t->memory.error.message);
}

static weft_status load(weft_template *t, const wf_metadata *m, const char *source, weft_error *err) {
    if (source) return compile((compilation){t, m, source, NULL}, err);
    WF_TRY(compile_key(t, &t->usual, m, TEMPLATE_KEY, err));
    WF_TRY(compile_key(t, &t->tool_use, m, TEMPLATE_KEY ".tool_use", err));
    if (t->usual.template || t->tool_use.template) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED, "the model has no chat template");
}

weft_status wf_template_new(weft_template **out, const wf_metadata *metadata, const wf_tokenizer *tokenizer,
                            const char *source, weft_error *err) {
    weft_template *t = *out = calloc(1, sizeof *t);
    if (!t) return wf_fail_memory(err, "compiling a template");
    t->memory.max_steps = WJ_MAX_STEPS;
    t->tokenizer = tokenizer;
    const weft_status status = load(t, metadata, source, err);
    if (status != WEFT_OK) {
        weft_template_free(t);
        *out = NULL;
    }
    return wf_mend_message(status, err);
}

void weft_template_free(weft_template *t) {
    if (!t) return;
    wj_run_clear(&t->memory);
    free(t);
}

bool wf_template_is_mute(const weft_template *t) { return t->usual.is_mute || t->tool_use.is_mute; }

const char *wf_template_source(const weft_template *t) {
    return (t->usual.template ? &t->usual : &t->tool_use)->source->bytes;
}

static const wf_dialect *dialect_for(const weft_template *t, bool has_tools, bool has_calls_read) {
    if (!t->usual.template) return &t->tool_use;
    const bool is_passed_over = has_calls_read && t->tool_use.call_syntax == &WF_PLAIN_CALLS;
    return has_tools && t->tool_use.template && !is_passed_over ? &t->tool_use : &t->usual;
}

const wf_call_syntax *wf_template_call_syntax(const weft_template *t) {
    return dialect_for(t, true, true)->call_syntax;
}

// A pinned time is in UTC, so that it gives one prompt everywhere.
static void set_clock(wj_run *r, int64_t given) {
    const char *pinned = given ? NULL : getenv("SOURCE_DATE_EPOCH");
    if (!pinned || !*pinned) {
        const time_t now = given ? (time_t)given : time(NULL);
        if (!localtime_r(&now, &r->now)) wj_fail(r, "the conversation's time is out of range");
        return;
    }
    char *end;
    errno = 0;
    const time_t now = (time_t)strtoll(pinned, &end, 10);
    if (*end || errno || !gmtime_r(&now, &r->now))
        wj_fail(r, "SOURCE_DATE_EPOCH is '%s', and must be a number of seconds", pinned);
}

typedef struct {
    const weft_template *t;
    const weft_conversation *given;
    bool has_calls_read, is_request_sound;
    const wj_string *prompt;
} rendering;

static void run_rendering(wj_run *r, void *context) {
    rendering *job = context;
    set_clock(r, job->given->time);
    wf_conversation c = wf_conversation_read(r, job->given);
    c.has_calls_read = job->has_calls_read;
    job->is_request_sound = true;
    job->prompt = wf_fit_and_render(r, dialect_for(job->t, c.has_tools, c.has_calls_read), &c, job->given);
}

// Without WEFT_ADD_SPECIAL, which may also end the text.
static weft_status tokenize(const wf_tokenizer *tokenizer, const wj_string *text, size_t max_tokens,
                            wf_prompt *p, weft_error *err) {
    WF_TRY(wf_tokenize_within(tokenizer, text->bytes, text->marks, text->n_bytes, WEFT_PARSE_SPECIAL,
                              max_tokens, &p->tokens, &p->n_tokens, err));
    const weft_token bos = wf_token_bos(tokenizer);
    if (!wf_tokenizer_adds_bos(tokenizer) || (p->n_tokens && p->tokens[0] == bos)) return WEFT_OK;
    weft_token *longer = realloc(p->tokens, (p->n_tokens + 1) * sizeof *longer);
    if (!longer) return wf_fail_memory(err, "tokenizing");
    memmove(longer + 1, longer, p->n_tokens++ * sizeof *longer);
    longer[0] = bos;
    p->tokens = longer;
    return WEFT_OK;
}

static weft_status render(wj_run *r, rendering *job, size_t max_tokens, wf_prompt *out, weft_error *err) {
    const weft_status status = wj_try(r, run_rendering, job);
    if (status != WEFT_OK)
        return wf_fail(err, status, "%s%s", job->is_request_sound ? "chat template: " : "", r->error.message);
    out->n_bytes = job->prompt->n_bytes;
    out->text = calloc(out->n_bytes + 1, 1);
    if (!out->text) return wf_fail_memory(err, "rendering a template");
    memcpy(out->text, job->prompt->bytes, out->n_bytes);
    return max_tokens ? tokenize(job->t->tokenizer, job->prompt, max_tokens, out, err) : WEFT_OK;
}

weft_status wf_template_render(const weft_template *t, const weft_conversation *conversation,
                               bool has_calls_read, size_t max_tokens, wf_prompt *out, weft_error *err) {
    *out = (wf_prompt){0};
    wj_run r = {.max_steps = WJ_MAX_STEPS};
    const weft_status status =
        render(&r, &(rendering){.t = t, .given = conversation, .has_calls_read = has_calls_read}, max_tokens,
               out, err);
    wj_run_clear(&r);
    if (status == WEFT_OK) return WEFT_OK;
    free(out->text);
    free(out->tokens);
    *out = (wf_prompt){0};
    return wf_mend_message(status, err);
}
