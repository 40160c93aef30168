// `if` and the dependencies, as choices between a test that holds and one that does not.
#include "text/grammar/schema/schema.h"

// `then` and `otherwise` may be NULL.
static void add_condition(wf_schema *s, json_t *all, json_t *test, json_t *then, json_t *otherwise) {
    json_t *fails = wf_schema_not(s, test);
    // Two negations make a test of it.
    json_t *yes = wf_make(s, "{sO s[O*]}", "not", fails, "allOf", then);
    json_t *no = wf_make(s, "{s[OO*]}", "allOf", fails, otherwise);
    wf_schema_check(s, json_array_append(all, wf_make(s, "{s[OO]}", "anyOf", yes, no)));
}

json_t *wf_schema_conditions(wf_schema *s, wf_term term) {
    static const char *const DEPENDENCIES[] = {"dependencies", "dependentRequired", "dependentSchemas"};
    const wf_subschema sub = *wf_subschema_of(s, term);
    if (sub.conditions) return json_is_object(sub.conditions) ? sub.conditions : NULL;
    json_t *all = NULL, *test = wf_keyword(s, term, "if");
    if (test) {
        all = wf_schema_keep(s, json_array());
        add_condition(s, all, test, json_object_get(sub.json, "then"), json_object_get(sub.json, "else"));
    }
    for (size_t i = 0; i < WF_COUNT(DEPENDENCIES); i++) {
        json_t *by_name = wf_keyword(s, term, DEPENDENCIES[i]), *demand;
        const char *name;
        json_object_foreach(by_name, name, demand) {
            if (!all) all = wf_schema_keep(s, json_array());
            wf_spend(s->job, strlen(name) / 4);
            if (json_is_array(demand) && !wf_has_only_strings(demand))
                wf_schema_malformed(s, "it must list strings");
            if (json_is_array(demand)) demand = wf_make(s, "{sO}", "required", demand);
            add_condition(s, all, wf_make(s, "{ss s[s]}", "type", "object", "required", name), demand, NULL);
        }
    }
    json_t *conditions = all ? wf_make(s, "{sO}", "allOf", all) : NULL;
    wf_subschema_of(s, term)->conditions = conditions ? conditions : json_true();
    return conditions;
}
