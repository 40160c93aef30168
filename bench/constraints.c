// What constraints cost: to compile, and for each token of a document that fits. It needs only a vocabulary.
//
//   weft-constraints MODEL
#include "engine/inspect.h"
#include "text/grammar/matcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TEXT_BYTES = 1 << 17, N_TOOLS = 25, EVICTED_BYTES = 64 << 20 };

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

static weft_status run(bench *b, const trial *t) {
    weft_grammar *grammar;
    wf_matcher *matcher = NULL;
    weft_token *tokens = NULL;
    size_t n_tokens;
    const double start = cpu_seconds();
    WF_TRY(wf_grammar_new(&grammar, b->tokenizer, t->syntax, t->source, &b->err));
    printf("| %s | %.1f |", t->name, 1e3 * (cpu_seconds() - start));
    weft_status status = wf_matcher_new(&matcher, grammar, b->index, NULL, &b->err);
    if (status == WEFT_OK)
        status = wf_tokenize(b->tokenizer, t->text, strlen(t->text), 0, &tokens, &n_tokens, &b->err);
    if (status == WEFT_OK) status = follow(b, matcher, tokens, n_tokens);
    free(tokens);
    wf_matcher_free(matcher);
    wf_grammar_free(grammar);
    return status;
}

static weft_status run_all(bench *b) {
    const double start = cpu_seconds();
    WF_TRY(wf_token_index_new(&b->index, b->tokenizer, &b->err));
    printf("%zu tokens, indexed in %.0f ms\n\n", wf_tokenizer_size(b->tokenizer),
           1e3 * (cpu_seconds() - start));
    puts("| constraint | compile, ms | tokens | mean, ms a token | worst |\n|---|---|---|---|---|");
    for (size_t i = 0; i < WF_COUNT(TRIALS); i++) WF_TRY(run(b, &TRIALS[i]));
    // Each copy is compiled afresh.
    static char tools[TEXT_BYTES];
    size_t n = (size_t)snprintf(tools, sizeof tools, "{\"anyOf\":[");
    for (int i = 0; i < N_TOOLS; i++)
        n += (size_t)snprintf(tools + n, sizeof tools - n,
                              "{\"type\":\"object\",\"additionalProperties\":false,\"required\":[\"name\"],"
                              "\"properties\":{\"name\":{\"const\":\"tool%d\"},\"arguments\":%s}}%s",
                              i, ORDER, i + 1 < N_TOOLS ? "," : "]}");
    return run(b, &(trial){"one of 25 orders", WF_JSON_SCHEMA, tools,
                           "{\"name\": \"tool7\", \"arguments\": " AN_ORDER "}"});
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
