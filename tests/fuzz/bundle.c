#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): memmem
#include "bundle.h"

#include "../unit/format/gguf_fields.h"
#include "base/random.h"
#include "base/size.h"
#include "format/file.h"
#include "format/weights/types.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEPARATOR "\n--- "

enum { MAX_DATA_BYTES = 1 << 20 }; // a file whose tensors need more is cut short

static const char *const FOLDERS[] = {"", "1_Pooling", "additional_chat_templates"};
static const char *const NAMES[] = {"options",
                                    "text",
                                    "model.gguf",
                                    "head.gguf",
                                    "model-00001-of-00002.gguf",
                                    "model-00002-of-00002.gguf",
                                    "config.json",
                                    "generation_config.json",
                                    "model.safetensors",
                                    "model.safetensors.index.json",
                                    "a.safetensors",
                                    "b.safetensors",
                                    "modules.json",
                                    "1_Pooling/config.json",
                                    "sentence_bert_config.json",
                                    "config_sentence_transformers.json",
                                    "tokenizer.json",
                                    "tokenizer_config.json",
                                    "special_tokens_map.json",
                                    "added_tokens.json",
                                    "embedding_config.json",
                                    "vocab.txt",
                                    "chat_template.json",
                                    "chat_template.jinja",
                                    "additional_chat_templates/tools.jinja"};

static const char *next_separator(const char *from, const char *end) {
    const char *found = memmem(from, (size_t)(end - from), SEPARATOR, strlen(SEPARATOR));
    return found ? found : end;
}

bundle read_bundle(const uint8_t *data, size_t size) {
    bundle b = {0};
    const char *end = (const char *)data + wf_min(size, MAX_BUNDLE_BYTES);
    for (const char *at = next_separator((const char *)data, end); at < end;) {
        const char *name = at + strlen(SEPARATOR);
        at = next_separator(name, end);
        const char *line_end = memchr(name, '\n', (size_t)(at - name));
        for (size_t i = 0; line_end && i < WF_COUNT(NAMES) && b.n_files < MAX_BUNDLE_FILES; i++)
            if (strlen(NAMES[i]) == (size_t)(line_end - name) &&
                memcmp(NAMES[i], name, strlen(NAMES[i])) == 0)
                b.files[b.n_files++] = (bundle_file){NAMES[i], {line_end + 1, (size_t)(at - line_end - 1)}};
    }
    const bundle_file *options = find_file(&b, "options");
    if (options)
        memcpy(&b.options, options->content.bytes, wf_min(options->content.n_bytes, sizeof b.options));
    return b;
}

const bundle_file *find_file(const bundle *b, const char *ending) {
    for (size_t i = 0; i < b->n_files; i++)
        if (wf_name_ends_with(b->files[i].name, ending)) return &b->files[i];
    return NULL;
}

static void remove_scratch(void) {
    for (size_t i = WF_COUNT(FOLDERS); i-- > 0;) rmdir(scratch_path(FOLDERS[i]));
}

const char *scratch_path(const char *name) {
    static char folder[64], path[128];
    if (!*folder) {
        snprintf(folder, sizeof folder, "%s/weft-fuzz-XXXXXX",
                 access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
        REQUIRE(mkdtemp(folder));
        for (size_t i = 1; i < WF_COUNT(FOLDERS); i++) REQUIRE(mkdir(scratch_path(FOLDERS[i]), 0700) == 0);
        atexit(remove_scratch);
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

// Bytes that are small numbers in every type, or noise with NaNs among it, or zeros, or NaNs alone.
static const uint8_t *tensor_data(uint8_t filling) {
    static uint64_t words[4][MAX_DATA_BYTES / 8];
    const bool is_filled = words[0][0] != 0;
    for (uint64_t i = 0, seed = 1; !is_filled && i < WF_COUNT(*words); i++) {
        words[1][i] = wf_random_next(&seed);
        words[0][i] = (words[1][i] & 0x8787878787878787) | 0x2828282828282828;
        words[3][i] = UINT64_MAX;
    }
    return (const uint8_t *)words[filling % WF_COUNT(words)];
}

static void put(int file, const void *bytes, size_t n_bytes) {
    REQUIRE(write(file, bytes, n_bytes) == (ssize_t)n_bytes);
}

// These two write a header whose tensors follow one another, and return the bytes of data that it needs.

static size_t put_gguf(int file, wf_string content) {
    enum { ALIGNMENT = 64 };
    static uint8_t header[MAX_BUNDLE_BYTES];
    static gguf_fields found;
    memcpy(header, content.bytes, content.n_bytes);
    find_fields(&found, header, content.n_bytes);
    size_t offset = 0, n_values = 1;
    wf_type type = WF_F32;
    for (const field *f = found.fields; f < found.fields + found.n_fields; f++) {
        if (f->role == FIELD_N_DIMS) n_values = 1;
        if (f->role == FIELD_DIM) n_values *= get_field(header, f);
        if (f->role == FIELD_TYPE && !wf_type_from_id(&type, (uint32_t)get_field(header, f))) type = WF_I64;
        if (f->role != FIELD_OFFSET) continue;
        set_field(header, f, offset);
        offset += wf_round_up(wf_type_bytes(type, n_values), ALIGNMENT);
    }
    put(file, header, content.n_bytes);
    return offset ? offset + ALIGNMENT : 0;
}

// Tensors that have their data_offsets keep them.
static size_t put_safetensors(int file, wf_string content) {
    json_t *header = json_loadb(content.bytes, content.n_bytes, 0, NULL), *tensor = NULL;
    const char *name = NULL;
    size_t offset = 0;
    json_object_foreach(header, name, tensor) {
        const json_t *shape = json_object_get(tensor, "shape");
        const char *type = json_string_value(json_object_get(tensor, "dtype"));
        if (!type || json_object_get(tensor, "data_offsets")) continue;
        size_t n_bytes = strstr(type, "32") ? 4 : strstr(type, "16") ? 2 : 1;
        for (size_t i = 0; i < json_array_size(shape); i++)
            n_bytes *= (size_t)json_integer_value(json_array_get(shape, i));
        const json_int_t begin = (json_int_t)offset;
        offset += n_bytes;
        json_object_set_new(tensor, "data_offsets", json_pack("[II]", begin, (json_int_t)offset));
    }
    char *text = header ? json_dumps(header, JSON_COMPACT) : NULL;
    if (text) content = (wf_string){text, strlen(text)};
    put(file, &(uint64_t){content.n_bytes}, sizeof(uint64_t));
    put(file, content.bytes, content.n_bytes);
    free(text);
    json_decref(header);
    return offset;
}

void write_bundle(const bundle *b) {
    const bool lays_out = b->options.keeps_offsets % 2 == 0;
    for (const bundle_file *f = b->files; f < b->files + b->n_files; f++) {
        const int file = open(scratch_path(f->name), O_WRONLY | O_CREAT | O_TRUNC, 0600);
        REQUIRE(file >= 0);
        size_t n_data = 0;
        if (lays_out && wf_name_ends_with(f->name, ".gguf"))
            n_data = put_gguf(file, f->content);
        else if (lays_out && wf_name_ends_with(f->name, ".safetensors"))
            n_data = put_safetensors(file, f->content);
        else
            put(file, f->content.bytes, f->content.n_bytes);
        if (n_data) put(file, tensor_data(b->options.filling), wf_min(n_data, MAX_DATA_BYTES));
        close(file);
    }
}

void remove_bundle(const bundle *b) {
    for (size_t i = 0; i < b->n_files; i++) unlink(scratch_path(b->files[i].name));
}

bool succeeds(weft_status status, const weft_error *err) {
    if (status == WEFT_OK) return true;
    REQUIRE(err->status == status && *err->message);
    if (getenv("WEFT_FUZZ_SHOW")) fprintf(stderr, "%s\n", err->message); // why a seed stops early
    return false;
}
