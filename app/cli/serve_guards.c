#include "serve_guards.h"

#include "input.h"

#include <stdlib.h>
#include <string.h>

static weft_status add_words(word_list *out, const text_list *texts, weft_error *err) {
    for (size_t i = 0; i < texts->n; i++) WF_TRY(word_list_add(out, texts->items[i], ",", err));
    return WEFT_OK;
}

// As in llama.cpp, a line that starts with # is a comment.
static weft_status add_key_file(word_list *keys, const char *path, weft_error *err) {
    const size_t n_before = keys->n;
    input_text text;
    weft_status status = read_text_file(&text, path, err);
    char *rest = text.bytes;
    for (const char *line; status == WEFT_OK && (line = strsep(&rest, "\n"));)
        if (line[strspn(line, " \t")] != '#') status = word_list_add(keys, line, "", err);
    free(text.bytes);
    if (status == WEFT_OK && keys->n == n_before) return wf_fail(err, WEFT_IO, "'%s' holds no key", path);
    return status;
}

// A key that is asked for and missing must never leave the server open.
static weft_status read_keys(word_list *keys, const settings *s, weft_error *err) {
    WF_TRY(add_words(keys, &s->serve.keys, err));
    const char *inherited = getenv("LLAMA_API_KEY");
    if (inherited) WF_TRY(word_list_add(keys, inherited, ",", err));
    for (size_t i = 0; i < s->serve.key_files.n; i++)
        WF_TRY(add_key_file(keys, s->serve.key_files.items[i], err));
    if (keys->n == 0 && s->serve.keys.n > 0) return usage_error(err, "--api-key is empty");
    if (keys->n == 0 && inherited && *inherited) return usage_error(err, "LLAMA_API_KEY holds no key");
    return WEFT_OK;
}

static weft_status read_prefix(char **out, const char *given, weft_error *err) {
    given += strspn(given, "/");
    size_t n = strlen(given);
    while (n > 0 && given[n - 1] == '/') n--;
    if (!(*out = malloc(n + 2))) return wf_fail_memory(err, "reading --api-prefix");
    snprintf(*out, n + 2, "%s%.*s", n ? "/" : "", (int)n, given);
    return WEFT_OK;
}

weft_status read_server_options(server_options *out, const settings *s, weft_error *err) {
    out->has_page = !s->serve.no_page;
    out->max_queue = s->serve.max_queue;
    out->idle_seconds = (int)s->serve.idle_seconds;
    WF_TRY(read_prefix(&out->prefix, s->serve.prefix ? s->serve.prefix : "", err));
    WF_TRY(add_words(&out->guards.origins, &s->serve.origins, err));
    WF_TRY(add_words(&out->guards.hosts, &s->serve.hosts, err));
    return read_keys(&out->guards.keys, s, err);
}

void server_options_free(server_options *options) {
    guards_free(&options->guards);
    free(options->prefix);
}
