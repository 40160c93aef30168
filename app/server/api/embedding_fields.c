#include "server/api/embedding_fields.h"

#include "server/api/embeddings.h"
#include "server/api/foreign.h"

#include "engine/inspect.h"
#include "tools/embedding_norm.h"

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

static bool check_formats(wf_field body) {
    int unused = 0;
    for (const char *const *name = NAMES("embedding_type", "output_dtype", "embed_dtype"); *name; name++)
        TRY(wf_read_choice(wf_field_member(body, *name), NAMES("float", "float32"), &unused));
    return wf_read_choice(wf_field_member(body, "endianness"), NAMES("native", "little"), &unused);
}

// A switch, or Cohere's word for what goes.
static bool read_switch(weft_embed_options *out, wf_field given) {
    enum { NONE, START };
    if (!json_is_string(given.json)) return wf_read_bool(given, &out->truncate);
    int which = NONE;
    TRY(wf_read_choice(given, NAMES("NONE", "START", "END"), &which));
    out->truncate = which != NONE;
    out->flags = which == START ? WEFT_CUT_START : 0;
    return true;
}

static bool read_side(weft_embed_options *out, wf_field given) {
    const char *side = NULL;
    TRY(wf_read_string(given, &side));
    if (!side) return true;
    out->flags = strcasecmp(side, "left") == 0 ? WEFT_CUT_START : 0;
    return out->flags || strcasecmp(side, "right") == 0 ||
           refuse_field(given, "must be \"left\" or \"right\", not \"%.60s\"", side);
}

bool read_text_rules(weft_embed_options *out, const service *s, wf_field body) {
    const wf_field most = wf_field_member(body, "truncate_prompt_tokens");
    *out = (weft_embed_options){.size = sizeof *out, .max_tokens = s->n_context, .truncate = s->truncate};
    TRY(refuse_foreign(body, UNSUPPORTED) && check_formats(body));
    TRY(read_switch(out, wf_field_any(body, NAMES("truncate", "truncation"))));
    TRY(read_side(out, wf_field_any(body, NAMES("truncation_side", "truncation_direction"))));
    TRY(wf_read_limit(most, &out->max_tokens));
    if (out->max_tokens == 0) return refuse_field(most, "must be at least 1, or -1 for the context");
    out->max_tokens = wf_min(out->max_tokens, s->n_context);
    TRY(wf_read_size(wf_field_member(body, "max_tokens_per_query"), 0, SIZE_MAX, &out->max_query_tokens));
    TRY(wf_read_size(wf_field_member(body, "max_tokens_per_doc"), 0, SIZE_MAX, &out->max_document_tokens));
    // Whoever sets a length wants a cut, and Cohere's usual one is above most contexts.
    out->truncate |= most.json || out->max_document_tokens;
    return true;
}

bool read_norm(size_t *out, const service *s, wf_field body) {
    const wf_field wanted = wf_field_any(body, NAMES("normalize", "normalized"));
    bool normalizes = true;
    TRY(wf_read_bool(wanted, &normalizes));
    *out = !wanted.json ? s->embedding_norm : normalizes ? WF_NORM_EUCLIDEAN : SIZE_MAX;
    return wf_read_limit(wf_field_member(body, "embd_normalize"), out);
}

// A model that generates text reads any stretch of tokens, so a load test may make them up. OpenAI's clients
// always name a model, and then only special tokens can show whose the ids are.
bool check_token_ids(const wf_prompts *all, size_t index, const call *c, wf_field input) {
    const wf_field given = wf_has_several_prompts(input.json) ? wf_field_item(input, index) : input;
    const bool names_model = json_is_string(json_object_get(c->body, "model"));
    if (all->is_bare || !json_is_number(json_array_get(given.json, 0)) ||
        (c->service->generates && !names_model))
        return true;
    const weft_input p = wf_prompt_at(all, index);
    const wf_pair_layout layout = wf_tokenizer_pair_layout(wf_model_tokenizer(c->service->model));
    if (layout.first < 0 && layout.last < 0 && names_model)
        return refuse_field(given,
                            "has token ids, and this model has no special tokens to show that they are its "
                            "own; send texts, or say so with \"add_special_tokens\": false. " LANGCHAIN_HINT);
    return ((layout.first < 0 || p.tokens[0] == layout.first) &&
            (layout.last < 0 || p.tokens[p.n_tokens - 1] == layout.last)) ||
           refuse_field(given, "lacks the special tokens that this model needs around a text; " SEND_TEXTS);
}
