// The sampling that a model's publisher advises.
#include "base/size.h"
#include "format/entry.h"
#include "format/hf/folder.h"
#include "format/tokens.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define FILE_NAME "generation_config.json"
#define KEY "general.sampling."

typedef struct {
    const char *setting, *key;
    bool is_integer;
} option;

// Of two with one key, the later wins.
static const option options[] = {
    {"top_k", KEY "top_k", true},
    {"top_p", KEY "top_p", false},
    {"min_p", KEY "min_p", false},
    {"temperature", KEY "temp", false},
    {"repetition_penalty", KEY "penalty_repeat", false},
    {"penalty_repeat", KEY "penalty_repeat", false},
    {"penalty_last_n", KEY "penalty_last_n", true},
    {"xtc_probability", KEY "xtc_probability", false},
    {"xtc_threshold", KEY "xtc_threshold", false},
    {"mirostat", KEY "mirostat", true},
    {"mirostat_tau", KEY "mirostat_tau", false},
    {"mirostat_eta", KEY "mirostat_eta", false},
};

static weft_status copy_option(wf_metadata *m, const option *o, const json_t *found, weft_error *err) {
    const double value = json_number_value(found);
    if (!json_is_number(found) || fabs(value) > (o->is_integer ? INT32_MAX : (double)FLT_MAX) ||
        (o->is_integer && value != (int32_t)value))
        return wf_fail(err, WEFT_BAD_MODEL, FILE_NAME ": '%s' is not %s", o->setting,
                       o->is_integer ? "an int32" : "a float32");
    if (!o->is_integer) return wf_metadata_set_float(m, o->key, (float)value, err);
    return wf_metadata_set(m, &(wf_entry){o->key, WF_VALUE_I32, false, 1, &(int32_t){(int32_t)value}}, err);
}

static weft_status copy_suppressed(wf_metadata *m, const json_t *list, weft_error *err) {
    const size_t n = json_array_size(list);
    int32_t *ids = calloc(n + 1, sizeof *ids);
    if (!ids) return wf_fail_memory(err, "reading " FILE_NAME);
    bool is_sound = json_is_array(list);
    for (size_t i = 0; is_sound && i < n; i++) {
        const json_t *id = json_array_get(list, i);
        is_sound = json_is_integer(id) && (uint64_t)json_integer_value(id) <= INT32_MAX;
        if (is_sound) ids[i] = (int32_t)json_integer_value(id);
    }
    weft_status status = WEFT_OK;
    if (!is_sound)
        status = wf_fail(err, WEFT_BAD_MODEL, FILE_NAME ": 'suppress_tokens' is not a list of token ids");
    else if (n > 0)
        status = wf_metadata_set_ints(m, WF_TOKENIZER_KEY("suppress_tokens"), ids, n, err);
    free(ids);
    return status;
}

weft_status wf_hf_read_sampling(wf_metadata *m, const char *folder, weft_error *err) {
    if (wf_folder_lacks(folder, FILE_NAME)) return WEFT_OK;
    json_t *settings = NULL;
    weft_status status = wf_hf_load_object(&settings, folder, FILE_NAME, err);
    for (size_t i = 0; status == WEFT_OK && i < WF_COUNT(options); i++) {
        const json_t *found = wf_config_get(settings, options[i].setting);
        if (found) status = copy_option(m, &options[i], found, err);
    }
    const json_t *suppressed = wf_config_get(settings, "suppress_tokens");
    if (status == WEFT_OK && suppressed) status = copy_suppressed(m, suppressed, err);
    json_decref(settings);
    return status;
}
