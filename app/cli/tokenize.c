// weft tokenize: shows a text's tokens.
#include "input.h"
#include "load.h"
#include "terminal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void print_ids(const weft_token *tokens, size_t n) {
    putchar('[');
    for (size_t i = 0; i < n; i++) printf("%s%" PRId32, i ? ", " : "", tokens[i]);
    puts("]");
}

static void print_pieces(const weft_model *model, const weft_token *tokens, size_t n) {
    for (size_t i = 0; i < n; i++) {
        size_t n_bytes = 0;
        const char *bytes = weft_token_text(model, tokens[i], &n_bytes);
        printf("%6" PRId32 " -> '", tokens[i]);
        print_escaped(bytes, n_bytes);
        puts("'");
    }
}

static weft_status print_tokens(const weft_model *model, const input_text *text, const settings *s,
                                weft_error *err) {
    const unsigned flags =
        (s->no_bos ? 0 : WEFT_ADD_SPECIAL) | (s->no_parse_special ? 0 : WEFT_PARSE_SPECIAL);
    weft_token *tokens;
    size_t n;
    WF_TRY(weft_tokenize(model, text->bytes, text->n_bytes, flags, &tokens, &n, err));
    if (s->ids)
        print_ids(tokens, n);
    else
        print_pieces(model, tokens, n);
    weft_free(tokens);
    return WEFT_OK;
}

static weft_status run(const settings *s, weft_error *err) {
    model_name name;
    WF_TRY(named_model(&name, s, err));
    if (!has_input(s)) return usage_error(err, "no text: give -p, -f or --stdin");
    const weft_model_options options = {.size = sizeof options, .tokenizer_only = true};
    input_text text;
    weft_model *model = NULL;
    weft_status status = read_input(&text, s, !s->no_escape, err);
    if (status == WEFT_OK) status = open_model(&model, name, &options, err);
    if (status == WEFT_OK) status = print_tokens(model, &text, s, err);
    weft_model_free(model);
    free(text.bytes);
    return status;
}

const command tokenize_command = {
    .name = "tokenize",
    .scope = TOKENIZE,
    .operands = "",
    .summary = "Show the tokens of a text",
    .details =
        "No weights are loaded, so a file with only a vocabulary will do. A file is tokenized byte for "
        "byte, with its final newline.",
    .example = "weft tokenize -m model.gguf -p \"Hello, world\" --ids",
    .run = run,
};
