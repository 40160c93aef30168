// A request's line and headers. They read the same whole as in pieces, and the input stays as it was.
#include "fuzz.h"
#include "server/http/body.h"
#include "server/http/head.h"

#include <string.h>
#include <sys/queue.h>

static void read_in_pieces(request_head *h, const uint8_t *bytes, size_t n_bytes, size_t piece) {
    struct evbuffer *input = evbuffer_new();
    for (size_t at = 0; at < n_bytes; at += piece) {
        const size_t n = wf_min(piece, n_bytes - at);
        REQUIRE(evbuffer_add(input, bytes + at, n) == 0 && head_read(h, input, n));
    }
    REQUIRE(evbuffer_get_length(input) == n_bytes);
    evbuffer_free(input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0 || size > MAX_HEADER_BYTES) return 0;
    request_head whole = {0}, pieces = {0};
    read_in_pieces(&whole, data, size, size);
    read_in_pieces(&pieces, data, size, 1 + data[size - 1] % 16);
    REQUIRE(whole.is_whole == pieces.is_whole && strcmp(whole.path, pieces.path) == 0);
    const struct evkeyval *a = TAILQ_FIRST(&whole.headers), *b = TAILQ_FIRST(&pieces.headers);
    for (; a && b; a = TAILQ_NEXT(a, next), b = TAILQ_NEXT(b, next))
        REQUIRE(strcmp(a->key, b->key) == 0 && strcmp(a->value, b->value) == 0 && !strchr(a->value, '\n'));
    REQUIRE(!a && !b);
    head_clear(&whole);
    head_clear(&pieces);
    return 0;
}
