#include "text_input.h"

#include "base/size.h"
#include "format/tokens.h"
#include "text/utf8.h"

#include <string.h>

#define KEY WF_TOKENIZER_KEY

// clang-format off
static const char *const CONTROLS[] = {
    "<eos>", "<|im_start|>", "<|python_tag|>", "[TOOL_CALLS]", "[CALL_ID]", "[ARGS]", "[THINK]", "[/THINK]",
    "<|tool_call_start|>", "<|tool_call_end|>", "<|tool_call>", "<tool_call|>", "<|\"|>", "<|channel>",
    "<channel|>", "<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>", "<|call|>",
    "<|return|>"};
static const char *const PIECES[] = {
    "<think>", "</think>", "<tool_call>", "</tool_call>", "ab", "aaaaaaaaaaaaaaaaaa", "é", "中", "😀", "é中a",
    "\u2028", "12", "0.", "{\"", "\":", "\",\"", "\"}", "}}", "],", "\\n", "\\u00", "true", "null", ">\n", "\n</"};
// clang-format on

enum { FIRST_PIECE = END_TOKEN + WF_COUNT(CONTROLS), N_TOKENS = FIRST_PIECE + WF_COUNT(PIECES) };

const vocabulary *small_vocabulary(void) {
    static vocabulary v;
    if (v.index) return &v;
    static char bytes[END_TOKEN][sizeof "<0x00>"];
    static wf_string spellings[N_TOKENS];
    static int32_t types[N_TOKENS];
    static const float scores[N_TOKENS];
    for (unsigned i = 0; i < N_TOKENS; i++) {
        if (i < END_TOKEN) snprintf(bytes[i], sizeof bytes[i], "<0x%02X>", i);
        const char *text = i < END_TOKEN     ? bytes[i]
                           : i < FIRST_PIECE ? CONTROLS[i - END_TOKEN]
                                             : PIECES[i - FIRST_PIECE];
        spellings[i] = (wf_string){text, strlen(text)};
        types[i] = i < END_TOKEN ? WF_TOKEN_BYTE : i < FIRST_PIECE ? WF_TOKEN_CONTROL : WF_TOKEN_USER_DEFINED;
    }
    wf_metadata *m = v.metadata = wf_metadata_new();
    REQUIRE(m && wf_metadata_set_text(m, KEY("model"), "llama", NULL) == WEFT_OK);
    REQUIRE(wf_metadata_set_strings(m, KEY("tokens"), spellings, N_TOKENS, NULL) == WEFT_OK);
    REQUIRE(wf_metadata_set_ints(m, KEY("token_type"), types, N_TOKENS, NULL) == WEFT_OK);
    REQUIRE(wf_metadata_set_floats(m, KEY("scores"), scores, N_TOKENS, NULL) == WEFT_OK);
    REQUIRE(wf_metadata_set_bool(m, KEY("add_space_prefix"), false, NULL) == WEFT_OK);
    REQUIRE(wf_metadata_set_u32(m, KEY("eos_token_id"), END_TOKEN, NULL) == WEFT_OK);
    REQUIRE(wf_metadata_set_u32(m, KEY("bos_token_id"), END_TOKEN + 1, NULL) == WEFT_OK);
    REQUIRE(wf_tokenizer_new(&v.tokenizer, m, NULL) == WEFT_OK);
    REQUIRE(wf_token_index_new(&v.index, v.tokenizer, NULL) == WEFT_OK);
    return &v;
}

two_texts split_input(const uint8_t *data, size_t size) {
    two_texts texts = {strndup((const char *)data, size), NULL};
    REQUIRE(texts.first);
    const size_t n_used = strlen(texts.first) + 1;
    if (n_used <= size) texts.second = strndup((const char *)data + n_used, size - n_used);
    return texts;
}

void free_texts(two_texts texts) {
    free(texts.first);
    free(texts.second);
}

void require_refusal(weft_status status, const weft_error *err) {
    REQUIRE(status == WEFT_BAD_ARGUMENT || status == WEFT_UNSUPPORTED);
    const size_t n_bytes = strlen(err->message);
    REQUIRE(err->status == status && n_bytes > 0);
    REQUIRE(wf_utf8_valid_prefix(err->message, n_bytes) == n_bytes);
}
