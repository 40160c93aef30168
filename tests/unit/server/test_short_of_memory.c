// Each of jansson's allocations in a request fails in turn. The reply is then a 500 or none, and never one
// that looks right.
#include "in_process.h"

#undef fail // cmocka has its own
#include "unit.h"

#define TOOL "\"name\": \"f\", \"description\": \"\", "
#define SCHEMA "{\"properties\": {\"a\": {\"const\": 0.12345678901234567}}}"
#define ASKING "\"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}], \"max_tokens\": 1"

static void sweep(local_server *s, const char *path, const char *body) {
    size_t failing = 0;
    for (bool has_failed = true; has_failed;) {
        local_reply r;
        has_failed = local_request(&r, s, "POST", path, body, strlen(body), ++failing);
        const bool is_right =
            has_failed ? r.is_dropped || r.status == STATUS_INTERNAL : !r.is_dropped && r.status == STATUS_OK;
        if (!is_right) fail_msg("%s, allocation %zu: %d %s", path, failing, r.status, r.text.bytes);
        free(r.text.bytes);
    }
    assert_true(failing > 10);
}

static void every_api_that_generates(void **state) {
    (void)state;
    local_server s;
    local_server_open(&s, WEFT_FIXTURES "/tiny-qwen3", "{{ messages[-1].content }}", 512);
    sweep(&s, "/v1/chat/completions", "{" ASKING ", \"logprobs\": true, \"json_schema\": " SCHEMA "}");
    sweep(&s, "/v1/completions", "{\"prompt\": [5], \"max_tokens\": 1, \"logprobs\": 1, \"stream\": true}");
    sweep(&s, "/completion", "{\"prompt\": \"a\", \"n_predict\": 1, \"response_fields\": [\"content\"]}");
    sweep(&s, "/v1/messages", "{" ASKING ", \"system\": \"a\", \"thinking\": {\"type\": \"enabled\"}}");
    sweep(&s, "/v1/messages/count_tokens",
          "{" ASKING ", \"tools\": [{" TOOL "\"input_schema\": " SCHEMA "}]}");
    sweep(&s, "/api/chat",
          "{\"messages\": [{\"role\": \"assistant\", \"tool_calls\": [{\"function\": {\"name\": \"f\"}}]}, "
          "{\"role\": \"tool\"}, {\"role\": \"user\"}], \"truncate\": true, \"options\": {\"num_predict\": "
          "1}}");
    sweep(&s, "/api/generate", "{\"prompt\": \"a\", \"system\": \"b\", \"options\": {\"num_predict\": 1}}");
    sweep(&s, "/api/show", "{}");
    sweep(&s, "/v1/responses", "{\"input\": \"a\", \"max_output_tokens\": 1, \"stream\": true}");
    sweep(&s, "/v1/chat/completions",
          "{" ASKING ", \"options\": {\"think\": true}, \"tools\": [{\"type\": \"custom\", \"custom\": {" TOOL
          "\"format\": {\"grammar\": {\"definition\": \"start: /a/\"}}}}]}");
    sweep(&s, "/v1/responses/input_tokens",
          "{\"input\": [{\"type\": \"clock_call\", \"id\": \"c\"}, {\"type\": \"clock_call_output\", "
          "\"output\": []}], "
          "\"tools\": [{" TOOL "\"type\": \"custom\"}], \"truncation\": \"auto\"}");
    sweep(&s, "/tokenize", "{\"content\": \"ab\", \"with_pieces\": true}");
    local_server_close(&s);
}

static void embeddings_and_reranking(void **state) {
    (void)state;
    local_server s;
    local_server_open(&s, WEFT_FIXTURES "/encoders/bert", NULL, 64);
    sweep(&s, "/v1/embeddings", "{\"input\": \"a\", \"dimensions\": 2}");
    local_server_close(&s);
    local_server_open(&s, WEFT_FIXTURES "/encoders/bert-reranker", NULL, 64);
    sweep(&s, "/v1/rerank", "{\"query\": \"a\", \"documents\": [\"b\"], \"return_documents\": true}");
    local_server_close(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_api_that_generates),
        cmocka_unit_test(embeddings_and_reranking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
