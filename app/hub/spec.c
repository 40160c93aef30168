// The form owner/repo[:quant]. A build without downloads knows it too, to say why it refuses one.
#include "hub/repo.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MAX_NAME_PART = 96 };

bool hub_ends_with(const char *text, const char *suffix) {
    const size_t n_text = strlen(text), n_suffix = strlen(suffix);
    return n_text >= n_suffix && strcasecmp(text + n_text - n_suffix, suffix) == 0;
}

// The length of the owner, repo or tag that `text` starts with; 0 if there is none.
static size_t word_length(const char *text) {
    if (*text == '.' || *text == '-') return 0;
    size_t n = 0;
    while (isalnum((unsigned char)text[n]) || (text[n] && strchr("._-", text[n]))) n++;
    return n <= MAX_NAME_PART ? n : 0;
}

bool hub_parse_spec(hub_repo *repo, const char *spec) {
    const size_t n_owner = word_length(spec);
    if (n_owner == 0 || spec[n_owner] != '/') return false;
    const size_t n_repo = word_length(spec + n_owner + 1), n_name = n_owner + 1 + n_repo;
    if (n_repo == 0) return false;
    const char *tag = spec + n_name;
    if (*tag == ':' && word_length(tag + 1) > 0) tag++;
    if (tag[word_length(tag)] != '\0') return false;
    snprintf(repo->name, sizeof repo->name, "%.*s", (int)n_name, spec);
    snprintf(repo->tag, sizeof repo->tag, "%s", tag);
    return !strstr(repo->name, "--"); // the cache's separator, which the hub forbids in names
}

bool hub_is_spec(const char *text) {
    hub_repo repo;
    if (!hub_parse_spec(&repo, text) || (!repo.tag[0] && hub_ends_with(repo.name, ".gguf"))) return false;
    strchr(repo.name, '/')[1] = '\0';
    return access(repo.name, F_OK) != 0;
}
