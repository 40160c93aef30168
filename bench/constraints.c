// What constraints cost: to compile, and for each token of a document that fits. It needs only a vocabulary.
//
//   weft-constraints MODEL
#include "chat/calls/syntax.h"
#include "engine/inspect.h"
#include "text/grammar/matcher.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { N_TOOLS = 25, EVICTED_BYTES = 64 << 20 };

#define PROSE                                                                                                \
    "The harbour at Brest dries out twice a day, and the boats lean on their legs until the water comes "    \
    "back. Nobody there needs a table of tides. "
#define PARAGRAPH PROSE "Il a plu toute la journée. 今天的潮水很高。 " PROSE
#define ORDER                                                                                                \
    "{\"type\":\"object\",\"required\":[\"customer\",\"placed\",\"items\"],\"properties\":{"                 \
    "\"customer\":{\"type\":\"object\",\"properties\":{\"name\":{\"type\":\"string\",\"maxLength\":80},"     \
    "\"email\":{\"type\":\"string\",\"format\":\"email\"},\"age\":{\"type\":\"integer\",\"minimum\":0,"      \
    "\"maximum\":150}}},"                                                                                    \
    "\"placed\":{\"type\":\"string\",\"format\":\"date-time\"},\"status\":{\"enum\":[\"open\",\"paid\","     \
    "\"sent\"]},"                                                                                            \
    "\"items\":{\"type\":\"array\",\"items\":{\"type\":\"object\",\"properties\":{"                          \
    "\"sku\":{\"type\":\"string\",\"pattern\":\"^[A-Z]{3}-\\\\d{4}$\"},\"price\":{\"type\":\"number\","      \
    "\"exclusiveMinimum\":0},"                                                                               \
    "\"note\":{\"anyOf\":[{\"type\":\"string\"},{\"type\":\"null\"}]}}}}}}"
#define AN_ORDER                                                                                             \
    "{\n  \"customer\": {\"name\": \"Maëlle Le Gall\", \"email\": \"maelle@example.org\", \"age\": 41},\n"  \
    "  \"placed\": \"2024-02-29T08:15:00+01:00\",\n  \"status\": \"paid\",\n  \"items\": [\n"                \
    "    {\"sku\": \"ROP-0012\", \"price\": 18.5, \"note\": \"Cut to twelve metres, and whip both "          \
    "ends.\"},\n"                                                                                            \
    "    {\"sku\": \"ANC-4410\", \"price\": 240, \"note\": null}\n  ]\n}"

typedef struct {
    const char *name;
    wf_grammar_syntax syntax;
    const char *source, *text;
} trial;

static const trial TRIALS[] = {
    {"any JSON", WF_JSON_SCHEMA, "{}", AN_ORDER},
    {"an order", WF_JSON_SCHEMA, ORDER, AN_ORDER},
    {"a string", WF_JSON_SCHEMA, "{\"type\":\"string\"}", "\"" PARAGRAPH "\""},
    {"maxLength 300000", WF_JSON_SCHEMA, "{\"maxLength\":300000}", "\"" PARAGRAPH "\""},
    {"^.{1,400}$", WF_JSON_SCHEMA, "{\"pattern\":\"^.{1,400}$\"}", "\"" PARAGRAPH "\""},
    {"^[\\w ,.]{1,400}$", WF_JSON_SCHEMA, "{\"pattern\":\"^[\\\\w ,.]{1,400}$\"}", "\"" PROSE PROSE "\""},
    {"GBNF list", WF_GBNF, "root ::= (\"- \" [^\\n]+ \"\\n\"){1,9}", "- " PROSE "\n- " PARAGRAPH "\n"},
};

#define PLACED "2024-02-29T08:15:00Z"
#define Q "<|\"|>"
static const char *const REPLIES[][2] = {
    {"Hermes", PROSE "<tool_call>\n{\"name\": \"tool7\", \"arguments\": " AN_ORDER "}\n</tool_call>"},
    {"Llama 3", PROSE "{\"name\": \"tool7\", \"parameters\": " AN_ORDER "}"},
    {"Qwen3.5", PROSE
     "<tool_call>\n<function=tool7>\n<parameter=customer>\n{}\n</parameter>\n<parameter=placed>\n" PLACED
     "\n</parameter>\n<parameter=items>\n[{\"note\": \"" PROSE "\"}]\n</parameter>\n</function>\n"},
    {"Gemma 4",
     PROSE "<|tool_call>call:tool7{customer:{},items:[{note:" Q PROSE Q "}],placed:" Q PLACED Q "}"},
    {"LFM2", "List of tools: [] <|tool_call_start|>[tool7(customer={}, placed='" PLACED
             "', items=[{'note': '" PROSE "'}])]"},
};

typedef struct {
    const wf_tokenizer *tokenizer;
    wf_token_index *index;
    float *logits, *masked;
    volatile char *other_memory;
    weft_error err;
} bench;

// The work is all on one thread, so its CPU time is a fair measure on a busy machine too.
static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

// Between two tokens a model's weights pass through the caches, and nothing of ours stays there.
static void evict(bench *b) {
    for (size_t i = 0; i < EVICTED_BYTES; i += 64) b->other_memory[i]++;
}

static weft_status follow(bench *b, wf_matcher *matcher, const weft_token *tokens, size_t n_tokens) {
    double total = 0, worst = 0;
    for (size_t i = 0; i < n_tokens; i++) {
        evict(b);
        const double start = cpu_seconds();
        const uint64_t *mask;
        WF_TRY(wf_matcher_mask(matcher, tokens, i, &mask, &b->err));
        wf_mask_logits(b->masked, b->logits, mask, wf_tokenizer_size(b->tokenizer));
        const double seconds = cpu_seconds() - start;
        if (!wf_mask_has(mask, (size_t)tokens[i]))
            return wf_fail(&b->err, WEFT_BAD_ARGUMENT, "token %zu is blocked", i);
        total += seconds;
        if (seconds > worst) worst = seconds;
    }
    printf(" %zu | %.2f | %.2f |\n", n_tokens, 1e3 * total / (double)n_tokens, 1e3 * worst);
    return WEFT_OK;
}

// Prints the rest of a row.
static weft_status follow_text(bench *b, const weft_grammar *grammar, const char *text) {
    wf_matcher *matcher;
    weft_token *tokens = NULL;
    size_t n_tokens;
    WF_TRY(wf_matcher_new(&matcher, grammar, b->index, NULL, &b->err));
    weft_status status =
        wf_tokenize(b->tokenizer, text, strlen(text), WEFT_PARSE_SPECIAL, &tokens, &n_tokens, &b->err);
    if (status == WEFT_OK) status = follow(b, matcher, tokens, n_tokens);
    free(tokens);
    wf_matcher_free(matcher);
    return status;
}

static weft_status run(bench *b, const trial *t) {
    weft_grammar *grammar;
    const double start = cpu_seconds();
    WF_TRY(wf_grammar_new(&grammar, b->tokenizer, t->syntax, t->source, &b->err));
    printf("| %s | %.1f |", t->name, 1e3 * (cpu_seconds() - start));
    const weft_status status = follow_text(b, grammar, t->text);
    weft_grammar_free(grammar);
    return status;
}

// A reply shows its own syntax.
static weft_status run_calls(bench *b, const wf_tool *tools, const char *name, const char *reply) {
    const wf_call_rules rules = {.syntax = wf_call_syntax_in(reply, strlen(reply), "tool7"),
                                 .tools = tools,
                                 .n_tools = N_TOOLS,
                                 .is_parallel = true};
    wf_calls *calls;
    const wf_tool *faulty;
    const double start = cpu_seconds();
    WF_TRY(wf_calls_new(&calls, b->tokenizer, &rules, &faulty, &b->err));
    printf("| %d tools, %s | %.1f |", N_TOOLS, name, 1e3 * (cpu_seconds() - start));
    const weft_status status = follow_text(b, wf_calls_grammar(calls), reply);
    wf_calls_free(calls);
    return status;
}

// Each tool's schema is compiled afresh.
static weft_status run_tools(bench *b) {
    json_t *schema = json_loads(ORDER, 0, NULL);
    if (!schema) return wf_fail_memory(&b->err, "for the benchmark");
    char names[N_TOOLS][16];
    wf_tool tools[N_TOOLS];
    for (int i = 0; i < N_TOOLS; i++) {
        snprintf(names[i], sizeof names[i], "tool%d", i);
        tools[i] = (wf_tool){.name = names[i], .parameters = schema};
    }
    weft_status status = WEFT_OK;
    for (size_t i = 0; status == WEFT_OK && i < WF_COUNT(REPLIES); i++)
        status = run_calls(b, tools, REPLIES[i][0], REPLIES[i][1]);
    json_decref(schema);
    return status;
}

static weft_status run_all(bench *b) {
    const double start = cpu_seconds();
    WF_TRY(wf_token_index_new(&b->index, b->tokenizer, &b->err));
    printf("%zu tokens, indexed in %.0f ms\n\n", wf_tokenizer_size(b->tokenizer),
           1e3 * (cpu_seconds() - start));
    puts("| constraint | compile, ms | tokens | mean, ms a token | worst |\n|---|---|---|---|---|");
    for (size_t i = 0; i < WF_COUNT(TRIALS); i++) WF_TRY(run(b, &TRIALS[i]));
    return run_tools(b);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: weft-constraints MODEL\n", stderr);
        return 2;
    }
    bench b = {0};
    weft_model *model;
    const weft_model_options options = {.size = sizeof options, .tokenizer_only = true};
    weft_status status = weft_model_open(&model, argv[1], &options, &b.err);
    if (status == WEFT_OK) {
        b.tokenizer = wf_model_tokenizer(model);
        const size_t n_vocab = wf_tokenizer_size(b.tokenizer);
        float *memory = malloc(2 * n_vocab * sizeof *memory + EVICTED_BYTES);
        if (memory) {
            memset(memory, 1, 2 * n_vocab * sizeof *memory + EVICTED_BYTES);
            b.logits = memory, b.masked = memory + n_vocab, b.other_memory = (char *)(memory + 2 * n_vocab);
        }
        status = memory ? run_all(&b) : wf_fail_memory(&b.err, "for the benchmark");
        free(memory);
    }
    if (status != WEFT_OK) fprintf(stderr, "\n%s\n", b.err.message);
    wf_token_index_free(b.index);
    weft_model_free(model);
    return status != WEFT_OK;
}
