// It is lenient, since libevent reads the same bytes again, and refuses what is malformed.
#include "server/http/head.h"

#include "server/http/body.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

static void take_request_line(request_head *h, char *line) {
    h->method = strsep(&line, " ");
    h->path = line ? strsep(&line, " ?") : "";
}

static void take_header(request_head *h, char *line) {
    const char *name = strsep(&line, ":");
    if (!line) return;
    for (size_t n = strlen(line); n > 0 && strchr(" \t", line[n - 1]);) line[--n] = '\0';
    (void)evhttp_add_header(&h->headers, name, line + strspn(line, " \t"));
}

static bool copy_end(struct evbuffer *to, struct evbuffer *from, size_t n_added, size_t n_wanted) {
    struct evbuffer_ptr first;
    struct evbuffer_iovec space;
    if (evbuffer_ptr_set(from, &first, evbuffer_get_length(from) - n_added, EVBUFFER_PTR_SET) != 0 ||
        evbuffer_reserve_space(to, (ev_ssize_t)n_wanted, &space, 1) != 1)
        return false;
    space.iov_len = n_wanted;
    return evbuffer_copyout_from(from, &first, space.iov_base, n_wanted) >= 0 &&
           evbuffer_commit_space(to, &space, 1) == 0;
}

bool head_read(request_head *h, struct evbuffer *input, size_t n_added) {
    // libevent does not count line ends towards its limit.
    const size_t n_wanted = wf_min(n_added, (size_t)2 * MAX_HEADER_BYTES - h->n_bytes);
    if (!h->unread) {
        TRY((h->unread = evbuffer_new()));
        TAILQ_INIT(&h->headers);
        h->path = "";
    }
    TRY(n_wanted == 0 || copy_end(h->unread, input, n_added, n_wanted));
    h->n_bytes += n_wanted;
    for (char *line; !h->is_whole && (line = evbuffer_readln(h->unread, NULL, EVBUFFER_EOL_CRLF));) {
        if (!h->method) {
            take_request_line(h, line);
            continue;
        }
        h->is_whole = !*line;
        take_header(h, line);
        free(line);
    }
    h->is_whole |= n_wanted < n_added;
    return true;
}

void head_clear(request_head *h) {
    if (!h->unread) return;
    evbuffer_free(h->unread);
    evhttp_clear_headers(&h->headers);
    free(h->method);
    *h = (request_head){0};
}
