#include "server/http/listener.h"

#include "format/file.h"

#include <errno.h>
#include <event2/util.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

// Returns an errno, or 0.
static int listen_at(listener *l, const struct sockaddr *address, socklen_t n_bytes) {
    const int fd = socket(address->sa_family, SOCK_STREAM, 0);
    if (fd < 0) return errno;
    if (evutil_make_listen_socket_reuseable(fd) == 0 && evutil_make_socket_nonblocking(fd) == 0 &&
        bind(fd, address, n_bytes) == 0 && listen(fd, SOMAXCONN) == 0) {
        l->socket = fd;
        return 0;
    }
    const int failure = errno;
    close(fd);
    return failure;
}

// A killed server leaves its socket's file behind.
static bool is_abandoned(const struct sockaddr_un *address) {
    struct stat file;
    if (lstat(address->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) return false;
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0) return false;
    const bool is_refused =
        connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED;
    close(fd);
    return is_refused;
}

static weft_status open_unix(listener *l, const char *path, weft_error *err) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int failure = ENAMETOOLONG;
    if (strlen(path) < sizeof address.sun_path) {
        memcpy(address.sun_path, path, strlen(path) + 1);
        if (is_abandoned(&address)) unlink(path);
        failure = listen_at(l, (const struct sockaddr *)&address, sizeof address);
    }
    if (failure) return wf_fail(err, WEFT_IO, "cannot listen on '%s': %s", path, strerror(failure));
    l->path = path;
    l->is_loopback = true;
    snprintf(l->url, sizeof l->url, "unix:%s", path);
    return WEFT_OK;
}

static weft_status describe(listener *l, weft_error *err) {
    struct sockaddr_storage address = {0};
    socklen_t n_bytes = sizeof address;
    char host[128], port[8];
    if (getsockname(l->socket, (struct sockaddr *)&address, &n_bytes) != 0 ||
        getnameinfo((struct sockaddr *)&address, n_bytes, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return wf_fail(err, WEFT_IO, "cannot tell the server's own address: %s", strerror(errno));
    l->is_loopback = !strncmp(host, "127.", 4) || !strcmp(host, "::1") || !strncmp(host, "::ffff:127.", 11);
    snprintf(l->url, sizeof l->url, address.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host,
             port);
    return WEFT_OK;
}

weft_status listener_open(listener *l, const char *host, size_t port, weft_error *err) {
    *l = (listener){.socket = -1};
    if (wf_name_ends_with(host, ".sock")) return open_unix(l, host, err);
    char service[24];
    snprintf(service, sizeof service, "%zu", port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    const int code = getaddrinfo(host, service, &hints, &found);
    if (code != 0)
        return wf_fail(err, WEFT_IO, "cannot listen on '%s' (--host): %s", host, gai_strerror(code));
    // With a name for both families, IPv4 is the one that clients are sure to try.
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found->ai_next; other; other = other->ai_next)
        if (chosen->ai_family != AF_INET && other->ai_family == AF_INET) chosen = other;
    const int failure = listen_at(l, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    if (!failure) return describe(l, err);
    return wf_fail(err, WEFT_IO, "cannot listen on %s, port %zu: %s; choose another with --host or --port",
                   host, port, strerror(failure));
}

void listener_close(listener *l) {
    if (l->socket >= 0) close(l->socket);
    if (l->path) unlink(l->path);
    *l = (listener){.socket = -1};
}
