#include "cli/options/help.h"

#include "cli/options/options.h"

#include <string.h>

enum { HELP_COLUMN = 32, PAGE_WIDTH = 100 };

void print_overview(FILE *out, const command *const *commands, size_t n_commands) {
    fputs("weft runs language models on CPUs, and gives the same answer on every one of them.\n\n"
          "Usage: weft COMMAND [OPTIONS]\n"
          "       weft --version\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < n_commands; i++)
        fprintf(out, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
    fprintf(out,
            "\nExample:\n  %s\n\n`weft COMMAND --help` lists a command's options, and `weft help llama.cpp` "
            "what becomes of\nllama.cpp's.\n",
            commands[0]->example);
}

// Prints `text` from `column` on, breaking lines at spaces. Returns the column where it ends.
static int print_wrapped(const char *text, int column, int indent) {
    while (*text) {
        const int n = (int)strcspn(text, " ");
        if (column > indent && column + 1 + n > PAGE_WIDTH) column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", n, text);
        text += n + (text[n] == ' ');
    }
    return column;
}

static int print_remark(const char *label, const char *value, int column) {
    char remark[PAGE_WIDTH];
    const int n = snprintf(remark, sizeof remark, "(%s: %s)", label, value);
    if (column + 1 + n > PAGE_WIDTH) column = printf("\n%*s", HELP_COLUMN, "") - 1;
    return print_wrapped(remark, column, HELP_COLUMN);
}

static void print_option(const option *o) {
    int column = 0;
    for (size_t i = 0; i < MAX_SPELLINGS && o->names[i]; i++)
        column += printf("%s%s", i ? ", " : "  ", o->names[i]);
    if (o->value_name) column += printf(" %s", o->value_name);
    if (column + 2 > HELP_COLUMN) column = printf("\n") - 1;
    printf("%*s", HELP_COLUMN - column, "");
    column = print_wrapped(o->help, HELP_COLUMN, HELP_COLUMN);
    for (size_t i = 0; o->choices && o->choices[i]; i++)
        column = print_wrapped(o->choices[i], column + printf(i ? "," : ":"), HELP_COLUMN);
    if (o->preset) column = print_remark("default", o->preset, column);
    if (o->variable) print_remark("env", o->variable, column);
    putchar('\n');
}

void print_command_help(const command *c) {
    printf("Usage: weft %s [OPTIONS]%s%s\n\n%s.\n", c->name, *c->operands ? " " : "", c->operands,
           c->summary);
    print_wrapped(c->details, 0, 0);
    printf("\n\nOptions:\n");
    for (const option *o = all_options(); o->scope; o++)
        if (o->scope & c->scope) print_option(o);
    printf("\nExample:\n  %s\n", c->example);
}
