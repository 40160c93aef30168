// The prompt of /infill, in llama-server's layout:
//
//     REPOSITORY myproject  FILE name text ...  FILE filename  PREFIX prefix prompt  SUFFIX suffix  MIDDLE
#include "text/tokenizer/infill.h"
#include "engine/inspect.h"
#include "server/api/llama/llama.h"

#include <string.h>

typedef struct {
    call *call;
    const wf_tokenizer *tokenizer;
    wf_prompts all; // the other files, and then the one that is being edited, as two prompts
} layout;

static bool has_role(const layout *l, wf_infill_role role) {
    return wf_token_infill(l->tokenizer, role) >= 0;
}

static bool add_role(layout *l, wf_infill_role role) {
    return wf_add_tokens(&l->all, &(weft_token){wf_token_infill(l->tokenizer, role)}, 1, body_of(l->call));
}

static bool add_word(layout *l, const char *word) {
    return wf_add_text(&l->all, (weft_input){.bytes = word, .n_bytes = strlen(word)}, 0, body_of(l->call));
}

static bool add_field(layout *l, wf_field text, unsigned flags) {
    weft_input input = {.bytes = ""};
    return wf_read_bytes(text, &input.bytes, &input.n_bytes) && wf_add_text(&l->all, input, flags, text);
}

static bool add_heading(layout *l, wf_infill_role role, const char *name) {
    json_t *line = json_sprintf("%s\n", name);
    if (!line) return fail_memory(&l->call->error.cause);
    const bool is_added = add_role(l, role) && add_word(l, json_string_value(line));
    json_decref(line);
    return is_added;
}

static bool add_other_files(layout *l, wf_field files) {
    static const char DIVIDER[] = "\n\n--- snippet ---\n\n";
    TRY(wf_expect_array(files));
    for (size_t i = 0; i < json_array_size(files.json); i++) {
        const wf_field file = wf_field_item(files, i), text = wf_field_member(file, "text");
        const char *name = "tmp";
        TRY(wf_expect_object(file) && wf_require_field(text) &&
            wf_read_string(wf_field_member(file, "filename"), &name));
        TRY(has_role(l, WF_INFILL_FILE) ? add_heading(l, WF_INFILL_FILE, name) : add_word(l, DIVIDER));
        TRY(add_field(l, text, 0));
    }
    return true;
}

static bool add_own_file(layout *l, wf_field body) {
    const wf_field prefix = wf_field_member(body, "input_prefix"),
                   suffix = wf_field_member(body, "input_suffix");
    TRY(wf_require_field(prefix) && wf_require_field(suffix));
    if (has_role(l, WF_INFILL_FILE)) TRY(add_heading(l, WF_INFILL_FILE, "filename"));
    TRY(add_role(l, WF_INFILL_PREFIX) && add_field(l, prefix, 0));
    TRY(add_field(l, wf_field_member(body, "prompt"), WEFT_PARSE_SPECIAL));
    return add_role(l, WF_INFILL_SUFFIX) && add_field(l, suffix, 0) && add_role(l, WF_INFILL_MIDDLE);
}

bool llama_can_infill(const weft_model *model) {
    const layout l = {.tokenizer = wf_model_tokenizer(model)};
    return has_role(&l, WF_INFILL_PREFIX) && has_role(&l, WF_INFILL_SUFFIX) && has_role(&l, WF_INFILL_MIDDLE);
}

// Editors send all the other files that they have, oldest first, and count on the server to drop some.
static bool lay_out(layout *l, wf_field body, size_t max_tokens, bool *is_trimmed) {
    const service *s = l->call->service;
    if (!llama_can_infill(s->model))
        return refuse(body.error, NULL,
                      "this model cannot infill: it lacks a prefix, suffix or middle token");
    if (wf_tokenizer_adds_bos(l->tokenizer))
        TRY(wf_add_tokens(&l->all, &(weft_token){weft_token_bos(s->model)}, 1, body_of(l->call)));
    if (has_role(l, WF_INFILL_REPOSITORY)) TRY(add_heading(l, WF_INFILL_REPOSITORY, "myproject"));
    const size_t start = l->all.n_tokens;
    TRY(add_other_files(l, wf_field_member(body, "input_extra")));
    const size_t n_other = l->all.n_tokens - start;
    l->all.kept = WF_KEEP_ALL;
    TRY(wf_end_prompt(&l->all, body) && add_own_file(l, body));
    const size_t most = s->n_context - wf_min(max_tokens, s->n_context / 4);
    const size_t n_dropped = wf_min(n_other, l->all.n_tokens - wf_min(l->all.n_tokens, most));
    l->all.n_tokens -= n_dropped;
    weft_token *others = (weft_token *)l->all.tokens.data + start;
    memmove(others, others + n_dropped, (l->all.n_tokens - start) * sizeof *others);
    *is_trimmed = n_dropped > 0;
    return true;
}

bool llama_lay_out_infill(wf_prompts *out, call *c, wf_field body, size_t max_tokens, bool *is_trimmed) {
    const service *s = c->service;
    layout l = {
        c, wf_model_tokenizer(s->model), {.model = s->model, .n_context = s->n_context, .kept = WF_KEEP_END}};
    const bool is_laid_out = lay_out(&l, body, max_tokens, is_trimmed);
    *out = l.all;
    return is_laid_out;
}

bool llama_infill(call *c) {
    const service *s = c->service;
    const wf_field body = body_of(c);
    size_t max_tokens = SIZE_MAX;
    TRY(wf_read_limit(wf_field_any(body, WF_MAX_TOKENS_NAMES), &max_tokens));
    wf_prompts all;
    bool is_trimmed = false;
    const bool is_answered =
        llama_lay_out_infill(&all, c, body, max_tokens == SIZE_MAX ? s->max_tokens : max_tokens,
                             &is_trimmed) &&
        (all.n_tokens <= s->n_context ||
         fail_context(body.error, "input_prefix", all.n_tokens, s->n_context)) &&
        llama_answer(c, &(weft_input){.tokens = all.tokens.data, .n_tokens = all.n_tokens}, is_trimmed);
    wf_prompts_free(&all);
    return is_answered;
}
