#include "server/api/foreign.h"

#include <math.h>

static const char SAMPLERS[] = "use 'temperature', 'top_k', 'top_p', 'min_p' and 'typical_p'";
static const char PENALTIES[] = "use 'repeat_penalty' or 'dry_multiplier'";
static const char BIASES[] = "rule out tokens with 'logit_bias', or give a 'grammar'";
static const char BEAMS[] = "ask for several choices with 'n'";
static const char STOPS[] = "a reply ends before the first of the texts in 'stop'";
static const char ADAPTERS[] = "merge the adapter into the model";
static const char MEDIA[] = "only text and tokens can be read";
static const char TOKENS[] = "'logprobs' gives each token with its id";
static const char FORMS[] = "use 'tools', 'response_format' or 'grammar'";
static const char CUTS[] = "shorten the prompt; one that does not fit is refused";
static const char LEAVE_OUT[] = "leave it out";

const foreign_field FOREIGN_OPTIONS[] = {
    {"mirostat", SAMPLERS, 0, 0},
    {"mirostat_mode", SAMPLERS, 0, 0},
    {"xtc_probability", SAMPLERS, 0, 0},
    {"dynatemp_range", SAMPLERS, -INFINITY, 0},
    {"dynamic_temperature", SAMPLERS, 0, 0},
    {"top_n_sigma", SAMPLERS, -INFINITY, 0},
    {"nsigma", SAMPLERS, -INFINITY, 0},
    {"adaptive_target", SAMPLERS, -INFINITY, 0},
    {"min_keep", SAMPLERS, 0, 1},
    {"top_a", SAMPLERS, 0, 0},
    {"tfs", SAMPLERS, 1, INFINITY},
    {"tfs_z", SAMPLERS, 1, INFINITY},
    {"epsilon_cutoff", SAMPLERS, 0, 0},
    {"eta_cutoff", SAMPLERS, 0, 0},
    {"smoothing_factor", SAMPLERS, 0, 0},
    {"penalty_alpha", SAMPLERS, 0, 0},
    {"guidance_scale", SAMPLERS, 1, 1},
    {"logits_processors", SAMPLERS, 0, 0},
    {"custom_logit_processor", SAMPLERS, 0, 0},
    {"no_repeat_ngram_size", PENALTIES, 0, 0},
    {"encoder_repetition_penalty", PENALTIES, 1, 1},
    {"repetition_detection", PENALTIES, 0, 0},
    {"bad_words", BIASES, 0, 0},
    {"banned_strings", BIASES, 0, 0},
    {"banned_tokens", BIASES, 0, 0},
    {"custom_token_bans", BIASES, 0, 0},
    {"allowed_token_ids", BIASES, 0, 0},
    {"use_beam_search", BEAMS, 0, 0},
    {"num_beams", BEAMS, 0, 1},
    {"stop_regex", STOPS, 0, 0},
    {"include_stop_str_in_output", STOPS, 0, 0},
    {"no_stop_trim", STOPS, 0, 0},
    {"skip_special_tokens", TOKENS, 1, 1},
    {"return_token_ids", TOKENS, 0, 0},
    {"return_tokens_as_token_ids", TOKENS, 0, 0},
    {"logprob_token_ids", TOKENS, 0, 0},
    {"prompt_logprobs", "use 'echo' and 'logprobs' at /v1/completions", NAN, NAN},
    {"return_hidden_states", "use /embedding, on a server with --pooling none", 0, 0},
    {"lora", ADAPTERS, 0, 0},
    {"lora_path", ADAPTERS, 0, 0},
    {"images", MEDIA, 0, 0},
    {"image_data", MEDIA, 0, 0},
    {"multimodal_data", MEDIA, 0, 0},
    {"prompt_embeds", MEDIA, 0, 0},
    {"grammar_lazy", "a grammar holds from the start", 0, 0},
    {"structural_tag", FORMS, 0, 0},
    {"structured_outputs.structural_tag", FORMS, 0, 0},
    {"structured_outputs.whitespace_pattern", LEAVE_OUT, 0, 0},
    {"structured_outputs.disable_any_whitespace", LEAVE_OUT, 0, 0},
    {"guided_whitespace_pattern", LEAVE_OUT, 0, 0},
    {"truncate_prompt_tokens", CUTS, -1, -1},
    {"chat_template", "start the server with --chat-template-file", 0, 0},
    {"system_prompt", "send it as a message, or as part of the prompt", 0, 0},
    {"reasoning_budget_message", LEAVE_OUT, 0, 0},
    {"include_reasoning", "reasoning has a field of its own, which a client may drop", 1, 1},
    {"separate_reasoning", "set 'reasoning_format' to \"none\"", 1, 1},
    {0},
};

static double measure(const json_t *value) {
    if (json_is_number(value)) return json_number_value(value);
    return (double)(json_is_true(value) + json_string_length(value) + json_array_size(value) +
                    json_object_size(value));
}

bool refuse_foreign(wf_field body, const foreign_field *list) {
    for (; list->path; list++) {
        const wf_field given = wf_field_at(body, list->path);
        const double value = measure(given.json);
        if (given.json && !(value >= list->low && value <= list->high))
            return refuse_field(given, "is not supported with this value; %s", list->remedy);
    }
    return true;
}

// Adopting

// Takes over `value`. What the request itself says under that name stays.
static bool set_default(wf_field object, const char *name, json_t *value) {
    if (value && wf_field_member(object, name).json) {
        json_decref(value);
        return true;
    }
    return json_object_set_new(object.json, name, value) == 0 || fail_memory(object.error);
}

static bool lift(wf_field body, const char *wrapper_name) {
    json_t *wrapper = wf_field_member(body, wrapper_name).json, *value = NULL;
    const char *name = NULL;
    if (!json_is_object(wrapper)) return true;
    json_object_foreach(wrapper, name, value) TRY(set_default(body, name, json_incref(value)));
    json_object_del(body.json, wrapper_name);
    return true;
}

// Any other value, such as Anthropic's "adaptive", leaves it to --reasoning and to the template.
static bool adopt_switch(wf_field body, wf_field given) {
    if (json_is_false(given.json) || wf_field_is(given, "disabled"))
        return set_default(body, "reasoning_effort", json_string("none"));
    return !(json_is_true(given.json) || wf_field_is(given, "enabled")) ||
           set_default(body, "enable_thinking", json_true());
}

static bool adopt_effort(wf_field body, wf_field given) {
    const char *level = NULL;
    TRY(wf_read_string(given, &level));
    return !level || set_default(body, "reasoning_effort", json_incref(given.json));
}

static bool adopt_budget(wf_field body, wf_field given) {
    TRY(wf_read_integer(given, INT64_MIN, INT64_MAX, &(int64_t){0}));
    return !given.json || set_default(body, "thinking_budget_tokens", json_incref(given.json));
}

// Ollama's is a switch or a level.
static bool adopt_either(wf_field body, wf_field given) {
    return json_is_string(given.json) ? adopt_effort(body, given) : adopt_switch(body, given);
}

static const struct {
    const char *name, *member; // the second may be NULL
    bool (*adopt)(wf_field body, wf_field given);
} REASONING[] = {
    {"thinking", NULL, adopt_switch},
    {"thinking", "type", adopt_switch},
    {"reasoning", NULL, adopt_switch},
    {"reasoning", "enabled", adopt_switch},
    {"think", NULL, adopt_either},
    {"reasoning", "effort", adopt_effort},
    {"output_config", "effort", adopt_effort},
    {"thinking", "budget_tokens", adopt_budget},
    {"reasoning", "max_tokens", adopt_budget},
    {"thinking_token_budget", NULL, adopt_budget},
    {"thinking_budget", NULL, adopt_budget},
};

bool adopt_foreign(wf_field body) {
    for (const char *const *name = NAMES("extra_body", "nvext", "options", "sampling_params"); *name; name++)
        TRY(lift(body, *name));
    for (size_t i = 0; i < WF_COUNT(REASONING); i++) {
        const wf_field given = wf_field_member(body, REASONING[i].name);
        TRY(REASONING[i].adopt(body,
                               REASONING[i].member ? wf_field_member(given, REASONING[i].member) : given));
    }
    return true;
}

json_t *without_adopted(json_t *body) {
    json_t *copy = wf_json_copy(body);
    for (size_t i = 0; i < WF_COUNT(REASONING); i++) json_object_del(copy, REASONING[i].name);
    return copy;
}
