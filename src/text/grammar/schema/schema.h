// The JSON Schema compiler's own parts.
//
// Its unit is the conjunction: all that one value must satisfy, as a set of terms. $ref and allOf only add
// terms, and each distinct set becomes one rule, which is how recursion ends. A term that offers a choice is
// replaced by each option in turn, until only plain keywords are left. A `not` is such a choice, among the
// ways to break its schema. What no value satisfies fails by itself.
//
// A rule may lack valid values, but never has an invalid one.
#pragma once

#include "text/grammar/json_text.h"

#include <jansson.h>

// A subschema's number times WF_TERM_UNIT, plus its role, plus which of its keywords are meant.
typedef uint32_t wf_term;
enum {
    WF_PLAIN_TERM,
    WF_CONST_TERM,
    WF_ENUM_TERM,
    WF_ANY_OF_TERM,
    WF_ONE_OF_TERM,
    WF_NOT_TERM,
    WF_N_TERM_KINDS
};
enum {
    WF_ORDINARY = 0,
    WF_TEST = 8,         // under `if`, `not` or `contains`, at any depth: it does not describe the value
    WF_CONDITIONAL = 16, // it is part of an option, or holds because of some other part of this same value
    WF_TERM_UNIT = 32,
};
typedef wf_words wf_terms; // in the scratch arena

static inline unsigned wf_kind_of(wf_term term) { return term % WF_TEST; }
static inline unsigned wf_term_role(wf_term term) { return term & (WF_TEST | WF_CONDITIONAL); }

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

enum {
    WF_IS_CALL = 1 << 8,  // the object holds a tool's arguments, so an empty `properties` allows none
    WF_SHUFFLES = 1 << 9, // at any depth, even required properties come in any order
    WF_STYLE_BITS = WF_IS_CALL - 1,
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
    bool has_plain_not;             // of types, a pattern, listed strings or a multipleOf
    json_t *conditions;             // `if` and the dependencies as one schema, once that is made
    json_t *some_name, *some_value; // if set, a property that the terms do not name must meet these
} wf_subschema;

typedef struct {
    wf_job *job;
    wf_graph *graph;
    wf_arena memory, scratch; // the second is cleared after each rule
    wf_json_rules text;
    uint32_t manner; // of the rule that is being made: a wf_style_id, with the flags above
    json_t *document, *made;
    unsigned draft;       // 4, 7 or 2020, each for those that are read like it
    bool is_lax;          // the caller would rather drop a keyword than have it rule out what was meant
    bool has_unevaluated; // then every subschema that holds has a term
    size_t breadth;       // the most options that are made for a `not`, or by joining those of an anyOf
    bool could_be_narrower;
    wf_table addresses; // numbers the subschemas
    WF_LIST(wf_subschema) subschemas;
    wf_table conjunctions;  // each with its manner last, and with its rule as the value
    wf_terms ordered_terms; // of one conjunction after another
    wf_table memos;         // see wf_memo
    WF_LIST(wf_dfa) patterns;
    WF_LIST(struct wf_lone_value) lone_values;
    json_t *targets, *bases; // schema_refs.c's
    wf_site site;
    wf_site narrowed; // a keyword whose opposite lacks some values
} wf_schema;

// A property's value that has no schema but its own.
typedef struct wf_lone_value {
    const json_t *schema;
    wf_node rule;
} wf_lone_value;

#define wf_schema_malformed(s, ...) wf_job_fail((s)->job, WEFT_BAD_ARGUMENT, __VA_ARGS__)
#define wf_schema_unsupported(s, ...) wf_job_fail((s)->job, WEFT_UNSUPPORTED, __VA_ARGS__)

// schema_terms.c

// It lasts until another subschema is met.
static inline wf_subschema *wf_subschema_of(const wf_schema *s, wf_term term) {
    return &s->subschemas.at[term / WF_TERM_UNIT];
}
// The plain term of a subschema.
wf_term wf_term_of(wf_schema *s, json_t *schema);
// Adds what `schema` demands, which may be NULL.
void wf_terms_add(wf_schema *s, wf_terms *terms, json_t *schema, unsigned role);
// A copy that demands `schema` in place of the term `without`, or at its end if it lacks that.
wf_terms wf_terms_with(wf_schema *s, const wf_terms *terms, wf_term without, json_t *schema, unsigned role);
// Takes over a value that the compiler has made. Failures in it are reported at the present site.
json_t *wf_schema_keep(wf_schema *s, json_t *value);
#define wf_make(s, ...) wf_schema_keep(s, json_pack(__VA_ARGS__))
// Fails unless the result of a call of jansson's is 0.
void wf_schema_check(wf_schema *s, int result);
// The keyword's value in the term's subschema, or NULL. If there is one, it becomes the site.
json_t *wf_term_value(wf_schema *s, wf_term term, const char *keyword);
// The same, but NULL for a term that is not plain.
json_t *wf_keyword(wf_schema *s, wf_term term, const char *keyword);
// The schema of a plain `not`, or NULL.
json_t *wf_plain_not(wf_schema *s, wf_term term);
// The schema under `name` in the term's `properties`, or NULL.
json_t *wf_property(wf_schema *s, wf_term term, const char *name);
unsigned wf_terms_types(const wf_schema *s, const wf_terms *terms);
// The tightest bounds that two keywords give for a count.
void wf_terms_counts(wf_schema *s, const wf_terms *terms, const char *min_keyword, const char *max_keyword,
                     uint32_t *min, uint32_t *max);
// The terms that `term` applies to its own value, itself too. Its unevaluated keywords see just those.
wf_terms wf_terms_within(wf_schema *s, const wf_terms *terms, wf_term term);
// Puts the site before the message, and returns whether the document has it.
bool wf_schema_name_site(const wf_schema *s, weft_error *err);

#define WF_NO_TERM UINT32_MAX

// What has been worked out before is kept under a key, whose first word is one of these.
enum { WF_STRING_MEMO, WF_NUMBER_MEMO, WF_PATTERN_MEMO, WF_TYPES_MEMO, WF_OPTION_MEMO };
void wf_key_add_bytes(wf_schema *s, wf_words *key, const void *bytes, size_t n_bytes);
// The key's number in `memos`, where its value starts as 0.
static inline uint32_t wf_memo(wf_schema *s, const wf_words *key) {
    return wf_table_add(&s->memos, key->at, key->n);
}

// schema_keywords.c

// Checks a subschema's own keywords.
wf_subschema wf_subschema_read(wf_schema *s, json_t *json);
unsigned wf_type_of(const json_t *value);
// Whether it is a keyword that limits values.
bool wf_is_keyword(const char *name);
bool wf_has_only_strings(const json_t *array);
// The list ends in NULL.
bool wf_is_among(const char *word, const char *const *words);
// 0 if there is no such type.
unsigned wf_types_named(const char *name);
// Whether the value is of a type that the keyword takes. An annotation takes any.
bool wf_keyword_takes(const char *name, const json_t *value);
unsigned wf_draft_of(const json_t *document);

// schema_refs.c: where a $ref or the like, which is `keyword` in `schema`, leads.
json_t *wf_schema_resolve(wf_schema *s, const json_t *schema, const char *keyword);

// schema_conditions.c: `if` and the dependencies of a subschema in other keywords, or NULL if it has none.
json_t *wf_schema_conditions(wf_schema *s, wf_term term);

// schema_negation.c

typedef WF_LIST(void *) wf_schemas; // of json_t, in the scratch arena

// {"not": schema}
json_t *wf_schema_not(wf_schema *s, json_t *schema);
// A schema for all values of these types.
json_t *wf_schema_of_types(wf_schema *s, unsigned types);
// Schemas for ways in which a value of `terms` can break the terms `rival`, which only values of the types
// `overlap` can meet. Returns whether those are all the ways.
bool wf_ways_to_break(wf_schema *s, wf_schemas *ways, const wf_terms *terms, const wf_terms *rival,
                      unsigned overlap);

// schema_choices.c

// The body of a rule that has a choice to make. Returns false if it has none.
bool wf_schema_choice(wf_schema *s, const wf_terms *terms, wf_node *body);

// schema.c

// The rule for a conjunction. It is made later. The first keeps the present manner, and the second is for a
// part of the present value.
wf_node wf_schema_rule(wf_schema *s, const wf_terms *terms);
wf_node wf_schema_rule_in(wf_schema *s, wf_style_id style, const wf_terms *terms);
// Says that less `breadth` would save work here. Half of the steps that are left are then kept for that.
void wf_schema_may_narrow(wf_schema *s);

// A tool's arguments. Compiling fills in the fields after `is_lax`.
typedef struct {
    json_t *schema;
    const wf_tokenizer *tokenizer;
    wf_style_id style;
    bool is_lax;
    wf_node rule;
    wf_node json_rule; // for a tagged style: the same arguments as JSON
    wf_site failed_at; // after a failure, if a keyword or a whole subschema caused it
} wf_arguments;

// Finishes the graph, which starts zeroed but for its arena.
weft_status wf_compile_arguments(wf_graph *graph, wf_arguments *arguments, weft_error *err);

// schema_mending.c: rewrites the usual slips in a tool's schema, which is an object, as what they mean.
weft_status wf_mend_schema(json_t *schema, weft_error *err);

// schema_wrappers.c

// The schema inside the wrappers of OpenAI's or Anthropic's API, or inside a tool's definition; or else
// `document`.
json_t *wf_schema_unwrap(json_t *document);
// The name of a member that shows an object with no keyword to be no schema, or NULL.
const char *wf_stray_member(json_t *document);

// schema_lists.c

// Whether `value` is among the first `n_values` of an array.
bool wf_lists_value(wf_schema *s, const json_t *values, size_t n_values, const json_t *value);
// The values that every const and enum has, as an array, or NULL if there are no such terms.
json_t *wf_listed_values(wf_schema *s, const wf_terms *terms);
// Each of the values once.
json_t *wf_distinct_values(wf_schema *s, const json_t *values);
// A flag for each option of a choice. No value matches two options that both have it.
const bool *wf_options_apart(wf_schema *s, const wf_terms *options, size_t n_options);

// schema_values.c

wf_node wf_schema_listed(wf_schema *s, const wf_terms *terms, const json_t *values);
// True, false or null.
wf_node wf_schema_word(wf_schema *s, const json_t *value);
bool wf_pattern_matches(wf_schema *s, const char *pattern, const char *text);

// schema_object.c

// An object whose keys are the names in `properties` and `required`.
json_t *wf_property_names(wf_schema *s, const wf_terms *terms);
// Whether the terms list properties, and say nothing of others.
bool wf_is_silent_on_others(wf_schema *s, const wf_terms *terms);

// schema_array.c: the term's schemas for the first items, and the one for the rest. Either may be NULL.
json_t *wf_tuple_of(wf_schema *s, wf_term term);
json_t *wf_later_items(wf_schema *s, wf_term term);
// How many items must meet the term's `contains`.
void wf_contains_counts(wf_schema *s, wf_term term, uint32_t *min, uint32_t *max);

// The bodies of rules, for plain terms.
wf_node wf_schema_string(wf_schema *s, const wf_terms *terms);
wf_node wf_schema_number(wf_schema *s, const wf_terms *terms);
wf_node wf_schema_array(wf_schema *s, const wf_terms *terms);
wf_node wf_schema_object(wf_schema *s, const wf_terms *terms);
