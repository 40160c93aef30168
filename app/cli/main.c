// Picks the command, and turns its status into a message and an exit code.
#include "help.h"
#include "parse.h"
#include "suggest.h"
#include "terminal.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static const command *const COMMANDS[] = {
    &chat_command,     &complete_command, &embed_command,    &bench_command,   &perplexity_command,
    &tokenize_command, &template_command, &quantize_command, &imatrix_command, &check_command,
    &pull_command,     &list_command,     &rm_command,       &info_command};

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

// Sets `*c` once the command is known.
static weft_status run(const command **c, char **words, size_t n_words, weft_error *err) {
    if (strcmp(words[0], "--version") == 0) {
        printf("weft %s\n", weft_version());
        return WEFT_OK;
    }
    settings s = {.help =
                      !strcmp(words[0], "help") || !strcmp(words[0], "--help") || !strcmp(words[0], "-h")};
    if (s.help && n_words == 1) {
        print_overview(stdout, COMMANDS, WF_COUNT(COMMANDS));
        return WEFT_OK;
    }
    WF_TRY(find_command(c, words[s.help ? 1 : 0], err));
    if (!s.help) WF_TRY(parse_command_line(&s, *c, words + 1, n_words - 1, err));
    if (!s.help) return (*c)->run(&s, err);
    print_command_help(*c);
    return WEFT_OK;
}

int main(int argc, char **argv) {
    terminal_start();
    if (argc < 2) {
        print_overview(stderr, COMMANDS, WF_COUNT(COMMANDS));
        return EXIT_USAGE;
    }
    weft_error err = {0};
    const command *c = NULL;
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
