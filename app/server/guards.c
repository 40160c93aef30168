#include "guards.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

weft_status word_list_add(word_list *list, const char *text, const char *separators, weft_error *err) {
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, separators);
        size_t first = 0, end = length;
        while (first < end && isspace((unsigned char)text[first])) first++;
        while (first < end && isspace((unsigned char)text[end - 1])) end--;
        if (first == end) continue;
        char **items = realloc(list->items, (list->n + 1) * sizeof *items);
        if (items) list->items = items;
        if (!items || !(items[list->n] = strndup(text + first, end - first)))
            return wf_fail_memory(err, "reading a list");
        list->n++;
    }
    return WEFT_OK;
}

static void word_list_free(word_list *list) {
    for (size_t i = 0; i < list->n; i++) free(list->items[i]);
    free(list->items);
}

void guards_free(guards *g) {
    word_list_free(&g->keys);
    word_list_free(&g->origins);
    word_list_free(&g->hosts);
}

// Hosts and origins

// An item may end in a slash, as a browser's address does.
static bool is_listed(const word_list *list, const char *word) {
    const size_t n = strlen(word);
    for (size_t i = 0; i < list->n; i++) {
        const char *item = list->items[i];
        if (!strcmp(item, "*") || (!strncasecmp(item, word, n) && (!item[n] || !strcmp(item + n, "/"))))
            return true;
    }
    return false;
}

typedef struct {
    char text[256]; // empty if it is malformed
} host_name;

// Without the port and the brackets.
static host_name name_of(const char *host) {
    const bool has_brackets = *host == '[';
    const char *name = host + has_brackets;
    const size_t n = strcspn(name, has_brackets ? "]" : ":");
    const char *port = name + n + (name[n] == ']');
    if (*port == ':') port += 1 + strspn(port + 1, "0123456789");
    host_name out = {{0}};
    if (n < sizeof out.text && !*port) memcpy(out.text, name, n);
    return out;
}

static bool is_address(const char *name) {
    struct in6_addr address;
    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

static bool is_localhost(const char *name) {
    const char *last_label = strrchr(name, '.');
    if (strcasecmp(last_label ? last_label + 1 : name, "localhost") == 0) return true;
    return is_address(name) && (strncmp(name, "127.", 4) == 0 || strcmp(name, "::1") == 0);
}

// Whether no stranger can have pointed this name at the server.
static bool is_own_host(const guards *g, const char *host) {
    const host_name name = name_of(host);
    return is_localhost(name.text) || is_address(name.text) || is_listed(&g->hosts, host) ||
           (*name.text && is_listed(&g->hosts, name.text));
}

bool check_host(const guards *g, const char *host, fault *f) {
    if (!g->is_loopback || !host || is_own_host(g, host)) return true;
    return fail(f, STATUS_FORBIDDEN, NULL,
                "the Host '%.200s' is not allowed; start the server with --allow-host", host);
}

bool check_origin(const guards *g, const char *origin, const char *host, fault *f) {
    if (!origin || is_listed(&g->origins, origin)) return true;
    const char *site = strstr(origin, "://");
    if (site) {
        site += strlen("://");
        const host_name name = name_of(site);
        const bool is_own_page = host && strcasecmp(site, host) == 0 && is_own_host(g, host);
        if (is_localhost(name.text) || is_own_page) return true;
    }
    return fail(f, STATUS_FORBIDDEN, NULL,
                "the Origin '%.200s' is not allowed; start the server with --allow-origin", origin);
}

// Keys

// The time that this takes does not tell how much of a key was right.
static bool is_key(const word_list *keys, const char *given) {
    const size_t n_given = strlen(given);
    bool found = false;
    for (size_t k = 0; k < keys->n; k++) {
        const char *key = keys->items[k];
        const size_t n = strlen(key);
        volatile unsigned char difference = n != n_given;
        for (size_t i = 0; i < n_given; i++) difference |= (unsigned char)(given[i] ^ key[i % n]);
        found |= difference == 0;
    }
    return found;
}

bool check_key(const guards *g, const char *authorization, const char *x_api_key, fault *f) {
    static const char BEARER[] = "Bearer ";
    if (g->keys.n == 0) return true;
    if (authorization && strncasecmp(authorization, BEARER, strlen(BEARER)) == 0)
        authorization += strlen(BEARER) + strspn(authorization + strlen(BEARER), " ");
    if ((authorization && is_key(&g->keys, authorization)) || (x_api_key && is_key(&g->keys, x_api_key)))
        return true;
    fault_set(f, STATUS_UNAUTHORIZED, NULL, "%s",
              authorization || x_api_key ? "the API key is wrong"
                                         : "an API key is needed; send it as 'Authorization: Bearer KEY'");
    f->code = "invalid_api_key";
    return false;
}
