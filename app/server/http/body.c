#include "server/http/body.h"

#include <ctype.h>
#include <string.h>

enum { ESCAPE_BYTES = 6 };

// Whether a \u escape is at `at`, of a surrogate whose second digit is among `digits`.
static bool is_surrogate(const char *at, const char *end, const char *digits) {
    return end - at >= ESCAPE_BYTES && at[0] == '\\' && at[1] == 'u' && (at[2] == 'd' || at[2] == 'D') &&
           at[3] && strchr(digits, at[3]) && isxdigit((unsigned char)at[4]) && isxdigit((unsigned char)at[5]);
}

// Returns the string's closing quote, or `end`. JavaScript clients cut texts between the halves of a
// character, which jansson would refuse, so a lone half becomes U+FFFD.
static char *mend_string(char *at, char *end) {
    static const char HIGH[] = "89abAB", LOW[] = "cdefCDEF", REPLACEMENT[4] = {'f', 'f', 'f', 'd'};
    for (; at < end && *at != '"'; at++) {
        if (*at != '\\' || at + 1 == end) continue;
        if (is_surrogate(at, end, HIGH) && is_surrogate(at + ESCAPE_BYTES, end, LOW))
            at += ESCAPE_BYTES;
        else if (is_surrogate(at, end, HIGH) || is_surrogate(at, end, LOW))
            memcpy(at + 2, REPLACEMENT, sizeof REPLACEMENT);
        at++;
    }
    return at;
}

static char *after_all(char *at, const char *end, const char *letters) {
    while (at < end && *at && strchr(letters, *at)) at++;
    return at;
}

// Returns the number's last character. Schemas bound unsigned fields by 2^64 - 1, which jansson would refuse,
// so such an integer becomes a real: its last two digits are beyond a double's precision anyway.
static char *mend_number(char *at, const char *end) {
    static const char LARGEST[] = "9223372036854775807", LEAST[] = "9223372036854775808";
    const char *bound = *at == '-' ? LEAST : LARGEST;
    char *digits = at + (*at == '-'), *after = after_all(at, end, "0123456789+-.eE");
    const size_t n = (size_t)(after - digits), n_bound = strlen(bound);
    const bool overflows = n > n_bound || (n == n_bound && memcmp(digits, bound, n) > 0);
    if (overflows && after_all(digits, end, "0123456789") == after) {
        after[-2] = 'e';
        after[-1] = '2';
    }
    return after - 1;
}

// Counts the values inside the outermost, and one more for each empty array or object.
static bool prepare(char *at, char *end, size_t *n_values, api_error *f) {
    for (long depth = 0; at < end; at++) {
        if (*at == '"' && (at = mend_string(at + 1, end)) == end) break;
        if (*at == '-' || isdigit((unsigned char)*at)) at = mend_number(at, end);
        const bool opens = *at == '{' || *at == '[';
        depth += opens - (*at == '}' || *at == ']');
        *n_values += opens || *at == ',';
        if (depth > MAX_JSON_DEPTH)
            return refuse(f, NULL, "the request's JSON is nested more than %d deep", MAX_JSON_DEPTH);
        if (*n_values > MAX_JSON_VALUES)
            return fail(f, STATUS_TOO_LARGE, NULL, "the request's JSON has more than %d values",
                        MAX_JSON_VALUES);
    }
    return true;
}

bool parse_json(json_t **out, char *bytes, size_t n_bytes, reservation *memory, api_error *f) {
    size_t n_values = 0;
    TRY(reserve_memory(memory, n_bytes, BODY_BYTE_COST, NULL, f) &&
        prepare(bytes, bytes + n_bytes, &n_values, f));
    TRY(reserve_memory(memory, n_values, BODY_VALUE_COST, NULL, f));
    json_error_t error;
    *out = wf_json_load(bytes, n_bytes, JSON_ALLOW_NUL | JSON_DECODE_ANY, &error);
    if (!*out && wf_json_lacked_memory(&error)) return fail_memory(f);
    return *out ||
           refuse(f, NULL, "the request's body is not JSON: %s, at byte %d", error.text, error.position);
}

bool parse_body(json_t **out, char *bytes, size_t n_bytes, reservation *memory, api_error *f) {
    if (n_bytes == 0) return refuse(f, NULL, "the request has no body; send a JSON object");
    const size_t n_mark = n_bytes >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    TRY(parse_json(out, bytes + n_mark, n_bytes - n_mark, memory, f));
    return json_is_object(*out) || refuse(f, NULL, "the request's body must be a JSON object");
}
