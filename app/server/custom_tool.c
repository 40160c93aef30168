#include "custom_tool.h"

#include "ask_parts.h"
#include "lark.h"

// It is compiled here only so that a fault names the client's field.
static bool read_pattern(wf_held_text *pattern, const service *s, field definition, bool is_lark) {
    const char *text = "";
    TRY(require_field(definition) && read_string(definition, &text));
    if (is_lark) TRY(lark_to_pattern(pattern, definition));
    if (!is_lark && wf_held_add(pattern, text, strlen(text), NULL) != WEFT_OK)
        return fail_memory(definition.fault);
    weft_grammar *grammar = NULL;
    TRY(compile_pattern(&grammar, s->model, pattern->bytes, definition));
    weft_grammar_free(grammar);
    return true;
}

static bool describe_input(json_t **out, const service *s, field grammar) {
    const field definition = field_member(grammar, "definition");
    if (!definition.json && !field_member(grammar, "syntax").json) {
        *out = json_pack("{s:s, s:s}", "type", "string", "description", "Free text.");
        return true;
    }
    static const char *const SYNTAXES[] = {"lark", "regex", NULL};
    int syntax = 0;
    wf_held_text pattern = {0};
    const bool is_read = read_choice(field_member(grammar, "syntax"), SYNTAXES, &syntax) &&
                         read_pattern(&pattern, s, definition, syntax == 0);
    if (is_read)
        *out = json_pack("{s:s, s:s+++, s:s++}", "type", "string", "description", "It must follow this ",
                         SYNTAXES[syntax], " grammar:\n", json_string_value(definition.json), "pattern",
                         "^(?:", pattern.bytes, ")$");
    free(pattern.bytes);
    return is_read;
}

bool custom_tool_parameters(json_t **out, const service *s, field grammar) {
    json_t *input = NULL;
    TRY(expect_object(grammar) && describe_input(&input, s, grammar));
    *out = json_pack("{s:s, s:{s:o}, s:[s]}", "type", "object", "properties", "input", input, "required",
                     "input");
    return *out || fail_memory(grammar.fault);
}

json_t *custom_tool_arguments(json_t *input) { return json_pack("{s:O}", "input", input); }

// Of one character in a JSON string. It may be more than the text has so far.
static size_t spelling_length(const char *at) {
    if (at[0] != '\\') return 1;
    if (at[1] != 'u') return 2;
    const bool is_pair = (at[2] == 'd' || at[2] == 'D') && at[3] && strchr("89abAB", at[3]);
    return is_pair ? 12 : 6;
}

json_t *custom_tool_input(const wf_held_text *arguments, size_t *offset) {
    const char *bytes = arguments->bytes;
    if (*offset == 0) {
        const char *colon = strchr(bytes, ':'), *quote = colon ? strchr(colon, '"') : NULL;
        if (!quote) return json_string("");
        *offset = (size_t)(quote + 1 - bytes);
    }
    const size_t start = *offset;
    while (bytes[*offset] != '"' && *offset + spelling_length(bytes + *offset) <= arguments->n_bytes)
        *offset += spelling_length(bytes + *offset);
    json_t *quoted = json_pack("s+%+", "\"", bytes + start, *offset - start, "\"");
    json_t *text = quoted ? wf_json_load(json_string_value(quoted), json_string_length(quoted),
                                         JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL)
                          : NULL;
    json_decref(quoted);
    return text;
}
