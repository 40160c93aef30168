// Serves the chat page: the files of page/, which the build puts into the program.
#include "server/routes.h"

#include <string.h>

typedef struct {
    const char *name;
    const unsigned char *bytes;
    size_t n_bytes;
} page_file;

static const page_file FILES[] = {
#include "page_files.inc"
};

// Only this server's own files and API; no inline script or style, no HTML from strings, and no framing.
static const char POLICY[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *content_type(const char *name) {
    const char *extension = strrchr(name, '.');
    if (strcmp(extension, ".js") == 0) return "text/javascript; charset=utf-8";
    if (strcmp(extension, ".css") == 0) return "text/css; charset=utf-8";
    if (strcmp(extension, ".svg") == 0) return "image/svg+xml";
    return "text/html; charset=utf-8";
}

static bool send_file(call *c, const char *name) {
    for (const page_file *file = FILES; file < FILES + WF_COUNT(FILES); file++) {
        if (strcmp(file->name, name) != 0) continue;
        exchange_add_header(c->exchange, "Content-Security-Policy", POLICY);
        exchange_add_header(c->exchange, "X-Content-Type-Options", "nosniff");
        exchange_add_header(c->exchange, "Cache-Control", "no-cache"); // lest two versions' modules meet
        exchange_reply(c->exchange, STATUS_OK, content_type(name), (const char *)file->bytes, file->n_bytes);
        return true;
    }
    return fail(&c->error, STATUS_NOT_FOUND, NULL, "the chat page has no such file");
}

static bool get_page(call *c) { return send_file(c, "index.html"); }

static bool get_part(call *c) { return send_file(c, c->tail); }

enum { PAGE_FLAGS = ROUTE_PUBLIC | ROUTE_INSTANT | ROUTE_PAGE };

const route PAGE_ROUTES[] = {
    {"GET", "/", get_page, PAGE_FLAGS, NULL},
    {"GET", "/page/*", get_part, PAGE_FLAGS, NULL},
    {0},
};
