// The server's lines on stderr. None of them quotes a prompt or a reply.
#pragma once

#include "server/service.h"

#include <pthread.h>

enum { MAX_NOTICES = 256 };

typedef struct server_log {
    void (*print)(const char *format, ...) WF_PRINTF(1); // one line, from any thread
    pthread_mutex_t lock;
    uint64_t noticed[MAX_NOTICES]; // digests
    size_t n_noticed;
} server_log;

#define SERVER_LOG(print_line) ((server_log){.print = (print_line), .lock = PTHREAD_MUTEX_INITIALIZER})

// `f` is NULL unless the request failed.
void log_request(const server_log *log, const char *method, const char *path, int status, const api_error *f,
                 double seconds);
