// An input is a digit for the syntax, a byte of options, and a reply. After a zero byte, the schema of the
// tool "f" may follow. The reply is read as it is, or else serves as the script for a walk in the grammar.
#include "grammar_walk.h"
#include "json_graft.h"

#include "base/random.h"
#include "chat/calls/reader.h"
#include "text/reasoning.h"
#include "text/utf8.h"

#include <jansson.h>

enum { WALKS = 1, NEEDS_CALL = 2, IS_SERIAL = 4, PROMPT_THINKS = 8, IS_STRICT = 16 };
enum { N_TOOLS = 3 };
enum { NAME = WEFT_TEXT_REASONING + 1, ARGUMENTS }; // kinds of piece, beside those of text

// What shows each syntax in a prompt.
static const char *const SIGNS[] = {"<tool_call>{\"name\":\"f\",\"arguments\":{",
                                    "<tool_call><function=f>\n",
                                    "{\"name\":\"f\",\"parameters\":{",
                                    "[TOOL_CALLS][{\"name\":\"f\",\"arguments\":{",
                                    "[TOOL_CALLS]f[ARGS]",
                                    "List of tools: [",
                                    "<|tool_call>call:f{",
                                    "to=functions.f<|channel|>commentary",
                                    ""};
#define USUAL_SCHEMA                                                                                         \
    "{\"properties\":{\"s\":{\"type\":\"string\"},\"n\":{\"type\":[\"number\",\"null\"]},\"v\":{}}}"

// Neighbouring pieces of one kind are joined, and the kind stands before them in a byte that UTF-8 lacks.
typedef struct {
    wf_call_reader reader;
    wf_builder pieces;
    int kind;
} reading;

static void add_piece(reading *r, int kind, const char *text, size_t n_bytes) {
    REQUIRE(n_bytes > 0 && wf_utf8_valid_prefix(text, n_bytes) == n_bytes);
    if (kind != r->kind || kind == NAME) wf_builder_add(&r->pieces, &(char){(char)(0xFF - kind)}, 1);
    wf_builder_add(&r->pieces, text, n_bytes);
    r->kind = kind;
}

static void on_text(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    add_piece(user, (int)kind, text, n_bytes);
}

static void on_call(void *user, wf_call_piece piece, const char *text, size_t n_bytes) {
    add_piece(user, piece == WF_CALL_NAME ? NAME : ARGUMENTS, text, n_bytes);
}

static void on_split(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    wf_call_reader *reader = &((reading *)user)->reader;
    REQUIRE((kind == WEFT_TEXT_ANSWER ? wf_call_reader_add : wf_call_reader_add_reasoning)(
                reader, text, n_bytes, NULL) == WEFT_OK);
}

static void on_addressed(void *user, weft_text_kind kind, const char *text, size_t n_bytes) {
    (void)kind;
    REQUIRE(wf_call_reader_add_addressed(&((reading *)user)->reader, text, n_bytes, NULL) == WEFT_OK);
}

static bool is_in_call(void *user) { return wf_call_reader_is_in_early_call(&((reading *)user)->reader); }

// In pieces of up to `longest` bytes, but of whole characters.
static wf_builder read_reply(const wf_calls *calls, const char *prompt, wf_string reply, size_t longest) {
    reading r = {{calls, on_text, &r, on_call, &r, .place = WF_IN_TEXT}, .kind = -1};
    wf_reasoning splitter = {on_split, &r, .addressed_fn = calls->syntax->is_addressed ? on_addressed : NULL,
                             .is_in_call = is_in_call};
    wf_reasoning_start(&splitter, prompt);
    uint64_t seed = reply.n_bytes;
    for (size_t at = 0, end; at < reply.n_bytes; at = end) {
        end = at + 1 + wf_random_next(&seed) % longest;
        while (end < reply.n_bytes && (reply.bytes[end] & 0xC0) == 0x80) end++;
        end = wf_min(end, reply.n_bytes);
        REQUIRE(wf_reasoning_add(&splitter, reply.bytes + at, end - at, false, NULL) == WEFT_OK);
    }
    REQUIRE(wf_reasoning_add(&splitter, "", 0, true, NULL) == WEFT_OK);
    REQUIRE(splitter.held.n_bytes == 0 || !wf_reasoning_is_over(&splitter));
    REQUIRE(wf_call_reader_finish(&r.reader, NULL) == WEFT_OK);
    wf_call_reader_clear(&r.reader);
    free(splitter.held.bytes);
    wf_builder_add(&r.pieces, "\xFF", 1);
    return r.pieces;
}

static void require_json_arguments(const wf_builder *pieces) {
    const char *at = pieces->buffer.data, *end = at + pieces->n_bytes;
    while ((at = memchr(at, 0xFF - ARGUMENTS, (size_t)(end - at)))) {
        at++;
        REQUIRE(*at == '{');
        require_json(at, wf_utf8_valid_prefix(at, (size_t)(end - at)));
    }
}

// A stream hands on only UTF-8.
static wf_string repaired(char *text, size_t n_bytes) {
    for (size_t at = 0; (at += wf_utf8_valid_prefix(text + at, n_bytes - at)) < n_bytes;) text[at] = '?';
    return (wf_string){text, n_bytes};
}

static void try_reply(const wf_calls *calls, unsigned options, char *text) {
    static walk w;
    // Another model's reasoning cannot lead to a message for a tool.
    const bool thinks = options & PROMPT_THINKS && !(calls->syntax->is_addressed && options & NEEDS_CALL);
    const char *prompt = thinks ? "Hi<think>\n" : "Hi";
    w.skips_masks = strlen(text) % 32 != 0;
    if (options & WALKS && !take_walk(&w, wf_calls_grammar(calls), prompt, text)) return;
    const wf_string reply = options & WALKS ? repaired(w.text, w.n_bytes) : repaired(text, strlen(text));
    const wf_builder whole = read_reply(calls, prompt, reply, SIZE_MAX / 2);
    for (size_t longest = 1; longest < 100; longest *= 12) {
        const wf_builder split = read_reply(calls, prompt, reply, longest);
        REQUIRE(split.n_bytes == whole.n_bytes &&
                memcmp(split.buffer.data, whole.buffer.data, whole.n_bytes) == 0);
        free(split.buffer.data);
    }
    if (options & WALKS && w.is_complete) require_json_arguments(&whole);
    free(whole.buffer.data);
}

// NULL if the schema is refused.
static wf_calls *compile(size_t syntax, unsigned options, const char *source, size_t n_tools) {
    json_t *schema = json_loads(source, JSON_ALLOW_NUL, NULL), *any = json_object();
    const wf_tool tools[N_TOOLS] = {{"f", schema, options & IS_STRICT},
                                    {"f.é", any, false},
                                    {"g", NULL, false}},
                  *faulty;
    const wf_call_rules rules = {.syntax = wf_call_syntax_in(SIGNS[syntax], strlen(SIGNS[syntax]), "f"),
                                 .tools = tools,
                                 .n_tools = n_tools,
                                 .needs_call = options & NEEDS_CALL,
                                 .is_parallel = !(options & IS_SERIAL)};
    REQUIRE((rules.syntax == &WF_PLAIN_CALLS) == !*SIGNS[syntax]);
    wf_calls *calls;
    weft_error err;
    const weft_status status = wf_calls_new(&calls, small_vocabulary()->tokenizer, &rules, &faulty, &err);
    if (status != WEFT_OK) require_refusal(status, &err);
    REQUIRE(faulty == (status == WEFT_OK ? NULL : tools));
    json_decref(schema);
    json_decref(any);
    return calls;
}

static bool is_quick_to_compile(const char *schema) {
    weft_grammar g;
    weft_error err;
    compile_briefly(&g, WF_JSON_SCHEMA, schema, &err);
    wf_arena_clear(&g.memory);
    return g.job.n_steps < g.job.max_steps / 10;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return graft_json(data, size, max_size, seed, SCHEMA_STOCK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static wf_calls *usual[WF_COUNT(SIGNS)][(NEEDS_CALL | IS_SERIAL) + 1];
    if (size < 2 || !data[0] || !data[1]) return 0;
    const size_t syntax = (size_t)(data[0] & 15) % WF_COUNT(SIGNS);
    const unsigned options = data[1], ruling = options & (NEEDS_CALL | IS_SERIAL);
    const two_texts input = split_input(data + 2, size - 2);
    if (!input.second || *input.second != '{') {
        if (!usual[syntax][ruling]) usual[syntax][ruling] = compile(syntax, ruling, USUAL_SCHEMA, N_TOOLS);
        try_reply(usual[syntax][ruling], options, input.first);
    } else if (is_quick_to_compile(input.second)) {
        wf_calls *calls = compile(syntax, options, input.second, 1);
        if (calls) try_reply(calls, options, input.first);
        wf_calls_free(calls);
    }
    free_texts(input);
    return 0;
}
