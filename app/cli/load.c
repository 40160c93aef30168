#include "cli/load.h"

#include "base/clock.h"
#include "base/cpu.h"
#include "base/random.h"
#include "base/size.h"
#include "cli/drafts.h"
#include "cli/ranks/ranks.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"
#include "hub/hub.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

weft_status named_model(model_name *out, const settings *s, weft_error *err) {
    if (!s->n_operands && !s->models.n)
        return usage_error(err, "no model: name one with -m PATH or -hf OWNER/REPO[:QUANT]");
    *out = s->n_operands ? (model_name){.text = s->operands[0], .file = s->hub_file} : s->models.items[0];
    out->heads = default_heads(s);
    return WEFT_OK;
}

static bool show_hub_progress(void *user, const char *label, uint64_t done, uint64_t total) {
    (void)user;
    return show_progress(label, done, total);
}

weft_status fetch_model(char **path, model_name name, bool refresh, size_t n_threads, weft_error *err) {
    const hub_options options = {.file = name.file,
                                 .refresh = refresh,
                                 .heads = name.heads,
                                 .n_threads = n_threads,
                                 .progress = show_hub_progress,
                                 .notice = print_notice};
    defer_interrupts();
    const weft_status status = hub_resolve(path, name.text, &options, err);
    deliver_interrupts();
    return status;
}

weft_status locate_model(char **path, model_name name, size_t n_threads, weft_error *err) {
    if (name.from_hub) return fetch_model(path, name, false, n_threads, err);
    if (hub_is_spec(name.text)) {
        const weft_status status = fetch_model(path, name, false, n_threads, err);
        if (status != WEFT_OK)
            wf_error_prefix(err, "'%s' is not a file or folder here, and as a repository", name.text);
        return status;
    }
    if (name.file) note("-hff has no effect without -hf");
    *path = strdup(name.text);
    return *path ? WEFT_OK : wf_fail_memory(err, "naming the model");
}

// To llama.cpp a negative number is the model's own, and to the library 0 is.
static double unless_own(optional_number flag) { return flag.value < 0 ? 0 : flag.value; }

weft_model_options model_options(const settings *s) {
    return (weft_model_options){.size = sizeof(weft_model_options),
                                .isa = s->isa,
                                .n_threads = s->n_threads,
                                .progress = show_labelled_progress,
                                .progress_user = "loading",
                                .no_repack = s->no_repack,
                                .numa = s->numa >= NUMA_ISOLATE ? NUMA_MODES[s->numa] : NULL,
                                .rope_scaling =
                                    s->rope.scaling == ROPE_OWN ? NULL : ROPE_SCALINGS[s->rope.scaling],
                                .rope_base = s->rope.base.value,
                                .rope_factor = s->rope.factor.value,
                                .rope_magnitude = unless_own(s->rope.magnitude),
                                .yarn_original_context = s->rope.original_context,
                                .yarn_beta_fast = unless_own(s->rope.beta_fast),
                                .yarn_beta_slow = unless_own(s->rope.beta_slow),
                                .no_draft_head = !(default_heads(s) & HUB_MTP)};
}

static size_t prompt_cache_bytes(optional_number mib) {
    if (!mib.given) return 0;
    return mib.value < 0 ? SIZE_MAX : wf_max((size_t)mib.value << 20, WEFT_NO_PROMPT_CACHE);
}

weft_engine_options engine_options(const settings *s) {
    return (weft_engine_options){.size = sizeof(weft_engine_options),
                                 .n_threads = s->n_threads,
                                 .n_batch_threads = s->n_batch_threads,
                                 .n_context = s->n_context,
                                 .n_batch = s->n_batch,
                                 .key_type = CACHE_TYPES[s->key_type],
                                 .value_type = CACHE_TYPES[s->value_type],
                                 .n_parallel = s->serve.n_parallel,
                                 .prompt_cache_bytes = prompt_cache_bytes(s->serve.idle_mib),
                                 .disk_cache = s->serve.cache_folder,
                                 .disk_cache_bytes = (uint64_t)s->serve.cache_folder_mib << 20};
}

// The library's advice names no flag.
static weft_status name_flags(weft_status status, weft_error *err) {
    static const char *const FLAGS[][2] = {{"smaller context", "-c"},
                                           {"quantised cache", "-ctk q8_0 -ctv q8_0"},
                                           {"in the file", "--no-repack"},
                                           {"smaller batch", "-b"}};
    char flags[80] = "";
    for (size_t i = 0, n = 0; status == WEFT_NO_MEMORY && i < WF_COUNT(FLAGS); i++)
        if (strstr(err->message, FLAGS[i][0]))
            n += (size_t)snprintf(flags + n, sizeof flags - n, "%s%s", n ? ", " : "", FLAGS[i][1]);
    const size_t n = *flags ? strlen(err->message) : 0;
    if (n) snprintf(err->message + n, sizeof err->message - n, " (%s)", flags);
    return status;
}

weft_status open_share(weft_model **out, const char *path, const weft_model_options *options,
                       const weft_engine_options *planned, wf_team *team, weft_error *err) {
    const weft_status status = name_flags(wf_model_open_for(out, path, options, planned, team, err), err);
    clear_progress();
    if (status != WEFT_OK || options->tokenizer_only) return status;
    if (weft_model_note(*out) && wf_own_rank(team) == 0) note("%s", weft_model_note(*out));
    warn_without_fma();
    return WEFT_OK;
}

weft_status open_model(weft_model **out, model_name name, const weft_model_options *options,
                       weft_error *err) {
    return open_model_for(out, name, options, NULL, err);
}

weft_status open_model_for(weft_model **out, model_name name, const weft_model_options *options,
                           const weft_engine_options *planned, weft_error *err) {
    const char *isa;
    // A mistyped instruction set should not wait for a download.
    if (!options->tokenizer_only) WF_TRY(wf_isa_resolve(&isa, options->isa, err));
    char *path = NULL;
    WF_TRY(locate_model(&path, name, options->n_threads, err));
    const weft_status status = open_share(out, path, options, planned, NULL, err);
    free(path);
    return status;
}

void lock_weights(const weft_model *model, const settings *s) {
    if (s->lock_weights && !wf_model_lock(model))
        note("--mlock: cannot lock the weights in memory: %s; raise `ulimit -l`", strerror(errno));
}

weft_status check_generates(const weft_model *model, weft_error *err) {
    if (weft_model_pooling(model) == WEFT_POOL_DEFAULT && !weft_model_score_count(model)) return WEFT_OK;
    return wf_fail(err, WEFT_UNSUPPORTED,
                   "this model gives %s, and cannot predict text; run it with `weft embed`",
                   weft_model_score_count(model) ? "scores" : "embeddings");
}

weft_status open_named_model(weft_model **out, const settings *s, weft_error *err) {
    model_name name;
    WF_TRY(named_model(&name, s, err));
    const weft_model_options options = model_options(s);
    const weft_engine_options planned = engine_options(s);
    WF_TRY(open_shared_model(out, name, &options, &planned, err));
    lock_weights(*out, s);
    return WEFT_OK;
}

weft_status new_engine(weft_engine **out, const weft_model *model, const weft_engine_options *options,
                       weft_error *err) {
    WF_TRY(name_flags(weft_engine_new(out, model, options, err), err));
    const size_t n_tokens = wf_engine_cache_tokens(*out), n_own = weft_model_context_size(model);
    if (!options->n_context && n_tokens < n_own)
        note("the context is %zu tokens, since the model's %zu would not fit in memory; -c sets it", n_tokens,
             n_own);
    return WEFT_OK;
}

static weft_status open_draft(void *options, weft_model **out, model_name name, weft_error *err) {
    return open_model(out, name, options, err);
}

weft_status open_engine(weft_engine **out, weft_model **draft_model, const weft_model *model,
                        weft_engine_options options, const settings *s, weft_error *err) {
    *out = NULL;
    weft_model_options loading = model_options(s);
    loading.draft_for = model;
    const draft_opener opener = {.fetching = {.progress = show_hub_progress, .notice = print_notice},
                                 .open = open_draft,
                                 .user = &loading};
    defer_interrupts();
    weft_status status = open_drafts(draft_model, &options, model, s, &opener, err);
    deliver_interrupts();
    WF_TRY(status);
    status = new_engine(out, model, &options, err);
    return drop_side_file(draft_model, &options, s, status, err) ? new_engine(out, model, &options, err)
                                                                 : status;
}

static weft_status open_inline_template(weft_template **out, const weft_model *model, const char *source,
                                        weft_error *err) {
    static const char CHATML[] = "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + m.content + "
                                 "'<|im_end|>\\n' }}{% endfor %}"
                                 "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";
    if (strcmp(source, "chatml") == 0) source = CHATML;
    // A name from llama.cpp's list would be a valid template, which ignores the messages.
    if (!strstr(source, "{{") && !strstr(source, "{%"))
        return usage_error(err,
                           "--chat-template: '%.60s' is neither Jinja nor chatml; leave it out to use the "
                           "model's own template, or give --chat-template-file",
                           source);
    const weft_status status = weft_template_new(out, model, source, err);
    if (status != WEFT_OK) wf_error_prefix(err, "--chat-template");
    return status;
}

static weft_status open_template_file(weft_template **out, const weft_model *model, const char *path,
                                      weft_error *err) {
    input_text source;
    weft_status status = read_text_file(&source, path, err);
    if (status == WEFT_OK && source.n_bytes == 0) status = wf_fail(err, WEFT_IO, "'%s' is empty", path);
    if (status == WEFT_OK && (status = weft_template_new(out, model, source.bytes, err)) != WEFT_OK)
        wf_error_prefix(err, "%s", path);
    free(source.bytes);
    return status == WEFT_BAD_ARGUMENT ? WEFT_UNSUPPORTED : status; // the command line is not at fault
}

weft_status open_template(weft_template **out, const weft_model *model, const settings *s, weft_error *err) {
    const text_or_file given = s->chat_template;
    if (given.is_path) return open_template_file(out, model, given.value, err);
    if (given.value) return open_inline_template(out, model, given.value, err);
    weft_error own;
    const weft_status status = weft_template_new(out, model, NULL, &own);
    if (status == WEFT_OK) return WEFT_OK;
    return wf_fail(err, status, "%s; give one with --chat-template-file", own.message);
}

// NULL if it fails, which the first real turn will explain.
static char *trial_prompt(const weft_template *t, const char *switch_value) {
    char json[128], *text = NULL;
    snprintf(json, sizeof json, "{\"chat_template_kwargs\": {\"enable_thinking\": %s, \"thinking\": %s}}",
             switch_value, switch_value);
    const weft_conversation trial = {sizeof trial, json, &(weft_message){"user", "?"}, 1, .time = 1};
    weft_template_render(t, &trial, &text, NULL, NULL, NULL, NULL);
    return text;
}

void note_missing_reasoning_switch(const weft_template *t, const settings *s) {
    if (s->reasoning == REASONING_AUTO) return;
    char *on = trial_prompt(t, "true"), *off = trial_prompt(t, "false");
    if (on && off && strcmp(on, off) == 0)
        note("the chat template has no switch to turn reasoning %s",
             s->reasoning == REASONING_ON ? "on" : "off");
    weft_free(on);
    weft_free(off);
}

short_text describe_engine(const weft_model *model, const weft_engine *engine) {
    short_text out;
    const size_t n = wf_engine_threads(engine);
    snprintf(out.text, sizeof out.text, "%s, %zu thread%s", wf_model_isa(model), n, n == 1 ? "" : "s");
    return out;
}

uint64_t choose_seed(const settings *s) {
    if (s->seed.given) return s->seed.value;
    uint64_t state = (uint64_t)(wf_seconds() * 1e9) ^ (uint64_t)getpid() << 40;
    return wf_random_next(&state) >> 32; // short enough to retype
}

void warn_without_fma(void) {
    static bool checked;
    if (checked) return;
    checked = true;
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
    if (!(cpu.features & WF_CPU_FMA))
        note("this CPU has no FMA instruction: the results are right, but slow");
}
