// The page on moving from llama.cpp.
#include "cli/options/llama/options.h"

#include <stdio.h>
#include <string.h>

static const char OPENING[] =
    "# Moving from llama.cpp\n\n"
    "Change the program's name to weft's command, or link weft under the old name and change nothing:\n\n"
    "```sh\nln -s \"$(command -v weft)\" ~/.local/bin/llama-server\n```\n\n";

static const char RULES[] =
    "\nEvery option of those programs is honoured, accepted with a line of notice, or refused by name with\n"
    "exit code 2. Its `LLAMA_ARG_*` variable goes the same way, and so does a switch's `LLAMA_ARG_NO_*`. A\n"
    "flag beats weft's own variable, and that beats llama.cpp's. `serve` reads `LLAMA_API_KEY` too, and\n"
    "`weft.service`, among the installed examples, runs it under systemd.\n\n"
    "## What differs\n\n"
    "- `complete` prints only the generated text, and applies no chat template unless `-cnv` or `-st`\n"
    "  turns it into `chat`. `-no-cnv` turns `chat` into `complete`.\n"
    "- `chat -p` answers and exits, as if `-st` were given.\n"
    "- `embed` prints JSON by default.\n"
    "- `--rpc` has no effect. To split a model over many machines, use `mpirun`.\n"
    "- An honoured option refuses a value that weft lacks, such as some cache types and named templates.\n"
    "- llama.cpp's `config.ini` is not applied. Under an old name, weft refuses to start while that file has "
    "a\n"
    "  setting that would have an effect.\n"
    "- An output replaces only a file of its own kind, and never a base file.\n\n"
    "The tables leave out some spellings, which work too.\n";

typedef enum { IS_HONOURED, IS_IDLE, IS_REFUSED } fate;

// The commands in which a row has that fate.
static unsigned commands_where(llama_match m, fate wanted) {
    unsigned found = 0;
    for (const llama_program *p = LLAMA_PROGRAMS; p->name; p++) {
        bool is_opposite;
        const fate f = llama_counterpart(m, p->scope, &is_opposite) ? IS_HONOURED
                       : m.group->idle_in & p->scope                ? IS_IDLE
                                                                    : IS_REFUSED;
        if (f == wanted) found |= p->scope & m.row->scope;
    }
    return found;
}

static llama_match find_namesake(const llama_option *row, unsigned scope) {
    return llama_find(scope, row->names, strcspn(row->names, " "));
}

// The commands to list a row under: ANYWHERE if the fate holds wherever llama.cpp has the option, and 0 if it
// holds nowhere or an earlier row has said so.
static unsigned heading_of(llama_match m, fate f) {
    const unsigned commands = commands_where(m, f);
    if (!commands) return 0;
    const llama_match other = find_namesake(m.row, ~commands);
    if (other.row && (other.row == m.row || other.group != m.group)) return commands;
    return find_namesake(m.row, ANYWHERE).row == m.row ? ANYWHERE : 0;
}

static void print_commands(unsigned commands) {
    const char *before = "";
    for (const llama_program *p = LLAMA_PROGRAMS; p->name && commands != ANYWHERE; p++) {
        if (!(p->scope & commands)) continue;
        printf("%s%s", before, p->command);
        before = ", ";
    }
}

// The first of the names up to a "/", and the last too if the first is a short form.
static void print_names(const char *names) {
    const size_t n_first = strcspn(names, " ");
    const char *end = names + strcspn(names, "/"), *last = names;
    for (const char *at = names; at + 1 < end; at++)
        if (*at == ' ') last = at + 1;
    printf("`%.*s", (int)n_first, names);
    if (last != names && names[1] != '-') printf(" %.*s", (int)strcspn(last, " "), last);
    putchar('`');
}

static void print_entry(const llama_option *row, fate f) {
    const bool has_exception = f == IS_REFUSED && row->neutral;
    if (llama_has_negative(row)) {
        const char *sides[] = {row->names, strchr(row->names, '/') + 2};
        const bool swaps = has_exception && strcmp(row->neutral, "on") == 0;
        print_names(sides[swaps]);
        printf(has_exception ? " but not " : " / ");
        print_names(sides[!swaps]);
        return;
    }
    print_names(row->names);
    const char *value = row->neutral;
    for (size_t n = 0; has_exception && next_listed(&value, &n);)
        printf("%s`%.*s`", value == row->neutral ? " unless " : " or ", (int)n, value);
}

typedef struct {
    llama_match match;
    unsigned heading; // 0 once it is printed
} entry;

// With the later entries of the same heading and reason. Honoured ones have no reason.
static void print_line(entry *entries, const entry *end, fate f) {
    const entry first = *entries;
    for (entry *e = entries; e < end; e++) {
        if (e->heading != first.heading || (f != IS_HONOURED && e->match.group != first.match.group))
            continue;
        printf(e == entries ? "| " : ", ");
        print_entry(e->match.row, f);
        e->heading = 0;
    }
    printf(" | ");
    print_commands(first.heading);
    const llama_group *g = first.match.group;
    if (f != IS_HONOURED) printf(" | %s", f == IS_IDLE ? g->why_idle : g->why_refused);
    printf(" |\n");
}

static void print_table(fate f) {
    entry entries[MAX_LLAMA_ROWS], *end = entries;
    for (llama_match m = {0}; llama_next(&m, ANYWHERE) && end < entries + MAX_LLAMA_ROWS;)
        *end++ = (entry){m, heading_of(m, f)};
    printf(f == IS_HONOURED ? "| options | only in |\n|---|---|\n"
                            : "| options | only in | why |\n|---|---|---|\n");
    for (entry *e = entries; e < end; e++)
        if (e->heading) print_line(e, end, f);
}

void print_llama_page(void) {
    printf("%s| llama.cpp | weft |\n|---|---|\n", OPENING);
    for (const llama_program *p = LLAMA_PROGRAMS; p->name; p++)
        printf("| `%s` | `weft %s` |\n", p->name, p->command);
    printf("%s\n## Honoured\n\n`weft COMMAND --help` has their meanings.\n\n", RULES);
    print_table(IS_HONOURED);
    printf("\n## Without effect\n\n");
    print_table(IS_IDLE);
    printf("\n## Refused\n\nIgnoring these would change the result or weaken a guard. A value that asks for "
           "what "
           "weft does anyway is accepted.\n\n");
    print_table(IS_REFUSED);
}
