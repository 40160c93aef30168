// Files and settings that change the output of any architecture, in transformers or through llama.cpp's
// converter, and that weft does not apply. The weights would load without them, and be wrong.
#include "base/size.h"
#include "format/hf/folder.h"

#include <string.h>
#include <sys/stat.h>

#define DECISION_HEAD "describes a decision head, which is not supported"

static const struct {
    const char *name, *why;
} FILES[] = {
    {"hadamard_packing.json", "says that the weights are rotated, which is not supported"},
    {"adapter_config.json",
     "describes an adapter, which weft does not apply; use a folder that has it merged "
     "into the weights, as by PEFT's merge_and_unload"},
    {"hf_quant_config.json", "says that the weights are quantised in a way that is not supported; use the "
                             "unquantised model or a GGUF file"},
    {"decision_config.json", DECISION_HEAD},
    {"joint_head_config.json", DECISION_HEAD},
    {"lev_release.json", DECISION_HEAD},
};

weft_status wf_folder_check_name(const char *name, weft_error *err) {
    for (size_t i = 0; i < WF_COUNT(FILES); i++)
        if (strcmp(name, FILES[i].name) == 0)
            return wf_fail(err, WEFT_UNSUPPORTED, "%s %s", name, FILES[i].why);
    return WEFT_OK;
}

weft_status wf_hf_refuse_files(const char *folder, weft_error *err) {
    for (size_t i = 0; i < WF_COUNT(FILES); i++) {
        char path[WF_PATH_BYTES];
        struct stat info;
        WF_TRY(wf_path_join(path, folder, FILES[i].name, err));
        if (lstat(path, &info) == 0) return wf_folder_check_name(FILES[i].name, err);
    }
    return WEFT_OK;
}

// Such a class shares its `model_type` with a decoder.
static weft_status refuse_bidirectional_class(const wf_hf_reader *r) {
    const char *name = json_string_value(json_array_get(json_object_get(r->root, "architectures"), 0));
    if (!name || !(strstr(name, "Bidirectional") || strstr(name, "ForMaskedLM"))) return WEFT_OK;
    return wf_fail(
        r->err, WEFT_UNSUPPORTED,
        "config.json: 'architectures' names %s, which attends in both directions; weft runs %s only "
        "as a decoder",
        name, r->architecture->name);
}

weft_status wf_hf_refuse_settings(const wf_hf_reader *r) {
    static const wf_config_limit OUTER[] = {
        {"transformers_weights", {"\"model.safetensors\"", "\"model.safetensors.index.json\""}},
        {"decision_format", {NULL}},
        {0}};
    static const wf_config_limit ALL[] = {
        {"add_cross_attention", {"false"}}, {"pruned_heads", {"{}"}}, {"attention_chunk_size", {NULL}}, {0}};
    static const wf_config_limit DECODERS[] = {
        {"is_causal", {"true"}}, {"use_bidirectional_attention", {"false", "\"vision\""}}, {0}};
    static const wf_config_limit ALIKE_LAYERS[] = {{"per_layer_config", {"{}"}}, {0}};
    static const wf_config_limit EXPERTS[] = {{"n_group", {"1"}}, {0}};
    WF_TRY(wf_config_check(r->root, OUTER, r->err));
    WF_TRY(wf_config_check(r->config, ALL, r->err));
    if (!r->reads_per_layer_config) WF_TRY(wf_config_check(r->config, ALIKE_LAYERS, r->err));
    if (r->n_experts) WF_TRY(wf_config_check(r->config, EXPERTS, r->err));
    if (r->is_encoder) return WEFT_OK;
    WF_TRY(wf_config_check(r->config, DECODERS, r->err));
    return refuse_bidirectional_class(r);
}
