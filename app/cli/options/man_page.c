#include "cli/options/help.h"

#include "cli/options/options.h"

#include <stdio.h>
#include <string.h>

static const char OPENING[] =
    ".nh\n.ad l\n" // a flag that is hyphenated cannot be copied
    ".SH NAME\nweft \\- run language models on CPUs\n"
    ".SH SYNOPSIS\n.B weft\n.I COMMAND\n.RI [ OPTIONS ]\n.br\n"
    ".B weft help\n.RI [ COMMAND ]\n.br\n"
    ".B weft \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "weft runs GGUF files and Hugging Face models, and gives the same answer on every CPU.\n"
    "Results go to standard output, and notes and progress to standard error.\n"
    "Options that llama.cpp has keep its spelling and meaning;\n"
    ".B weft help llama.cpp\nsays what becomes of each.\n";

static const char CLOSING[] =
    ".SH ENVIRONMENT\n"
    "An option beats its variable, which is named above, and that beats llama.cpp's\n.BR LLAMA_ARG_* .\n"
    ".TP\n.BR HF_HOME \", \" HF_HUB_CACHE\nWhere models are downloaded to, as for other Hugging Face tools.\n"
    ".TP\n.BR HF_TOKEN \", \" HF_ENDPOINT \", \" HF_HUB_OFFLINE\n"
    "An access token, another hub, and whether to use only models that are cached.\n"
    ".TP\n.B NO_COLOR\nTurns colours off.\n"
    ".SH FILES\n.TP\n.I \\(ti/.cache/huggingface/hub\nThe downloaded models, by default.\n"
    ".SH EXIT STATUS\n0 on success, 1 on a failure, and 2 on a usage error.\n"
    ".SH SEE ALSO\nThe whole manual, in\n.I share/doc/weft\nunder the prefix where weft is installed.\n";

// Prints text so that roff takes none of it for a request, and makes no typographer's signs of it.
static void print_text(const char *text) {
    static const char SPECIAL[] = "\\-'`\"^~";
    static const char *const ESCAPES[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(dq", "\\(ha", "\\(ti"};
    for (const char *at = text; *at; at++) {
        const char *special = strchr(SPECIAL, *at);
        if (*at == '.' && (at == text || at[-1] == '\n')) fputs("\\&", stdout);
        if (special)
            fputs(ESCAPES[special - SPECIAL], stdout);
        else
            putchar(*at);
    }
}

static void print_between(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    print_text(text);
    fputs(after, stdout);
}

static void print_command(const command *c) {
    print_between(".SS weft ", c->name, " \\fR[\\fIOPTIONS\\fR]");
    if (*c->operands) print_between(" \\fI", c->operands, "\\fR");
    print_between("\n", c->summary, ".\n");
    if (*c->details) print_between("", c->details, "\n");
    print_between(".IP\n", c->example, "\n");
}

static void print_option(const option *o, const command *const *commands, size_t n_commands) {
    size_t n_takers = 0;
    for (size_t i = 0; i < n_commands; i++) n_takers += (commands[i]->scope & o->scope) != 0;
    if (!n_takers) return;

    for (size_t i = 0; i < MAX_SPELLINGS && o->names[i]; i++)
        print_between(i ? ", \\fB" : ".TP\n\\fB", o->names[i], "\\fR");
    if (o->value_name) print_between(" \\fI", o->value_name, "\\fR");
    print_between("\n", o->help, "");
    for (size_t i = 0; o->choices && o->choices[i]; i++) print_between(i ? ", " : ": ", o->choices[i], "");
    if (o->preset) print_between(" (default: ", o->preset, ")");
    if (o->variable) print_between(" (env: \\fB", o->variable, "\\fR)");
    if (n_takers < n_commands) {
        for (size_t i = 0, n = 0; i < n_commands; i++)
            if (commands[i]->scope & o->scope)
                print_between(n++ ? ", " : "\n.br\nFor ", commands[i]->name, "");
        putchar('.');
    }
    putchar('\n');
}

void print_man_page(const command *const *commands, size_t n_commands) {
    printf(".TH WEFT 1 \"\" \"weft %s\" \"User Commands\"\n%s.SH COMMANDS\n", weft_version(), OPENING);
    for (size_t i = 0; i < n_commands; i++) print_command(commands[i]);
    puts(".SH OPTIONS\nAn option that names no commands is for all of them.");
    for (const option *o = all_options(); o->scope; o++) print_option(o, commands, n_commands);
    fputs(CLOSING, stdout);
}
