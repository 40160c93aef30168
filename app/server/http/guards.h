// Who may use the server. Each check takes a header's value, which is NULL if the request has none.
#pragma once

#include "server/error.h"

typedef struct {
    char **items;
    size_t n;
} word_list;

// Adds each word of `text` that `separators` leave, without the white space around it.
weft_status word_list_add(word_list *list, const char *text, const char *separators, weft_error *err);
void word_list_free(word_list *list);

// Starts zeroed.
typedef struct {
    word_list origins, hosts; // beyond localhost; a * stands for any text
    bool is_loopback;
} guards;

// Refuses an origin or a host that could match nothing.
weft_status guards_check(const guards *g, weft_error *err);
void guards_free(guards *g);
// A page can reach a loopback server through a name of its own that it points there.
bool check_host(const guards *g, const char *host, api_error *f);
bool check_origin(const guards *g, const char *origin, const char *host, api_error *f);
