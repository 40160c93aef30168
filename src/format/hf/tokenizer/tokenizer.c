#include "format/hf/tokenizer/tokenizer.h"

#include "base/memory.h"
#include "format/file.h"
#include "format/hf/config.h"
#include "format/hf/tokenizer/parts.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#define TOKENIZER_FILE "tokenizer.json"
#define VOCAB_FILE "vocab.txt"
#define TEMPLATE_SUFFIX ".jinja"
#define TEMPLATE_FILE "chat_template" TEMPLATE_SUFFIX
#define TEMPLATE_FOLDER "additional_chat_templates"
#define TEMPLATE_KEY "tokenizer.chat_template"

static weft_status load_tokenizer(wf_hf_tokenizer_files *f, const char *folder, weft_error *err) {
    if (!wf_folder_lacks(folder, TOKENIZER_FILE))
        return wf_hf_load_object(&f->tokenizer, folder, TOKENIZER_FILE, err);
    // Tokenizers other than BERT's have files of this name too.
    const char *class_name = wf_hf_text(f->tokenizer_config, "tokenizer_class");
    const bool is_bert = !*class_name || strcmp(class_name, "BertTokenizer") == 0 ||
                         strcmp(class_name, "BertTokenizerFast") == 0;
    if (wf_folder_lacks(folder, VOCAB_FILE) || !is_bert)
        return wf_fail(err, WEFT_BAD_MODEL,
                       "there is no " TOKENIZER_FILE
                       "; download it too, or write it with save_pretrained from "
                       "transformers' AutoTokenizer");
    char path[WF_PATH_BYTES];
    WF_TRY(wf_path_join(path, folder, VOCAB_FILE, err));
    const weft_status status = wf_hf_read_vocab_txt(&f->tokenizer, path, f->tokenizer_config, err);
    if (status != WEFT_OK) wf_error_prefix(err, VOCAB_FILE);
    return status;
}

static weft_status load_files(wf_hf_tokenizer_files *f, const char *folder, weft_error *err) {
    WF_TRY(wf_hf_load_if_present(&f->tokenizer_config, folder, "tokenizer_config.json", err));
    WF_TRY(load_tokenizer(f, folder, err));
    WF_TRY(wf_hf_load_if_present(&f->special_tokens_map, folder, "special_tokens_map.json", err));
    if (!json_object_get(f->tokenizer_config, "added_tokens_decoder"))
        WF_TRY(wf_hf_load_if_present(&f->added_tokens, folder, "added_tokens.json", err));
    WF_TRY(wf_hf_add_listed_tokens(f, err));
    WF_TRY(wf_hf_load_if_present(&f->generation_config, folder, "generation_config.json", err));
    return wf_hf_load_if_present(&f->chat_template, folder, "chat_template.json", err);
}

static weft_status set_template_from_file(wf_metadata *m, const char *key, const char *folder,
                                          const char *name, weft_error *err) {
    char path[WF_PATH_BYTES];
    wf_file file;
    WF_TRY(wf_path_join(path, folder, name, err));
    weft_status status = wf_hf_map_text(&file, path, err);
    if (status == WEFT_OK) {
        char *text = strndup((const char *)file.bytes, file.n_bytes);
        wf_file_unmap(file);
        status = text ? wf_metadata_set_text(m, key, text, err) : wf_fail_memory(err, "reading it");
        free(text);
    }
    if (status != WEFT_OK) wf_error_prefix(err, "%s", name);
    return status;
}

static int is_template_file(const struct dirent *entry) {
    return entry->d_name[0] != '.' && wf_name_ends_with(entry->d_name, TEMPLATE_SUFFIX);
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

// transformers 5 saves each named template as a file in a folder of their own.
static weft_status set_templates_from_folder(wf_metadata *m, const char *parent, weft_error *err) {
    if (wf_folder_lacks(parent, TEMPLATE_FOLDER)) return WEFT_OK;
    char folder[WF_PATH_BYTES], key[WF_PATH_BYTES];
    WF_TRY(wf_path_join(folder, parent, TEMPLATE_FOLDER, err));
    struct dirent **files = NULL;
    const int n = scandir(folder, &files, is_template_file, by_bytes);
    if (n < 0) return wf_fail(err, wf_errno_status(), "cannot list " TEMPLATE_FOLDER ": %s", strerror(errno));
    wf_string *names = calloc((size_t)n + 1, sizeof *names);
    weft_status status = names ? WEFT_OK : wf_fail_memory(err, "reading templates");
    for (int i = 0; status == WEFT_OK && i < n; i++) {
        names[i] = (wf_string){files[i]->d_name, strlen(files[i]->d_name) - strlen(TEMPLATE_SUFFIX)};
        snprintf(key, sizeof key, TEMPLATE_KEY ".%.*s", (int)names[i].n_bytes, names[i].bytes);
        status = set_template_from_file(m, key, folder, files[i]->d_name, err);
    }
    if (status == WEFT_OK && n > 0)
        status = wf_metadata_set_strings(m, TEMPLATE_KEY "s", names, (size_t)n, err);
    for (int i = 0; i < n; i++) free(files[i]);
    free(files);
    free(names);
    return status;
}

// Each template but "default" gets a key that ends with its name, and one more key lists those names.
static weft_status set_named_templates(wf_metadata *m, const json_t *templates, wf_string *names,
                                       weft_error *err) {
    size_t n_names = 0;
    for (size_t i = 0; i < json_array_size(templates); i++) {
        const json_t *entry = json_array_get(templates, i);
        const char *name = wf_hf_text(entry, "name");
        char key[128] = TEMPLATE_KEY;
        if (strcmp(name, "default") != 0) {
            if (!*name || (size_t)snprintf(key, sizeof key, TEMPLATE_KEY ".%s", name) >= sizeof key)
                return wf_fail(err, WEFT_BAD_MODEL, "the name of chat template %zu is missing or too long",
                               i);
            names[n_names++] = (wf_string){name, strlen(name)};
        }
        WF_TRY(wf_metadata_set_text(m, key, wf_hf_text(entry, "template"), err));
    }
    return n_names ? wf_metadata_set_strings(m, TEMPLATE_KEY "s", names, n_names, err) : WEFT_OK;
}

static weft_status set_templates(wf_metadata *m, const wf_hf_tokenizer_files *f, const char *folder,
                                 weft_error *err) {
    if (!wf_folder_lacks(folder, TEMPLATE_FILE)) {
        WF_TRY(set_template_from_file(m, TEMPLATE_KEY, folder, TEMPLATE_FILE, err));
        return set_templates_from_folder(m, folder, err);
    }
    const json_t *templates =
        json_object_get(f->chat_template ? f->chat_template : f->tokenizer_config, "chat_template");
    if (json_is_string(templates))
        return wf_metadata_set_text(m, TEMPLATE_KEY, json_string_value(templates), err);
    wf_string *names = calloc(json_array_size(templates) + 1, sizeof *names);
    const weft_status status =
        names ? set_named_templates(m, templates, names, err) : wf_fail_memory(err, "reading templates");
    free(names);
    return status;
}

// Early files do not name their type.
static const char *type_of(const json_t *model) {
    if (*wf_hf_text(model, "type")) return wf_hf_text(model, "type");
    if (json_is_array(json_object_get(model, "vocab"))) return "Unigram";
    return json_object_get(model, "max_input_chars_per_word") ? "WordPiece" : "BPE";
}

static weft_status set_pipeline(wf_metadata *m, wf_hf_kind *kind, const wf_hf_tokenizer_files *f,
                                weft_error *err) {
    const char *type = type_of(json_object_get(f->tokenizer, "model"));
    if (strcmp(type, "BPE") == 0) return wf_hf_set_bpe(m, kind, f, err);
    *kind = WF_HF_WORDPIECE;
    if (strcmp(type, "WordPiece") == 0) return wf_hf_set_wordpiece(m, f, err);
    *kind = WF_HF_UNIGRAM;
    if (strcmp(type, "Unigram") == 0) return wf_hf_set_unigram(m, f->tokenizer, err);
    return wf_fail(err, WEFT_UNSUPPORTED, "the tokenizer kind '%s' is not supported", type);
}

static weft_status set_keys(wf_metadata *m, const wf_hf_tokenizer_files *f, weft_error *err) {
    wf_hf_kind kind = WF_HF_BPE;
    WF_TRY(set_pipeline(m, &kind, f, err));
    WF_TRY(wf_hf_set_vocab(m, f->tokenizer, f->n_vocab, kind, err));
    if (kind != WF_HF_WORDPIECE && kind != WF_HF_UNIGRAM)
        WF_TRY(wf_hf_set_merges(m, json_object_get(f->tokenizer, "model"), f->n_vocab, kind, err));
    return wf_hf_set_roles(m, f, kind, err);
}

weft_status wf_hf_read_tokenizer(wf_metadata *m, const char *folder, const json_t *config, size_t n_vocab,
                                 weft_error *err) {
    wf_hf_tokenizer_files f = {.config = config, .n_vocab = n_vocab};
    weft_status status = load_files(&f, folder, err);
    if (status == WEFT_OK) {
        status = set_keys(m, &f, err);
        if (status != WEFT_OK)
            wf_error_prefix(err, "%s", wf_folder_lacks(folder, TOKENIZER_FILE) ? VOCAB_FILE : TOKENIZER_FILE);
    }
    if (status == WEFT_OK) status = set_templates(m, &f, folder, err);
    json_decref(f.tokenizer);
    json_decref(f.tokenizer_config);
    json_decref(f.special_tokens_map);
    json_decref(f.added_tokens);
    json_decref(f.generation_config);
    json_decref(f.chat_template);
    return status;
}
