// Picks the command, and turns its status into a message and an exit code.
#include "base/size.h"
#include "cli/options/help.h"
#include "cli/options/llama/options.h"
#include "cli/options/parse.h"
#include "cli/options/suggest.h"
#include "cli/ranks/ranks.h"
#include "cli/terminal/input.h"
#include "cli/terminal/terminal.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static const command *const COMMANDS[] = {
    &chat_command,     &serve_command,    &complete_command,   &embed_command,
    &batch_command,    &bench_command,    &perplexity_command, &tokenize_command,
    &template_command, &quantize_command, &imatrix_command,    &check_command,
    &pull_command,     &list_command,     &rm_command,         &info_command};

// The command that a link such as llama-server stands for, or NULL.
static const command *linked_command(const char *path) {
    const char *slash = strrchr(path, '/');
    for (const llama_program *p = LLAMA_PROGRAMS; p->name; p++)
        for (size_t i = 0; i < WF_COUNT(COMMANDS); i++)
            if (COMMANDS[i]->scope == p->scope && strcmp(slash ? slash + 1 : path, p->name) == 0)
                return COMMANDS[i];
    return NULL;
}

static weft_status find_command(const command **out, const char *word, weft_error *err) {
    suggestion s = {.typed = word};
    for (size_t i = 0; i < WF_COUNT(COMMANDS); i++) {
        if (strcmp(word, COMMANDS[i]->name) == 0) {
            *out = COMMANDS[i];
            return WEFT_OK;
        }
        suggestion_consider(&s, COMMANDS[i]->name);
    }
    suggestion_consider(&s, "--version");
    suggestion_consider(&s, "--help");
    if (s.nearest) return usage_error(err, "unknown command '%s'; did you mean '%s'?", word, s.nearest);
    if (*word == '-') return usage_error(err, "a command must come before '%s'", word);
    return usage_error(err, "unknown command '%s'", word);
}

static void print_version(void) { printf("weft %s\n", weft_version()); }

static weft_status run_with_input(const command *c, settings *s, weft_error *err) {
    bool is_awaited;
    WF_TRY(notice_piped_text(s, &is_awaited, c->scope, err));
    WF_TRY(run_on_ranks(c, s, err));
    return is_awaited ? refuse_late_text(err) : WEFT_OK;
}

// The words may turn `*c` into another command.
static weft_status run_command(const command **c, char **words, size_t n_words, weft_error *err) {
    settings s;
    *c = choose_command(*c, words, n_words);
    WF_TRY(parse_command_line(&s, *c, words, n_words, err));
    if (s.help)
        print_command_help(*c);
    else if (s.version)
        print_version();
    else
        return run_with_input(*c, &s, err);
    return WEFT_OK;
}

static weft_status help(const command **c, const char *topic, weft_error *err) {
    if (!topic) {
        print_overview(stdout, COMMANDS, WF_COUNT(COMMANDS));
    } else if (strcmp(topic, "llama.cpp") == 0) {
        print_llama_page();
    } else if (strcmp(topic, "man") == 0) {
        print_man_page(COMMANDS, WF_COUNT(COMMANDS));
    } else {
        WF_TRY(find_command(c, topic, err));
        print_command_help(*c);
    }
    return WEFT_OK;
}

// Sets `*c` once the command is known.
static weft_status run(const command **c, char **words, size_t n_words, weft_error *err) {
    if (*c) {
        WF_TRY(llama_refuse_config((*c)->scope, err));
        return run_command(c, words, n_words, err);
    }
    if (strcmp(words[0], "--version") == 0) {
        print_version();
        return WEFT_OK;
    }
    if (!strcmp(words[0], "help") || !strcmp(words[0], "--help") || !strcmp(words[0], "-h"))
        return help(c, n_words > 1 ? words[1] : NULL, err);
    WF_TRY(find_command(c, words[0], err));
    return run_command(c, words + 1, n_words - 1, err);
}

int main(int argc, char **argv) {
    terminal_start();
    const command *c = argc > 0 ? linked_command(argv[0]) : NULL;
    if (!c && argc < 2) {
        print_overview(stderr, COMMANDS, WF_COUNT(COMMANDS));
        return EXIT_USAGE;
    }
    weft_error err = {0};
    weft_status status = run(&c, argv + 1, (size_t)argc - 1, &err);
    const weft_status written = flush_output(status == WEFT_OK ? &err : NULL);
    if (status == WEFT_OK) status = written;
    if (status == WEFT_OK) return EXIT_SUCCESS;
    if (status != WEFT_BAD_ARGUMENT) {
        note("error: %s", err.message);
        return EXIT_FAILURE;
    }
    note("error: %s (see `weft %s%s--help`)", err.message, c ? c->name : "", c ? " " : "");
    return EXIT_USAGE;
}
