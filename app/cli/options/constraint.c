#include "cli/options/constraint.h"

#include <stdlib.h>

weft_status read_constraint(constraint_choice *c, const settings *s, weft_error *err) {
    const char *text = s->json_schema ? s->json_schema : s->grammar;
    const char *path = s->json_schema_file ? s->json_schema_file : s->grammar_file;
    const int n_given = !!s->json_schema + !!s->grammar + !!s->json_schema_file + !!s->grammar_file;
    if (n_given == 0) return WEFT_OK;
    if (n_given > 1)
        return wf_fail(err, WEFT_BAD_ARGUMENT,
                       "give only one of --json-schema, --json-schema-file, --grammar and --grammar-file");
    if (s->ignore_eos)
        return wf_fail(err, WEFT_BAD_ARGUMENT, "--ignore-eos would keep a grammar or a schema from ending");
    c->is_schema = s->json_schema || s->json_schema_file;
    c->name = path ? path : c->is_schema ? "--json-schema" : "--grammar";
    return path ? read_text_file(&c->source, path, err) : read_argument(&c->source, text, false, err);
}

weft_status compile_constraint(constraint_choice *c, const weft_model *model, weft_error *err) {
    if (!c->name) return WEFT_OK;
    const weft_status status = (c->is_schema ? weft_grammar_from_schema : weft_grammar_from_gbnf)(
        &c->grammar, model, c->source.bytes, err);
    if (status != WEFT_OK) wf_error_prefix(err, "%s", c->name);
    return status == WEFT_BAD_ARGUMENT ? WEFT_UNSUPPORTED : status; // help on the flags would not mend it
}

void constraint_choice_free(constraint_choice *c) {
    weft_grammar_free(c->grammar);
    free(c->source.bytes);
}
