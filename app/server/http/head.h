// A request's line and headers, read as they arrive. libevent shows a request only once its body is whole.
#pragma once

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <stdbool.h>

// Starts zeroed.
typedef struct {
    struct evbuffer *unread;
    char *method;     // NULL until the first line is whole
    const char *path; // within `method`'s memory, without its query
    struct evkeyvalq headers;
    size_t n_bytes;
    bool is_whole;
} request_head;

// Reads on in the last `n_added` bytes of `input`, and leaves them there. False if memory has run out.
bool head_read(request_head *h, struct evbuffer *input, size_t n_added);
// Makes it as new.
void head_clear(request_head *h);
