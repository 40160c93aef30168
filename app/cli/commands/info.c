// weft info: describes a model, or this machine.
#include "base/cpu.h"
#include "base/topology.h"
#include "cli/load.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"
#include "format/source.h"
#include "tools/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LABEL "%-16s"

static void print_text(const char *label, const char *text) {
    if (!text) return;
    printf(LABEL, label);
    print_escaped(text, strlen(text));
    putchar('\n');
}

static void print_count(const char *label, uint64_t count) {
    if (count) printf(LABEL "%" PRIu64 "\n", label, count);
}

static void print_machine(const char *isa) {
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
    print_text("version", weft_version());
    print_text("cpu", cpu.name);
    printf(LABEL, "supported");
    for (size_t i = 0; wf_isa_name(i); i++) {
        const char *resolved;
        if (wf_isa_resolve(&resolved, wf_isa_name(i), NULL) == WEFT_OK)
            printf("%s%s", i ? " " : "", resolved);
    }
    putchar('\n');
    print_text("isa", isa);
    print_count("threads", wf_default_thread_count());
    warn_without_fma();
}

static void print_weights(const char *label, const wf_weight_total *t) {
    printf(LABEL "%zu tensors, %" PRIu64 " bytes (%.1f MiB), %.2f bits per weight", label, t->n_tensors,
           t->n_bytes, (double)t->n_bytes / (1 << 20), 8.0 * (double)t->n_bytes / (double)t->n_values);
    if (t->gemv) printf("; %s, %s", t->gemv, t->gemm);
    if (t->tile_gemm) printf(", %s from %zu tokens", t->tile_gemm, t->tile_tokens);
    putchar('\n');
}

static void print_description(const wf_description *d) {
    print_text("name", d->name);
    print_text("architecture", d->architecture);
    print_count("layers", d->n_layers);
    print_count("embedding", d->n_embedding);
    print_count("feed-forward", d->n_feed_forward);
    print_count("heads", d->n_heads);
    print_count("key-value heads", d->n_kv_heads);
    print_count("context", d->n_context);
    print_count("parameters", d->all.n_values);
    if (d->all.n_tensors) print_weights("weights", &d->all);
    for (size_t i = 0; i < d->n_types; i++) {
        char label[32];
        snprintf(label, sizeof label, "  %s", d->by_type[i].type);
        print_weights(label, &d->by_type[i]);
    }
    print_text("tokenizer", d->tokenizer);
    print_text("pre-tokenizer", d->pre_tokenizer);
    print_count("vocabulary", d->n_vocab);
}

// Opening without repacking checks every tensor's shape, and costs next to nothing.
static weft_status print_model(const char *path, const char *isa, weft_error *err) {
    wf_source *source;
    WF_TRY(wf_source_open(&source, path, err));
    wf_description description;
    wf_describe(&description, source);
    const weft_model_options options = {.size = sizeof options, .isa = isa, .no_repack = true};
    weft_model *model = NULL;
    weft_error reason;
    if (weft_model_open(&model, path, &options, &reason) == WEFT_OK) wf_describe_kernels(&description, model);
    print_text("path", path);
    print_description(&description);
    if (wf_source_note(source)) print_text("note", wf_source_note(source));
    print_text(model ? "isa" : "cannot run", model ? wf_model_isa(model) : reason.message);
    weft_model_free(model);
    wf_source_free(source);
    return WEFT_OK;
}

static weft_status run(const settings *s, weft_error *err) {
    const char *isa;
    WF_TRY(wf_isa_resolve(&isa, s->isa, err));
    model_name name;
    if (named_model(&name, s, NULL) != WEFT_OK) {
        print_machine(isa);
        return WEFT_OK;
    }
    char *path = NULL;
    WF_TRY(locate_model(&path, name, 0, err));
    const weft_status status = print_model(path, s->isa, err);
    free(path);
    return status;
}

const command info_command = {
    .name = "info",
    .scope = INFO,
    .operands = "[MODEL]",
    .max_operands = 1,
    .summary = "Describe a model, or this CPU",
    .details =
        "With a model: its architecture, shape, weights and tokenizer, and the instruction set that it runs "
        "with or "
        "why it cannot run. Without one: the CPU, its instruction sets and the default number of threads.",
    .example = "weft info model.gguf",
    .run = run,
};
