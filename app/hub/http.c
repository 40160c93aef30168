#include "hub/http.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

// A try that gets further than any before it counts towards MAX_TRIES only.
enum { MAX_FRUITLESS_TRIES = 4, MAX_TRIES = 100, MAX_REDIRECTS = 10, MAX_RETRY_AFTER_SECONDS = 30 };
enum { MAX_HEADER_KIB = 256 }; // older versions of libcurl keep any number of headers
enum { MAX_RATE_LIMIT_SECONDS = 301, NOTABLE_WAIT_SECONDS = 2 }; // the hub counts requests for five minutes
static const double FIRST_PAUSE_SECONDS = 0.25;

// One request and its reply.
typedef struct {
    hub_body *body;
    CURL *curl;
    const hub_repo *repo;
    weft_error *err;
    weft_status status; // why a callback stopped the transfer
    double last_heard;
    size_t n_header_bytes;
    uint64_t range_start; // from Content-Range
    bool sent_token, gated, body_started, bad_range, stalled;
    bool may_retry;
    curl_off_t retry_after_seconds, rate_limit_seconds;
} exchange;

static long reply_code(const exchange *x) {
    long code = 0;
    curl_easy_getinfo(x->curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

// `links` is a list of: <ADDRESS>; rel="NAME"
static void find_next_page(char out[PATH_MAX], const char *links) {
    for (const char *open = strchr(links, '<'), *next; open; open = next) {
        const char *close = strchr(open, '>');
        if (!close) return;
        next = strchr(close, '<');
        const char *relation = strstr(close, "rel=\"next\"");
        if (relation && (!next || relation < next))
            snprintf(out, PATH_MAX, "%.*s", (int)(close - open - 1), open + 1);
    }
}

// `limits` is a list of: "NAME";r=REQUESTS_LEFT;t=SECONDS. The seconds are rounded down, so one is added.
static curl_off_t seconds_to_reset(const char *limits) {
    long longest = 0;
    for (const char *item = limits; item; item = strchr(item + 1, ',')) {
        long n_left = -1, seconds = -1;
        for (const char *at = item; *(at += 1 + strcspn(at + 1, ";,")) == ';';) {
            const char *key = at + 1 + strspn(at + 1, " ");
            if (starts_with(key, "r=")) n_left = strtol(key + 2, NULL, 10);
            if (starts_with(key, "t=")) seconds = strtol(key + 2, NULL, 10);
        }
        if (n_left == 0 && seconds >= longest && seconds < LONG_MAX) longest = seconds + 1;
    }
    return longest;
}

static size_t on_header(const char *bytes, size_t one, size_t n_bytes, void *user) {
    exchange *x = user;
    if ((x->n_header_bytes += n_bytes) > MAX_HEADER_KIB << 10) {
        x->status = wf_fail(x->err, WEFT_IO, "the reply has over %d KiB of headers", MAX_HEADER_KIB);
        return 0;
    }
    char line[2 * PATH_MAX];
    snprintf(line, sizeof line, "%.*s", (int)n_bytes, bytes);
    if (starts_with(line, "link:")) find_next_page(x->body->next_page, line);
    if (starts_with(line, "x-error-code:")) x->gated = strstr(line, "GatedRepo") != NULL;
    if (starts_with(line, "ratelimit:")) x->rate_limit_seconds = seconds_to_reset(line);
    if (starts_with(line, "content-range:"))
        x->range_start = strtoull(line + strcspn(line, "0123456789"), NULL, 10);
    x->last_heard = wf_seconds();
    return one * n_bytes;
}

static size_t on_body(const char *bytes, size_t one, size_t n_bytes, void *user) {
    exchange *x = user;
    hub_body *body = x->body;
    const long code = reply_code(x);
    if (code != 200 && code != 206) return one * n_bytes; // dropped, so an endless one counts as a stall
    if (!x->body_started && code == 200) body->offset = 0;
    if (!x->body_started && code == 206) x->bad_range = x->range_start != body->offset;
    if (x->bad_range) return 0;
    x->body_started = true;
    x->status = body->write(body->user, body->offset, bytes, n_bytes, x->err);
    if (x->status != WEFT_OK) return 0;
    body->offset += n_bytes;
    x->last_heard = wf_seconds();
    return one * n_bytes;
}

static weft_status report(const hub_repo *repo, const hub_body *body, weft_error *err) {
    return hub_report(repo, body->label, body->size ? body->offset : 0, body->size, err);
}

static int on_tick(void *user, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    exchange *x = user;
    if (x->status == WEFT_OK) x->status = report(x->repo, x->body, x->err);
    x->stalled = wf_seconds() - x->last_heard > x->repo->stall_seconds;
    return x->status != WEFT_OK || x->stalled;
}

// The length of scheme://host:port.
static size_t origin_length(const char *url) {
    const char *separator = strstr(url, "://");
    return separator ? (size_t)(separator - url) + 3 + strcspn(separator + 3, "/?#") : 0;
}

static bool is_at_hub(const hub_repo *repo, const char *url) {
    const size_t length = origin_length(repo->endpoint);
    return origin_length(url) == length && strncasecmp(url, repo->endpoint, length) == 0;
}

static void configure(exchange *x, const char *url) {
    CURL *curl = x->curl;
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "weft/" WEFT_VERSION);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, x);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, x);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, x);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L); // the process has other threads, and ignores SIGPIPE itself
    const char *bundle = getenv("CURL_CA_BUNDLE"); // the curl command reads these; the library does not
    if (!bundle || !*bundle) bundle = getenv("SSL_CERT_FILE");
    if (bundle && *bundle) curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    x->sent_token = x->repo->token[0] && is_at_hub(x->repo, url);
    if (x->sent_token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, x->repo->token);
    }
    if (x->body->offset > 0) {
        char range[32];
        snprintf(range, sizeof range, "%" PRIu64 "-", x->body->offset);
        curl_easy_setopt(curl, CURLOPT_RANGE, range);
    }
}

static const char *explain_refusal(const exchange *x, long code) {
    if (x->repo->withholds_token && (x->gated || code == 401))
        return "the repo is absent or needs a token, and HF_HUB_DISABLE_IMPLICIT_TOKEN keeps yours from "
               "being sent";
    if (x->gated) return HUB_GATED_ADVICE;
    switch (code) {
    case 401:
        return x->sent_token ? "the hub refused the token; check HF_TOKEN and the repo's name"
                             : "no such repo, or it is private; check the name, or set HF_TOKEN";
    case 403: return "access denied";
    case 404: return "not found on the hub";
    case 429: return "too many requests; try again later";
    default: return code >= 500 ? "the server failed; try again later" : "unexpected reply";
    }
}

static weft_status judge_reply(exchange *x) {
    const long code = reply_code(x);
    if (code != 200 && code != 206) {
        curl_easy_getinfo(x->curl, CURLINFO_RETRY_AFTER, &x->retry_after_seconds);
        const bool is_limited = code == 429 && x->rate_limit_seconds > 0;
        if (is_limited) x->retry_after_seconds = x->rate_limit_seconds;
        const bool is_long =
            x->retry_after_seconds > (is_limited ? MAX_RATE_LIMIT_SECONDS : MAX_RETRY_AFTER_SECONDS);
        x->may_retry = (code == 408 || code == 429 || code >= 500) && !is_long;
        if (is_long)
            return wf_fail(x->err, WEFT_IO, "%s (HTTP %ld, with a wait of %lld s)", explain_refusal(x, code),
                           code, (long long)x->retry_after_seconds);
        return wf_fail(x->err, WEFT_IO, "%s (HTTP %ld)", explain_refusal(x, code), code);
    }
    x->may_retry = x->body->offset < x->body->size;
    return x->may_retry ? wf_fail(x->err, WEFT_IO, "the download was cut short") : WEFT_OK;
}

static weft_status judge_transfer(exchange *x, CURLcode result, const char *url) {
    if (x->status != WEFT_OK) return x->status;
    if (x->bad_range || reply_code(x) == 416) {
        x->body->offset = 0;
        x->may_retry = true;
        return wf_fail(x->err, WEFT_IO, "the server sent the wrong part of the file");
    }
    if (result == CURLE_OK) return judge_reply(x);
    const int n_origin = (int)origin_length(url); // the rest may hold a signature
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return wf_fail(x->err, WEFT_IO, "cannot verify the certificate of %.*s (%s); see CURL_CA_BUNDLE",
                       n_origin, url, curl_easy_strerror(result));
    x->may_retry = true;
    if (x->stalled)
        return wf_fail(x->err, WEFT_IO, "timed out: nothing came from %.*s for %g s", n_origin, url,
                       x->repo->stall_seconds);
    if (x->body_started)
        return wf_fail(x->err, WEFT_IO, "the download was cut short (%s)", curl_easy_strerror(result));
    return wf_fail(x->err, WEFT_IO, "cannot reach %.*s (%s)", n_origin, url, curl_easy_strerror(result));
}

// Sets `*redirect`, for the caller to free, if the reply is one.
static weft_status request(char **redirect, exchange *x, const char *url) {
    *x = (exchange){
        .body = x->body, .curl = x->curl, .repo = x->repo, .err = x->err, .last_heard = wf_seconds()};
    if (!starts_with(url, "https://") &&
        !(starts_with(url, "http://") && starts_with(x->repo->endpoint, "http://")))
        return wf_fail(x->err, WEFT_IO, "the hub pointed to an address that is not https");
    x->body->next_page[0] = '\0';
    configure(x, url);
    const CURLcode result = curl_easy_perform(x->curl);
    const char *location = NULL;
    if (result == CURLE_OK) curl_easy_getinfo(x->curl, CURLINFO_REDIRECT_URL, &location);
    if (!location) return judge_transfer(x, result, url);
    *redirect = strdup(location);
    return *redirect ? WEFT_OK : wf_fail_memory(x->err, "following a redirect");
}

// Redirects are followed here and not by libcurl, whose rule for passing on a token depends on its version.
static weft_status follow_redirects(exchange *x, const char *first_url) {
    char *url = NULL;
    for (int i = 0; i <= MAX_REDIRECTS; i++) {
        char *redirect = NULL;
        const weft_status status = request(&redirect, x, url ? url : first_url);
        free(url);
        if (!redirect) return status;
        url = redirect;
    }
    free(url);
    return wf_fail(x->err, WEFT_IO, "too many redirects: over %d", MAX_REDIRECTS);
}

static weft_status pause_for(double seconds, const exchange *x) {
    for (const double end = wf_seconds() + seconds; wf_seconds() < end; usleep(50000))
        WF_TRY(report(x->repo, x->body, x->err));
    return WEFT_OK;
}

weft_status hub_get(hub_body *body, CURL *curl, const hub_repo *repo, const char *url, weft_error *err) {
    exchange x = {.body = body, .curl = curl, .repo = repo, .err = err};
    uint64_t furthest = body->offset;
    for (int n_tries = 1, n_fruitless = 0;; n_tries++) {
        const weft_status status = follow_redirects(&x, url);
        if (status == WEFT_OK) return report(repo, body, err);
        if (body->size == 0 || body->offset == body->size) body->offset = 0; // no range is left to ask for
        n_fruitless = body->offset > furthest ? 0 : n_fruitless + 1;
        if (body->offset > furthest) furthest = body->offset;
        if (!x.may_retry || n_fruitless == MAX_FRUITLESS_TRIES || n_tries == MAX_TRIES) return status;
        const double backoff = FIRST_PAUSE_SECONDS * (1 << n_fruitless) / 2;
        if (x.retry_after_seconds > NOTABLE_WAIT_SECONDS && repo->options.notice) {
            char message[64];
            snprintf(message, sizeof message, "the hub asks for a wait of %lld s",
                     (long long)x.retry_after_seconds);
            repo->options.notice(repo->options.progress_user, message);
        }
        WF_TRY(pause_for(x.retry_after_seconds > 0 ? (double)x.retry_after_seconds : backoff, &x));
    }
}
