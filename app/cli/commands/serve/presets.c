#include "cli/commands/serve/presets.h"

#include "cli/options/constraint.h"
#include "cli/options/ini.h"
#include "cli/options/llama/options.h"
#include "cli/options/parse.h"
#include "cli/options/request.h"
#include "tools/text_file.h"

#include <stdlib.h>

// Takes a key that is no flag out of the section.
static weft_status take_switch(bool *out, json_t *section, const char *key, weft_error *err) {
    const char *value = json_string_value(json_object_get(section, key));
    const weft_status status = value ? llama_truth(out, value, err) : WEFT_OK;
    if (status != WEFT_OK) wf_error_prefix(err, "%s", key);
    json_object_del(section, key);
    return status;
}

// A slip shows when the server starts, and not with the first request.
static weft_status check_generation(const settings *s, weft_error *err) {
    char *defaults = NULL;
    constraint_choice constraint = {0};
    weft_status status = read_constraint(&constraint, s, err);
    if (status == WEFT_OK) status = request_defaults(&defaults, s, err);
    constraint_choice_free(&constraint);
    free(defaults);
    return status;
}

static weft_status apply_section(preset *p, json_t *section, bool is_common, weft_error *err) {
    WF_TRY(take_switch(&p->starts_loaded, section, "load-on-startup", err));
    WF_TRY(take_switch(&p->hides_download, section, "dedup-cache-models", err));
    json_object_del(section, "stop-timeout"); // there is no process to stop
    WF_TRY(parse_preset(&p->settings, section, err));
    if (is_common && (p->settings.models.n || p->settings.serve.alias))
        return usage_error(err, "a model and its alias belong in a section of their own");
    if (p->settings.models.n > 1) return usage_error(err, "give `model` or `hf-repo`, not both");
    return check_generation(&p->settings, err);
}

static weft_status read_section(preset *p, json_t *file, const char *name, weft_error *err) {
    p->name = name;
    const weft_status status = apply_section(p, json_object_get(file, name), strcmp(name, "*") == 0, err);
    if (status != WEFT_OK) wf_error_prefix(err, "[%.200s]", name);
    return status;
}

static weft_status read_sections(presets *p, char *text, weft_error *err) {
    WF_TRY(read_ini(&p->file, text, err));
    WF_TRY(read_section(&p->common, p->file, "*", err));
    p->sections = calloc(json_object_size(p->file) + 1, sizeof *p->sections);
    if (!p->sections) return wf_fail_memory(err, "reading presets");
    for (void *at = json_object_iter(p->file); at; at = json_object_iter_next(p->file, at)) {
        if (strcmp(json_object_iter_key(at), "*") == 0) continue;
        preset *section = &p->sections[p->n_sections++];
        *section = p->common;
        WF_TRY(read_section(section, p->file, json_object_iter_key(at), err));
    }
    return WEFT_OK;
}

weft_status presets_read(presets *p, const settings *given, weft_error *err) {
    p->common.settings = *given;
    p->common.settings.models.n = 0;
    p->common.settings.hub_file = NULL;
    WF_TRY(check_generation(given, err));
    const char *path = given->serve.preset_file;
    if (!path) return WEFT_OK;
    wf_file_text text;
    weft_status status = wf_read_file(&text, path, true, err);
    if (status == WEFT_OK && (status = read_sections(p, text.bytes, err)) != WEFT_OK) {
        wf_error_prefix(err, "%s", path);
        if (status == WEFT_BAD_ARGUMENT) status = WEFT_UNSUPPORTED; // the command line is not at fault
    }
    free(text.bytes);
    return status;
}

const preset *preset_of(const presets *p, const char *name) {
    for (size_t i = 0; name && i < p->n_sections; i++)
        if (strcmp(p->sections[i].name, name) == 0) return &p->sections[i];
    return &p->common;
}

void presets_free(presets *p) {
    json_decref(p->file);
    free(p->sections);
}
