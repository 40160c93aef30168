#include "cli/commands/serve/guards.h"

#include "cli/terminal/input.h"

#include <stdlib.h>
#include <string.h>

static weft_status add_words(word_list *out, const text_list *texts, weft_error *err) {
    for (size_t i = 0; i < texts->n; i++) WF_TRY(word_list_add(out, texts->items[i], ",", err));
    return WEFT_OK;
}

static weft_status add_key_file(api_keys *keys, const char *path, weft_error *err) {
    input_text text;
    weft_status status = read_text_file(&text, path, err);
    if (status == WEFT_OK) status = keys_add_file(keys, text.bytes, path, err);
    free(text.bytes);
    return status;
}

// A key that is asked for and missing must never leave the server open.
weft_status read_keys(api_keys *keys, const settings *s, weft_error *err) {
    for (size_t i = 0; i < s->serve.keys.n; i++) WF_TRY(keys_add(keys, s->serve.keys.items[i], err));
    const char *inherited = getenv("LLAMA_API_KEY");
    if (inherited) WF_TRY(keys_add(keys, inherited, err));
    for (size_t i = 0; i < s->serve.key_files.n; i++)
        WF_TRY(add_key_file(keys, s->serve.key_files.items[i], err));
    if (keys->listed.n == 0 && s->serve.keys.n > 0)
        return usage_error(err, "--api-key is empty, or WEFT_API_KEY; give a key, or leave both unset");
    if (keys->listed.n == 0 && inherited)
        return usage_error(err, "LLAMA_API_KEY holds no key; give one, or leave it unset");
    return s->serve.metrics_key ? keys_set_metrics(keys, s->serve.metrics_key, err) : WEFT_OK;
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
    return guards_check(&out->guards, err);
}

void server_options_free(server_options *options) {
    guards_free(&options->guards);
    free(options->prefix);
}
