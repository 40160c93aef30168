#include "server/api/embedding_fields.h"

#include "server/api/embeddings.h"
#include "server/foreign.h"

#include <strings.h>

// clang-format off
const char *const EMBEDDING_FIELDS[] = {
    "truncate", "truncation", "truncate_prompt_tokens", "truncation_side", "truncation_direction",
    "max_tokens_per_doc", "max_tokens_per_query", "add_special_tokens",
    "dimensions", "output_dimension", "embd_normalize", "normalize", "normalized", NULL};
// clang-format on

static const char PREFIXES[] = "weft adds no prompt, so put the model's own before each text";

static const foreign_field UNSUPPORTED[] = {
    {"input_type", PREFIXES, 0, 0},
    {"task", PREFIXES, 0, 0},
    {"prompt_name", PREFIXES, 0, 0},
    {"instruction", PREFIXES, 0, 0},
    {"chat_template_kwargs", PREFIXES, 0, 0},
    {"late_chunking", "each text is read alone", 0, 0},
    {"max_chunks_per_doc", "split a long document, or set 'truncate'", 0, 1},
    {"rank_fields", "send each document as one text", 0, 0},
    {"return_multivector", "use /embedding, on a server with --pooling none", 0, 0},
    {0},
};

static bool check_formats(field body) {
    int unused = 0;
    for (const char *const *name = NAMES("embedding_type", "output_dtype", "embed_dtype"); *name; name++)
        TRY(read_choice(field_member(body, *name), NAMES("float", "float32"), &unused));
    return read_choice(field_member(body, "endianness"), NAMES("native", "little"), &unused);
}

// A switch, or Cohere's word for what goes.
static bool read_switch(wf_text_rules *out, field given) {
    enum { NONE, START };
    if (!json_is_string(given.json)) return read_bool(given, &out->truncate);
    int which = NONE;
    TRY(read_choice(given, NAMES("NONE", "START", "END"), &which));
    out->truncate = which != NONE;
    out->cuts_start = which == START;
    return true;
}

static bool read_side(wf_text_rules *out, field given) {
    const char *side = NULL;
    TRY(read_string(given, &side));
    if (!side) return true;
    out->cuts_start = strcasecmp(side, "left") == 0;
    return out->cuts_start || strcasecmp(side, "right") == 0 ||
           refuse_field(given, "must be \"left\" or \"right\", not \"%.60s\"", side);
}

bool read_text_rules(wf_text_rules *out, const service *s, field body) {
    const field most = field_member(body, "truncate_prompt_tokens");
    *out = (wf_text_rules){.model = s->model, .limit = s->n_context, .truncate = s->truncate};
    TRY(refuse_foreign(body, UNSUPPORTED) && check_formats(body));
    TRY(read_switch(out, field_any(body, NAMES("truncate", "truncation"))));
    TRY(read_side(out, field_any(body, NAMES("truncation_side", "truncation_direction"))));
    TRY(read_limit(most, &out->limit));
    if (out->limit == 0) return refuse_field(most, "must be at least 1, or -1 for the context");
    out->limit = wf_min(out->limit, s->n_context);
    TRY(read_size(field_member(body, "max_tokens_per_query"), 0, SIZE_MAX, &out->max_query));
    TRY(read_size(field_member(body, "max_tokens_per_doc"), 0, SIZE_MAX, &out->max_document));
    // Whoever sets a length wants a cut, and Cohere's usual one is above most contexts.
    out->truncate |= most.json || out->max_document;
    return true;
}

bool read_norm(size_t *out, const service *s, field body) {
    const field wanted = field_any(body, NAMES("normalize", "normalized"));
    bool normalizes = true;
    TRY(read_bool(wanted, &normalizes));
    *out = !wanted.json ? s->embedding_norm : normalizes ? WF_NORM_EUCLIDEAN : SIZE_MAX;
    return read_limit(field_member(body, "embd_normalize"), out);
}

// A model that generates text reads any stretch of tokens, so a load test may make them up. OpenAI's clients
// always name a model, and then only special tokens can show whose the ids are.
bool check_token_ids(const ask *a, size_t index, const call *c, field input) {
    const field given = ask_has_several(input.json) ? field_item(input, index) : input;
    const bool names_model = json_is_string(json_object_get(c->body, "model"));
    if (a->is_bare || !json_is_number(json_array_get(given.json, 0)) ||
        (c->service->generates && !names_model))
        return true;
    const ask_prompt *p = &a->prompts[index];
    const wf_pair_layout layout = wf_tokenizer_pair_layout(wf_model_tokenizer(c->service->model));
    if (layout.first < 0 && layout.last < 0 && names_model)
        return refuse_field(given,
                            "has token ids, and this model has no special tokens to show that they are its "
                            "own; send texts, or say so with \"add_special_tokens\": false. " LANGCHAIN_HINT);
    return ((layout.first < 0 || p->tokens[0] == layout.first) &&
            (layout.last < 0 || p->tokens[p->n_tokens - 1] == layout.last)) ||
           refuse_field(given, "lacks the special tokens that this model needs around a text; " SEND_TEXTS);
}
