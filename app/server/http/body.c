#include "server/http/body.h"

bool parse_json(json_t **out, const char *bytes, size_t n_bytes, reservation *memory, api_error *f) {
    size_t n_values = 0;
    weft_error err;
    TRY(reserve_memory(memory, n_bytes, BODY_BYTE_COST, NULL, f));
    const weft_status status = wf_json_check(&n_values, bytes, n_bytes, "the request's body", &err);
    if (n_values > WF_JSON_MAX_VALUES) return fail(f, STATUS_TOO_LARGE, NULL, "%s", err.message);
    if (status != WEFT_OK) return fail_error(&f->cause, NULL, &err);
    TRY(reserve_memory(memory, n_values, BODY_VALUE_COST, NULL, f));
    return wf_json_parse(out, bytes, n_bytes, 0, "the request's body", &err) == WEFT_OK ||
           fail_error(&f->cause, NULL, &err);
}

bool parse_body(json_t **out, const char *bytes, size_t n_bytes, reservation *memory, api_error *f) {
    if (n_bytes == 0) return refuse(&f->cause, NULL, "the request has no body; send a JSON object");
    TRY(parse_json(out, bytes, n_bytes, memory, f));
    return json_is_object(*out) || refuse(&f->cause, NULL, "the request's body must be a JSON object");
}
