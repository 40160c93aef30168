#include "server/http/guards.h"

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

void word_list_free(word_list *list) {
    for (size_t i = 0; i < list->n; i++) free(list->items[i]);
    free(list->items);
}

void guards_free(guards *g) {
    word_list_free(&g->origins);
    word_list_free(&g->hosts);
}

// Hosts and origins

// An item may end in a slash, as a browser's address does.
static size_t item_length(const char *item) {
    const size_t n = strlen(item);
    return n - (n > 0 && item[n - 1] == '/');
}

// Each * of the item stands for any text.
static bool matches(const char *item, const char *word) {
    const char *end = item + item_length(item), *after_star = NULL, *tried = NULL;
    while (*word) {
        if (item < end && *item == '*') {
            after_star = ++item;
            tried = word;
        } else if (item < end && tolower((unsigned char)*item) == tolower((unsigned char)*word)) {
            item++, word++;
        } else if (after_star) {
            item = after_star;
            word = ++tried;
        } else {
            return false;
        }
    }
    return item + strspn(item, "*") >= end;
}

static bool is_listed(const word_list *list, const char *word) {
    for (size_t i = 0; i < list->n; i++)
        if (matches(list->items[i], word)) return true;
    return false;
}

// Why no browser would send such an origin, or NULL.
static const char *origin_flaw(const char *item) {
    const char *site = strstr(item, "://");
    if (!site)
        return *item == '*' || matches(item, "null") ? NULL : "it needs a scheme, as in https://app.example";
    site += strlen("://");
    if (item_length(site) == 0) return "it needs a host, or * for any";
    if (strcspn(site, "/?#") < item_length(site)) return "an origin has no path";
    const char *port = strrchr(site, ':');
    const bool is_usual = port && !strchr(port, '*') &&
                          ((matches("http://*", item) && matches(port, ":80")) ||
                           (matches("https://*", item) && matches(port, ":443")));
    return is_usual ? "browsers leave out that port" : NULL;
}

weft_status guards_check(const guards *g, weft_error *err) {
    for (size_t i = 0; i < g->origins.n; i++) {
        const char *item = g->origins.items[i], *flaw = origin_flaw(item);
        if (flaw)
            return wf_fail(err, WEFT_BAD_ARGUMENT, "--allow-origin '%s' matches no page: %s", item, flaw);
    }
    for (size_t i = 0; i < g->hosts.n; i++) {
        const char *item = g->hosts.items[i];
        if (strcspn(item, "/") < item_length(item))
            return wf_fail(err, WEFT_BAD_ARGUMENT,
                           "--allow-host '%s' matches no host: give a name, without a scheme or a path",
                           item);
    }
    return WEFT_OK;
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

bool check_host(const guards *g, const char *host, api_error *f) {
    if (!g->is_loopback || !host || is_own_host(g, host)) return true;
    return fail(f, STATUS_FORBIDDEN, NULL,
                "the Host '%.200s' is not allowed; start the server with --allow-host", host);
}

bool check_origin(const guards *g, const char *origin, const char *host, api_error *f) {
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
