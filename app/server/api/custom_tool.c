#include "server/api/custom_tool.h"

#include "engine/inspect.h"
#include "request/lark.h"
#include "server/api/json_build.h"
#include "text/grammar/grammar.h"

// It is compiled here only so that an error names the client's field.
static bool read_pattern(wf_held_text *pattern, const service *s, wf_field definition, bool is_lark) {
    const char *text = "";
    TRY(wf_require_field(definition) && wf_read_string(definition, &text));
    if (is_lark) TRY(wf_lark_to_pattern(pattern, definition));
    if (!is_lark && wf_held_add(pattern, text, strlen(text), NULL) != WEFT_OK)
        return fail_memory(definition.error);
    weft_grammar *grammar = NULL;
    weft_error err;
    if (wf_grammar_new(&grammar, wf_model_tokenizer(s->model), WF_PATTERN, pattern->bytes, &err) != WEFT_OK)
        return fail_error(definition.error, definition.path, &err);
    weft_grammar_free(grammar);
    return true;
}

// Takes over the members of the input's schema.
static json_t *describe_parameters(json_t *members) {
    return json_pack("{s:s, s:{s:o}, s:[s]}", "type", "object", "properties", "input",
                     json_joined(json_pack("{s:s}", "type", "string"), members), "required", "input");
}

// The model is shown the grammar as it was written, and held to its pattern.
static bool describe_grammar(json_t **out, const service *s, wf_field grammar) {
    static const char *const SYNTAXES[] = {"lark", "regex", NULL};
    const wf_field definition = wf_field_member(grammar, "definition");
    int syntax = 0;
    wf_held_text pattern = {0};
    const bool is_read = wf_read_choice(wf_field_member(grammar, "syntax"), SYNTAXES, &syntax) &&
                         read_pattern(&pattern, s, definition, syntax == 0);
    if (is_read) {
        json_t *shown = json_pack("{s:s+++}", "description", "It must follow this ", SYNTAXES[syntax],
                                  " grammar:\n", json_string_value(definition.json));
        json_t *enforced = json_pack("{s:s++}", "pattern", "^(?:", pattern.bytes, ")$");
        *out = json_pack("{s:o, s:o}", "parameters", describe_parameters(shown), "enforced_parameters",
                         describe_parameters(enforced));
    }
    free(pattern.bytes);
    return is_read;
}

bool custom_tool_function(json_t **out, const service *s, wf_field description, wf_field grammar) {
    json_t *schemas = NULL;
    TRY(wf_expect_object(grammar));
    if (wf_field_any(grammar, NAMES("definition", "syntax")).json)
        TRY(describe_grammar(&schemas, s, grammar));
    else
        schemas = json_pack("{s:o}", "parameters",
                            describe_parameters(json_pack("{s:s}", "description", "Free text.")));
    *out = json_joined(json_pack("{s:O*, s:b}", "description", description.json, "strict", 1), schemas);
    return *out || fail_memory(grammar.error);
}

json_t *custom_tool_arguments(json_t *input) { return json_pack("{s:O}", "input", input); }

// Of one character in a JSON string. It may be more than the text has so far.
static size_t spelling_length(const char *at) {
    if (at[0] != '\\') return 1;
    if (at[1] != 'u') return 2;
    const bool is_pair = (at[2] == 'd' || at[2] == 'D') && at[3] && strchr("89abAB", at[3]);
    return is_pair ? 12 : 6;
}

json_t *custom_tool_input(const char *bytes, size_t n_bytes, size_t *offset) {
    if (*offset == 0) {
        const char *colon = strchr(bytes, ':'), *quote = colon ? strchr(colon, '"') : NULL;
        if (!quote) return json_string("");
        *offset = (size_t)(quote + 1 - bytes);
    }
    const size_t start = *offset;
    while (bytes[*offset] != '"' && *offset + spelling_length(bytes + *offset) <= n_bytes)
        *offset += spelling_length(bytes + *offset);
    json_t *quoted = json_pack("s+%+", "\"", bytes + start, *offset - start, "\"");
    json_t *text = NULL;
    if (quoted)
        (void)wf_json_parse(&text, json_string_value(quoted), json_string_length(quoted), 0, "it", NULL);
    json_decref(quoted);
    return text;
}
