#include "server/http/keys.h"

#include "engine/prompts/digest.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Listing

// Keys are pasted from pages and documents, and bring those characters along.
static size_t invisible_length(const char *at) {
    static const char *const INVISIBLE[] = {" ",      "\t",     "\r",     "\n",     "\u00A0",
                                            "\u2007", "\u2009", "\u200B", "\u200E", "\u200F",
                                            "\u202F", "\u2060", "\u3000", "\uFEFF"};
    for (size_t i = 0; i < WF_COUNT(INVISIBLE); i++)
        if (strncmp(at, INVISIBLE[i], strlen(INVISIBLE[i])) == 0) return strlen(INVISIBLE[i]);
    return 0;
}

static char *trim(char *text) {
    while (invisible_length(text)) text += invisible_length(text);
    char *end = text;
    for (char *at = text; *at;) {
        const size_t n = invisible_length(at);
        at += n ? n : 1;
        if (!n) end = at;
    }
    *end = '\0';
    return text;
}

weft_status keys_add(api_keys *keys, const char *text, weft_error *err) {
    char *copy = strdup(text), *rest = copy;
    if (!copy) return wf_fail_memory(err, "reading the keys");
    weft_status status = WEFT_OK;
    for (char *key; status == WEFT_OK && (key = strsep(&rest, ","));)
        status = word_list_add(&keys->listed, trim(key), "", err);
    free(copy);
    return status;
}

static void cut_comment(char *line) {
    bool may_open = true;
    for (char *at = line; *at;) {
        const size_t n = invisible_length(at);
        if (*at == '#' && may_open) {
            *at = '\0';
            return;
        }
        may_open = n > 0;
        at += n ? n : 1;
    }
}

// What makes a line something other than one key, or NULL.
static const char *doubt_about(const char *key) {
    for (const char *at = key; *at; at++) {
        if (*at == ',' || *at == ';') return "a comma or a semicolon";
        if (*at == '"' || *at == '\'') return "a quotation mark";
        if (invisible_length(at)) return "a space within it";
        if (*at < '!' || *at > '~') return "a character that is not printable ASCII";
    }
    return strstr(key, "_KEY=") ? "the name of a variable" : NULL;
}

weft_status keys_add_file(api_keys *keys, char *text, const char *path, weft_error *err) {
    const size_t n_before = keys->listed.n;
    char *line;
    for (size_t number = 1; (line = strsep(&text, "\n")); number++) {
        cut_comment(line);
        line = trim(line);
        const char *doubt = doubt_about(line);
        if (doubt) // the message must not quote a key
            return wf_fail(
                err, WEFT_BAD_ARGUMENT,
                "line %zu of '%s' has %s; write one bare key on each line, and start a comment with "
                "' #'",
                number, path, doubt);
        WF_TRY(word_list_add(&keys->listed, line, "", err));
    }
    return keys->listed.n > n_before ? WEFT_OK : wf_fail(err, WEFT_IO, "'%s' holds no key", path);
}

weft_status keys_set_metrics(api_keys *keys, const char *text, weft_error *err) {
    char *copy = keys->for_metrics = strdup(text);
    if (!copy) return wf_fail_memory(err, "reading the keys");
    const char *key = trim(copy);
    memmove(copy, key, strlen(key) + 1);
    if (!*copy) return wf_fail(err, WEFT_BAD_ARGUMENT, "--metrics-key is empty");
    if (keys->listed.n == 0)
        return wf_fail(err, WEFT_BAD_ARGUMENT,
                       "--metrics-key needs --api-key; without that, all routes are open");
    for (size_t i = 0; i < keys->listed.n; i++)
        if (strcmp(copy, keys->listed.items[i]) == 0)
            return wf_fail(err, WEFT_BAD_ARGUMENT, "--metrics-key must differ from every API key");
    return WEFT_OK;
}

void keys_free(api_keys *keys) {
    word_list_free(&keys->listed);
    free(keys->for_metrics);
}

// Checking

// The time that this takes does not tell how much of a key was right.
static bool is_same(const char *key, const char *given) {
    const size_t n = strlen(key), n_given = strlen(given);
    volatile unsigned char difference = n != n_given;
    for (size_t i = 0; i < n_given; i++) difference |= (unsigned char)(given[i] ^ key[i % n]);
    return difference == 0;
}

static bool find(size_t *key, const api_keys *keys, const char *given) {
    if (!given) return false;
    bool is_found = keys->for_metrics && is_same(keys->for_metrics, given);
    if (is_found) *key = ALL_KEYS;
    for (size_t i = 0; i < keys->listed.n; i++) {
        if (!is_same(keys->listed.items[i], given)) continue;
        *key = i;
        is_found = true;
    }
    return is_found;
}

bool keys_find(size_t *key, const api_keys *keys, const char *authorization, const char *x_api_key,
               api_error *f) {
    static const char BEARER[] = "Bearer ";
    *key = 0;
    if (keys->listed.n == 0) return true;
    if (authorization && strncasecmp(authorization, BEARER, strlen(BEARER)) == 0)
        authorization += strlen(BEARER) + strspn(authorization + strlen(BEARER), " ");
    if (find(key, keys, authorization) || find(key, keys, x_api_key)) return true;
    error_set(f, STATUS_UNAUTHORIZED, NULL, "%s",
              authorization || x_api_key ? "the API key is wrong"
                                         : "an API key is needed; send it as 'Authorization: Bearer KEY'");
    f->code = "invalid_api_key";
    return false;
}

// To aim at another's scope, a client would need its key, or its salt.
uint64_t keys_scope(const api_keys *keys, size_t key) {
    const char *text = keys->listed.n ? keys->listed.items[key] : "";
    return wf_digest(0, text, strlen(text));
}
