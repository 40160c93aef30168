// Who may use the server. Each check takes a header's value, which is NULL if the request has none.
#pragma once

#include "fault.h"

typedef struct {
    char **items;
    size_t n;
} word_list;

// Adds each word of `text` that `separators` leave, without the white space around it.
weft_status word_list_add(word_list *list, const char *text, const char *separators, weft_error *err);

// Starts zeroed.
typedef struct {
    word_list keys;           // if there are none, no key is needed
    word_list origins, hosts; // beyond localhost; "*" is any
    bool is_loopback;
} guards;

void guards_free(guards *g);
// A page can reach a loopback server through a name of its own that it points there.
bool check_host(const guards *g, const char *host, fault *f);
bool check_origin(const guards *g, const char *origin, const char *host, fault *f);
bool check_key(const guards *g, const char *authorization, const char *x_api_key, fault *f);
