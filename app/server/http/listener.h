// The listening socket. It is opened before the model, so that a taken port costs no wait.
#pragma once

#include "base/error.h"

typedef struct {
    int socket;       // -1 if there is none
    const char *path; // of a Unix socket, which is removed on closing; otherwise NULL
    bool is_loopback;
    char url[320];
} listener;

// A `host` that ends in .sock is the path of a Unix socket, and is borrowed. Port 0 is any free one. Close it
// after a failure too.
weft_status listener_open(listener *l, const char *host, size_t port, weft_error *err);
void listener_close(listener *l);
