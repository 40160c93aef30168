// The JSON Schema compiler's own parts.
//
// Its unit is the conjunction: all that one value must satisfy, as a set of terms. $ref and allOf only add
// terms, and each distinct set becomes one rule, which is how recursion ends. A term that offers a choice is
// replaced by each option in turn, until only plain keywords are left. What no value satisfies fails by
// itself.
#pragma once

#include "text/grammar/json_text.h"

#include <jansson.h>

// A subschema's number times WF_N_TERM_KINDS, plus which of its keywords are meant.
typedef uint32_t wf_term;
enum { WF_PLAIN_TERM, WF_CONST_TERM, WF_ENUM_TERM, WF_ANY_OF_TERM, WF_ONE_OF_TERM, WF_N_TERM_KINDS };
typedef wf_words wf_terms; // in the scratch arena

enum {
    WF_TYPE_NULL = 1,
    WF_TYPE_BOOLEAN = 2,
    WF_TYPE_INTEGER = 4,
    WF_TYPE_FRACTION = 8,
    WF_TYPE_STRING = 16,
    WF_TYPE_ARRAY = 32,
    WF_TYPE_OBJECT = 64,
    WF_TYPE_NUMBER = WF_TYPE_INTEGER | WF_TYPE_FRACTION,
    WF_TYPE_ANY = 127,
};

// For the object that holds a tool's arguments.
enum {
    WF_CLOSES = 1 << 8,   // it has only the properties that it lists, unless a keyword allows others
    WF_SHUFFLES = 1 << 9, // if those are few, they may come in any order
    WF_STYLE_BITS = WF_CLOSES - 1,
};

// Where in the document a failure is reported.
typedef struct {
    const json_t *schema;
    const char *keyword; // or NULL
} wf_site;

typedef struct {
    json_t *json;
    wf_site origin; // if the compiler made it
    unsigned types;
    bool has_plain_keywords;
} wf_subschema;

typedef struct {
    wf_job *job;
    wf_graph *graph;
    wf_arena memory, scratch; // the second is cleared after each rule
    wf_json_text text;
    uint32_t manner;                    // of the rule that is being made: a wf_style_id, with the flags above
    wf_node any_strings[WF_N_QUOTINGS]; // rules that are made when they are needed
    json_t *document, *made;
    wf_table addresses; // numbers the subschemas
    WF_LIST(wf_subschema) subschemas;
    wf_table conjunctions; // each with its manner last, and with its rule as the value
    WF_LIST(struct wf_overlap) overlaps;
    wf_site site, first_ref, inner_id;
} wf_schema;

#define wf_schema_malformed(s, ...) wf_job_fail((s)->job, WEFT_BAD_ARGUMENT, __VA_ARGS__)
#define wf_schema_unsupported(s, ...) wf_job_fail((s)->job, WEFT_UNSUPPORTED, __VA_ARGS__)

// schema_terms.c

// Adds what `schema` demands, which may be NULL.
void wf_terms_add(wf_schema *s, wf_terms *terms, json_t *schema);
// A copy that lacks the term `without`, if it has that, and also demands `schema`.
wf_terms wf_terms_with(wf_schema *s, const wf_terms *terms, wf_term without, json_t *schema);
// Takes over a value that the compiler has made. Failures in it are reported at the present site.
json_t *wf_schema_keep(wf_schema *s, json_t *value);
// Fails unless the result of a call of jansson's is 0.
void wf_schema_check(wf_schema *s, int result);
// The keyword's value in the term's subschema, or NULL. If there is one, it becomes the site.
json_t *wf_term_value(wf_schema *s, wf_term term, const char *keyword);
// The same, but NULL for a term that is not plain.
json_t *wf_keyword(wf_schema *s, wf_term term, const char *keyword);
// The schema under `name` in the term's `properties`, or NULL.
json_t *wf_property(wf_schema *s, wf_term term, const char *name);
unsigned wf_terms_types(const wf_schema *s, const wf_terms *terms);
// The tightest bounds that two keywords give for a count.
void wf_terms_counts(wf_schema *s, const wf_terms *terms, const char *min_keyword, const char *max_keyword,
                     uint32_t *min, uint32_t *max);
// Puts the site before the message, and returns whether the document has it.
bool wf_schema_name_site(const wf_schema *s, weft_error *err);

#define WF_NO_TERM UINT32_MAX

// schema_keywords.c: checks a subschema's own keywords.
wf_subschema wf_subschema_read(wf_schema *s, json_t *json);
unsigned wf_type_of(const json_t *value);

// schema.c: the rule for a conjunction. It is made later. The first keeps the present manner.
wf_node wf_schema_rule(wf_schema *s, wf_terms *terms);
wf_node wf_schema_rule_in(wf_schema *s, uint32_t manner, wf_terms *terms);

// A tool's arguments. Compiling fills in the fields after `flags`.
typedef struct {
    json_t *schema;
    const wf_tokenizer *tokenizer;
    wf_style_id style;
    uint32_t flags;
    wf_node rule;
    wf_node json_rule; // for a tagged style: the same arguments as JSON
    wf_site fault;     // after a failure, if a keyword caused it
} wf_arguments;

// Finishes the graph, which starts zeroed but for its arena.
weft_status wf_compile_arguments(wf_graph *graph, wf_arguments *arguments, weft_error *err);

// schema_lists.c

// Whether `value` is among the first `n_values` of an array.
bool wf_lists_value(wf_schema *s, const json_t *values, size_t n_values, const json_t *value);
// The values that every const and enum has, as an array, or NULL if there are no such terms.
json_t *wf_listed_values(wf_schema *s, const wf_terms *terms);
// A flag for each option of a oneOf. No value matches two options that both have it.
const bool *wf_options_apart(wf_schema *s, const wf_terms *options, size_t n_options);

// schema_values.c

wf_node wf_schema_listed(wf_schema *s, const wf_terms *terms, const json_t *values);

// True, false or null.
wf_node wf_schema_word(wf_schema *s, const json_t *value);

// The bodies of rules, for plain terms.
wf_node wf_schema_string(wf_schema *s, const wf_terms *terms);
wf_node wf_schema_number(wf_schema *s, const wf_terms *terms);
wf_node wf_schema_array(wf_schema *s, const wf_terms *terms);
wf_node wf_schema_object(wf_schema *s, const wf_terms *terms);
