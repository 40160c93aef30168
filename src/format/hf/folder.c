// Finds a folder's architecture and its text model's settings, and reads the folder.
#include "format/hf/folder.h"

#include "base/size.h"
#include "format/hf/arch/encoder.h"
#include "format/hf/tokenizer/tokenizer.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *model_type;
    const wf_hf_architecture *architecture;
    const char *text_type; // for a multimodal model: the `model_type` of its `text_config`
} known[] = {
    {"bert", &wf_hf_bert, NULL},
    {"camembert", &wf_hf_roberta, NULL},
    {"gemma3", &wf_hf_gemma3, "gemma3_text"},
    {"gemma3_text", &wf_hf_gemma3, NULL},
    {"gemma4", &wf_hf_gemma4, "gemma4_text"},
    {"gemma4_text", &wf_hf_gemma4, NULL},
    {"gemma4_unified", &wf_hf_gemma4_unified, "gemma4_unified_text"},
    {"gemma4_unified_text", &wf_hf_gemma4_unified, NULL},
    {"gpt2", &wf_hf_gpt2, NULL},
    {"gpt_oss", &wf_hf_gpt_oss, NULL},
    {"lfm2", &wf_hf_lfm2, NULL},
    {"lfm2_moe", &wf_hf_lfm2_moe, NULL},
    {"lfm2_vl", &wf_hf_lfm2, "lfm2"},
    {"lfm2_vl", &wf_hf_lfm2_moe, "lfm2_moe"},
    {"llama", &wf_hf_llama, NULL},
    {"ministral", &wf_hf_mistral, NULL},
    {"ministral3", &wf_hf_ministral3, NULL},
    {"mistral", &wf_hf_mistral, NULL},
    {"mistral3", &wf_hf_mistral3, "mistral"},
    {"mistral3", &wf_hf_ministral3, "ministral3"},
    {"mixtral", &wf_hf_mixtral, NULL},
    {"nomic_bert", &wf_hf_nomic_bert, NULL},
    {"phi3", &wf_hf_phi3, NULL},
    {"qwen2", &wf_hf_qwen2, NULL},
    {"qwen3", &wf_hf_qwen3, NULL},
    {"qwen3_5", &wf_hf_qwen35, "qwen3_5_text"},
    {"qwen3_5_moe", &wf_hf_qwen35_moe, "qwen3_5_moe_text"},
    {"qwen3_5_moe_text", &wf_hf_qwen35_moe, NULL},
    {"qwen3_5_text", &wf_hf_qwen35, NULL},
    {"qwen3_moe", &wf_hf_qwen3_moe, NULL},
    {"roberta", &wf_hf_roberta, NULL},
    {"smollm3", &wf_hf_smollm3, NULL},
    {"xlm-roberta", &wf_hf_roberta, NULL},
};

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

// A multimodal model keeps a few of its text model's settings outside `text_config`.
static weft_status enter_text_config(wf_hf_reader *r) {
    static const char *const OUTER[] = {"bos_token_id", "eos_token_id", "pad_token_id",
                                        "quantization_config"};
    json_t *outer = r->config, *text = json_object_get(outer, "text_config");
    if (!json_is_object(text)) return wf_config_bad("text_config", text, "an object", r->err);
    int failed = 0;
    for (size_t i = 0; i < WF_COUNT(OUTER); i++)
        if (wf_config_get(outer, OUTER[i]))
            failed |= json_object_set(text, OUTER[i], json_object_get(outer, OUTER[i]));
    if (json_is_true(json_object_get(outer, "tie_word_embeddings")))
        failed |= json_object_set(text, "tie_word_embeddings", json_true());
    r->config = text;
    return failed ? wf_fail_memory(r->err, "reading config.json") : WEFT_OK;
}

static weft_status choose_architecture(wf_hf_reader *r) {
    const char *type = text_at(r->config, "model_type");
    const char *text_type = text_at(json_object_get(r->config, "text_config"), "model_type");
    if (!type) return wf_fail(r->err, WEFT_BAD_MODEL, "config.json has no 'model_type'");
    for (size_t i = 0; i < WF_COUNT(known); i++) {
        if (strcmp(type, known[i].model_type) != 0) continue;
        r->architecture = known[i].architecture;
        if (r->architecture->refine) r->architecture = r->architecture->refine(r->config);
        if (!known[i].text_type) return WEFT_OK;
        if (!text_type || strcmp(text_type, known[i].text_type) == 0) return enter_text_config(r);
    }
    return wf_fail(r->err, WEFT_UNSUPPORTED, "config.json: the architecture '%s' is not supported",
                   r->architecture ? text_type : type);
}

static weft_status check_quantization(const wf_hf_reader *r) {
    const json_t *settings = wf_config_get(r->config, "quantization_config");
    const char *method = text_at(settings, "quant_method"), *readable = r->architecture->quantization;
    if (!settings || (method && readable && strcmp(method, readable) == 0)) return WEFT_OK;
    return wf_fail(r->err, WEFT_UNSUPPORTED,
                   "config.json: 'quantization_config' asks for %s weights, which are not supported; use the "
                   "unquantised model or a GGUF file",
                   method ? method : "quantised");
}

static weft_status import_config(wf_hf_reader *r) {
    wf_metadata *m = r->source->metadata;
    WF_TRY(choose_architecture(r));
    WF_TRY(check_quantization(r));
    WF_TRY(wf_config_check(r->config, r->architecture->limits, r->err));
    WF_TRY(wf_config_fill(r->config, r->architecture->defaults, r->err));
    WF_TRY(wf_metadata_set_text(m, "general.architecture", r->architecture->name, r->err));
    WF_TRY(wf_metadata_set_text(m, "general.type", "model", r->err));
    r->architecture->read_config(r);
    WF_TRY(r->status);
    return wf_hf_refuse_settings(r);
}

static weft_status import(wf_hf_reader *r) {
    wf_metadata *m = r->source->metadata;
    WF_TRY(import_config(r));
    WF_TRY(wf_hf_read_sentence_modules(r));
    size_t n_vocab = 0;
    WF_TRY(wf_hf_show_tensors(r, &n_vocab));
    WF_TRY(wf_hf_read_tokenizer(m, r->folder, r->config, n_vocab, r->err));
    return wf_hf_read_sampling(m, r->folder, r->err);
}

static weft_status require_config(const char *folder, weft_error *err) {
    if (!wf_folder_lacks(folder, "config.json")) return WEFT_OK;
    char gguf[WF_PATH_BYTES];
    if (wf_folder_find(gguf, folder, ".gguf"))
        return wf_fail(err, WEFT_BAD_MODEL,
                       "the folder has no config.json; pass a GGUF file, such as its '%s'", gguf);
    return wf_fail(err, WEFT_BAD_MODEL, "the folder has no config.json, so it is not a Hugging Face model");
}

static weft_status read_with(weft_status (*read)(wf_hf_reader *r), wf_source *source, const char *folder,
                             weft_error *err) {
    WF_TRY(wf_hf_refuse_files(folder, err));
    WF_TRY(require_config(folder, err));
    json_t *config = NULL;
    WF_TRY(wf_hf_load_object(&config, folder, "config.json", err));
    wf_hf_reader r = {.source = source, .folder = folder, .root = config, .config = config, .err = err};
    const weft_status status = read(&r);
    free(r.used);
    wf_source_free(r.listing);
    json_decref(config);
    return status;
}

weft_status wf_hf_read(wf_source *source, const char *folder, weft_error *err) {
    return read_with(import, source, folder, err);
}

weft_status wf_folder_check_config(const char *folder, weft_error *err) {
    wf_source *source = calloc(1, sizeof *source);
    if (source) source->metadata = wf_metadata_new();
    const weft_status status = source && source->metadata ? read_with(import_config, source, folder, err)
                                                          : wf_fail_memory(err, "reading config.json");
    wf_source_free(source);
    return status;
}
