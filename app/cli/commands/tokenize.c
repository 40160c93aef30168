// weft tokenize: shows a text's tokens, or the text of some tokens.
#include "cli/load.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"
#include "format/json/json.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static void print_pieces(const weft_model *model, const weft_token *tokens, size_t n) {
    for (size_t i = 0; i < n; i++) {
        size_t n_bytes = 0;
        const char *bytes = weft_token_text(model, tokens[i], &n_bytes);
        printf("%6" PRId32 " -> '", tokens[i]);
        print_escaped(bytes, n_bytes);
        puts("'");
    }
}

static unsigned flags_of(const settings *s) {
    return (s->no_bos ? 0 : WEFT_ADD_SPECIAL) | (s->no_parse_special ? 0 : WEFT_PARSE_SPECIAL);
}

static weft_status print_tokens(const weft_model *model, const input_text *text, const settings *s,
                                weft_error *err) {
    weft_token *tokens;
    size_t n;
    WF_TRY(weft_tokenize(model, text->bytes, text->n_bytes, flags_of(s), &tokens, &n, err));
    if (s->ids)
        print_ids(tokens, n);
    else
        print_pieces(model, tokens, n);
    weft_free(tokens);
    return WEFT_OK;
}

static weft_status read_ids(weft_token *tokens, const json_t *array, weft_error *err) {
    if (!json_is_array(array))
        return wf_fail(err, WEFT_BAD_ARGUMENT, "--decode reads a JSON array of ids, such as [1, 2]");
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        const json_int_t id = json_integer_value(item);
        if (!json_is_integer(item) || id < INT32_MIN || id > INT32_MAX)
            return wf_fail(err, WEFT_BAD_ARGUMENT, "item %zu of the array is not a token's id", i + 1);
        tokens[i] = (weft_token)id;
    }
    return WEFT_OK;
}

static weft_status print_text(const weft_model *model, const weft_token *tokens, size_t n, const settings *s,
                              weft_error *err) {
    char *text;
    size_t n_bytes;
    WF_TRY(weft_detokenize(model, tokens, n, flags_of(s), &text, &n_bytes, err));
    print_exactly(text, n_bytes);
    weft_free(text);
    return WEFT_OK;
}

static weft_status decode(const weft_model *model, const input_text *json, const settings *s,
                          weft_error *err) {
    json_t *array;
    WF_TRY(wf_json_parse(&array, json->bytes, json->n_bytes, WF_JSON_LARGE,
                         "the input of --decode, a JSON array of ids,", err));
    const size_t n = json_array_size(array);
    weft_token *tokens = calloc(n + 1, sizeof *tokens);
    weft_status status = tokens ? read_ids(tokens, array, err) : wf_fail_memory(err, "reading the ids");
    if (status == WEFT_OK) status = print_text(model, tokens, n, s, err);
    free(tokens);
    json_decref(array);
    return status;
}

static weft_status run(const settings *s, weft_error *err) {
    model_name name;
    WF_TRY(named_model(&name, s, err));
    if (!has_input(s)) return usage_error(err, "no text: give -p, -f or --stdin");
    if (s->decode && s->ids) return usage_error(err, "give only one of --ids and --decode");
    const weft_model_options options = {.size = sizeof options, .tokenizer_only = true};
    input_text text;
    weft_model *model = NULL;
    weft_status status = (s->decode ? read_prompt : read_input)(&text, s, !s->no_escape, err);
    if (status == WEFT_OK) status = open_model(&model, name, &options, err);
    if (status == WEFT_OK) status = (s->decode ? decode : print_tokens)(model, &text, s, err);
    weft_model_free(model);
    free(text.bytes);
    return status;
}

const command tokenize_command = {
    .name = "tokenize",
    .scope = TOKENIZE,
    .operands = "",
    .summary = "Show the tokens of a text, or the text of tokens",
    .details =
        "No weights are loaded, so a file with only a vocabulary will do. A file is tokenized byte for "
        "byte, with its final newline.",
    .example = "weft tokenize -m model.gguf -p \"Hello, world\" --ids",
    .run = run,
};
