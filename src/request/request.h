// The object behind weft.h's requests, for this folder's files. Each function fails with its `error`.
#pragma once

#include "chat/calls/calls.h"
#include "chat/template/template.h"
#include "engine/internal.h"
#include "request/prompts.h"
#include "request/reply.h"

struct weft_request {
    const weft_model *model;
    size_t n_context;
    weft_request_options
        given; // its pointers last only while it is being made, but for the template and the grammar
    wf_field_error error;
    json_t *fields, *defaults;

    // What those ask for.
    wf_task_plan plan; // all but its prompt
    wf_reply_rules rules;
    size_t n_choices; // for each prompt
    bool has_seed;
    wf_prompts prompts;
    wf_prompt chat; // in place of those

    // What `plan` and `rules` point to.
    weft_grammar *grammar;
    wf_buffer biases;
    const char **stops, **breakers;
    wf_calls *calls;

    wf_task_group *group;
    wf_reply_writer *replies;
    size_t n_replies;
    wf_event_queue queue;
    weft_event event;
};

static inline wf_field wf_request_body(weft_request *r) { return wf_field_root(r->fields, &r->error); }

// Fills `fields` and `defaults` from the options.
bool wf_gather_fields(weft_request *r);
// How to generate: the defaults, and then the request's own fields.
bool wf_read_request_options(weft_request *r);
// These two read one of those two objects, and change only what it names.
bool wf_read_sampling(weft_request *r, wf_field body);
bool wf_read_form(weft_request *r, wf_field body);
// Turns off the steps that the list leaves out. It follows all other fields of sampling.
bool wf_read_samplers(weft_sampling *o, wf_field samplers);
// A string or an array of them, which replaces an array from malloc. An absent field changes nothing.
bool wf_read_strings(wf_field f, const char ***out, size_t *n_strings);

// Renders the messages with their tools and the template's variables, in at most `max_tokens`. Unless it is
// `only_shown`, it also makes `calls` if the model may call tools.
bool wf_render_chat(wf_prompt *out, weft_request *r, size_t max_tokens, bool only_shown);
// Reads `tools`, `tool_choice` and `parallel_tool_calls`, and adds to `shown` what the prompt shows of them.
bool wf_read_tools(weft_request *r, const weft_template *t, json_t *shown, bool only_shown);
