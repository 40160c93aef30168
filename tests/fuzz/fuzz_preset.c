// A file of presets. What is read from it, written out in quotes, reads the same.
#include "cli/options/ini.h"
#include "fuzz.h"
#include "tools/text_file.h"

static char *write_ini(json_t *sections) {
    char *text;
    size_t n_bytes;
    FILE *out = open_memstream(&text, &n_bytes);
    const char *name, *key;
    json_t *section, *value;
    json_object_foreach(sections, name, section) {
        fprintf(out, "[%s]\n", name);
        json_object_foreach(section, key, value) {
            if (strchr(json_string_value(value), '"')) json_string_set(value, "");
            fprintf(out, "%s = \"%s\" ; a comment\n", key, json_string_value(value));
        }
    }
    REQUIRE(fclose(out) == 0);
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    wf_file_text text = {calloc(size + 1, 1), size};
    REQUIRE(text.bytes);
    if (size) memcpy(text.bytes, data, size);
    json_t *first = NULL, *second = NULL;
    weft_error err;
    weft_status status = wf_decode_text(&text, "presets", &err);
    if (status == WEFT_OK && (status = read_ini(&first, text.bytes, &err)) != WEFT_OK)
        REQUIRE(status == WEFT_BAD_ARGUMENT && strncmp(err.message, "line ", 5) == 0);
    if (status == WEFT_OK) {
        char *again = write_ini(first);
        REQUIRE(read_ini(&second, again, &err) == WEFT_OK && json_equal(first, second));
        free(again);
    }
    json_decref(first);
    json_decref(second);
    free(text.bytes);
    return 0;
}
