// Clients hand a `context` back unread. Ollama's holds tokens, which cannot be put through a template again.
// This one holds the conversation's JSON, three bytes to a number, and so is about as long.
#include "server/api/ollama/ollama.h"

enum { BYTES_IN_A_NUMBER = 3 };

json_t *ollama_pack_context(json_t *turns) {
    char *text = wf_json_dump(turns, JSON_COMPACT);
    if (!text) return NULL;
    json_t *numbers = json_array();
    for (const char *at = text; *at;) {
        json_int_t number = 0;
        for (size_t i = 0; i < BYTES_IN_A_NUMBER; i++) number = number << 8 | (*at ? (uint8_t)*at++ : ' ');
        numbers = json_appended(numbers, json_integer(number));
    }
    free(text);
    return numbers;
}

static bool is_conversation(json_t *turns) {
    const char *role, *content;
    size_t n_bytes;
    for (size_t i = 0; i < json_array_size(turns); i++)
        TRY(json_unpack(json_array_get(turns, i), "{s:s, s:s%}", "role", &role, "content", &content,
                        &n_bytes) == 0);
    return json_is_array(turns);
}

bool ollama_unpack_context(json_t **turns, wf_field context) {
    const size_t n_bytes = BYTES_IN_A_NUMBER * json_array_size(context.json);
    TRY(wf_expect_array(context));
    if (n_bytes == 0) return (*turns = json_array()) || fail_memory(context.error);
    char *text = malloc(n_bytes);
    if (!text) return fail_memory(context.error);
    for (size_t at = 0; at < n_bytes; at++) {
        const json_t *number = json_array_get(context.json, at / BYTES_IN_A_NUMBER);
        text[at] = (char)((uint64_t)json_integer_value(number) >>
                          8 * (BYTES_IN_A_NUMBER - 1 - at % BYTES_IN_A_NUMBER));
    }
    const weft_status status = wf_json_parse(turns, text, n_bytes, 0, "the context", NULL);
    free(text);
    if (status == WEFT_NO_MEMORY) return fail_memory(context.error);
    return (status == WEFT_OK && is_conversation(*turns)) ||
           refuse_field(context,
                        "must be the whole 'context' of an earlier reply from weft; or use /api/chat");
}
