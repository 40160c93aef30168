// Each name is replaced by its definition, starting from the rule `start`.
#include "request/lark.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_DEPTH = 48, MAX_BYTES_READ = 1 << 20, MAX_PATTERN_BYTES = 1 << 20 };

#define DECIMAL "(?:[0-9]+\\.[0-9]*|\\.[0-9]+)"
#define FLOAT "(?:[0-9]+[eE][+-]?[0-9]+|" DECIMAL "(?:[eE][+-]?[0-9]+)?)"

// What `%import common` offers.
static const struct {
    const char *name, *pattern;
} COMMON[] = {
    {"DIGIT", "[0-9]"},
    {"HEXDIGIT", "[0-9a-fA-F]"},
    {"INT", "[0-9]+"},
    {"SIGNED_INT", "[+-]?[0-9]+"},
    {"DECIMAL", DECIMAL},
    {"FLOAT", FLOAT},
    {"SIGNED_FLOAT", "[+-]?" FLOAT},
    {"NUMBER", FLOAT "|[0-9]+"},
    {"SIGNED_NUMBER", "[+-]?(?:" FLOAT "|[0-9]+)"},
    {"ESCAPED_STRING", "\"(?:[^\"\\\\\\n]|\\\\[^\\n])*\""},
    {"LCASE_LETTER", "[a-z]"},
    {"UCASE_LETTER", "[A-Z]"},
    {"LETTER", "[a-zA-Z]"},
    {"WORD", "[a-zA-Z]+"},
    {"CNAME", "[_a-zA-Z][_a-zA-Z0-9]*"},
    {"WS_INLINE", "[ \\t]+"},
    {"WS", "[ \\t\\f\\r\\n]+"},
    {"CR", "\\r"},
    {"LF", "\\n"},
    {"NEWLINE", "(?:\\r?\\n)+"},
    {"SH_COMMENT", "#[^\\n]*"},
    {"CPP_COMMENT", "//[^\\n]*"},
    {"SQL_COMMENT", "--[^\\n]*"},
};

typedef struct {
    wf_field grammar;
    const char *source, *at;
    json_t *offsets; // of each name's definition; negative while it is being read
    wf_held_text *out, ignored;
    size_t depth, n_read;
    bool is_in_terminal; // where nothing is ignored
} reader;

static bool complain(const reader *r, const char *name, size_t n_name, const char *what) {
    size_t line = 1;
    for (const char *c = r->source; c < r->at; c++) line += *c == '\n';
    return refuse_field(r->grammar, "line %zu: %.*s%s", line, (int)wf_min(n_name, 60), name, what);
}

static bool malformed(const reader *r, const char *what) { return complain(r, "", 0, what); }

static bool too_large(const reader *r) {
    return refuse_field(r->grammar, "is too large to enforce, with its rules written out");
}

static bool write_bytes(reader *r, const char *bytes, size_t n_bytes) {
    if (r->out->n_bytes + n_bytes > MAX_PATTERN_BYTES) return too_large(r);
    return wf_held_add(r->out, bytes, n_bytes, NULL) == WEFT_OK || fail_memory(r->grammar.error);
}

static bool write_text(reader *r, const char *text) { return write_bytes(r, text, strlen(text)); }

static bool copy(reader *r, size_t n_bytes) {
    r->at += n_bytes;
    return write_bytes(r, r->at - n_bytes, n_bytes);
}

static void skip_blanks(reader *r) {
    r->at += strspn(r->at, " \t\r");
    if (*r->at == '#' || strncmp(r->at, "//", 2) == 0) r->at += strcspn(r->at, "\n");
}

static bool take(reader *r, const char *word) {
    skip_blanks(r);
    if (strncmp(r->at, word, strlen(word)) != 0) return false;
    r->at += strlen(word);
    return true;
}

static size_t name_length(const char *at) {
    size_t n = 0;
    while (isalnum((unsigned char)at[n]) || at[n] == '_' || (n && at[n] == '-' && at[n + 1] != '>')) n++;
    return n;
}

static size_t count_digits(const char *at) { return strspn(at, "0123456789"); }

// Literals. Each is written into a group of its own, at whose end its flags end.

// Gives the closing mark of the literal that opens at the reader's place.
static bool find_end(const reader *r, const char **end) {
    for (*end = r->at + 1; **end && **end != '\n' && **end != *r->at; ++*end)
        *end += **end == '\\' && (*end)[1];
    return **end == *r->at || malformed(r, "a string or a regular expression is never closed");
}

static bool write_character(reader *r, const char *end) {
    const unsigned char c = (unsigned char)*r->at;
    if (c == '\\' && strchr("nrtf\"\\xu", r->at[1]))
        return copy(r, wf_min(r->at[1] == 'u' ? 6 : r->at[1] == 'x' ? 4 : 2, (size_t)(end - r->at)));
    return (!ispunct(c) || write_text(r, "\\")) && copy(r, 1);
}

static bool read_string_literal(reader *r) {
    const char *end;
    TRY(find_end(r, &end));
    const bool ignores_case = end[1] == 'i' && name_length(end + 1) == 1;
    if (ignores_case) TRY(write_text(r, "(?i)"));
    for (r->at++; r->at < end;) TRY(write_character(r, end));
    r->at = end + 1 + ignores_case;
    return true;
}

static bool read_string_or_range(reader *r) {
    const char *end;
    TRY(find_end(r, &end));
    if (strncmp(end + 1 + strspn(end + 1, " "), "..", 2) != 0) return read_string_literal(r);
    TRY(write_text(r, "[") && read_string_literal(r) && take(r, "..") && write_text(r, "-"));
    skip_blanks(r);
    if (*r->at != '"') return malformed(r, "a range must end in a string");
    return read_string_literal(r) && write_text(r, "]");
}

// Lark's dot takes a carriage return, and that of a JSON Schema's pattern does not.
static bool read_regex_literal(reader *r) {
    const char *end;
    TRY(find_end(r, &end));
    const size_t n_flags = strspn(end + 1, "imslux");
    if (strspn(end + 1, "isu") < n_flags) return malformed(r, "only the flags i, s and u can be enforced");
    if (memchr(end + 1, 'i', n_flags)) TRY(write_text(r, "(?i)"));
    const char *dot = memchr(end + 1, 's', n_flags) ? "[\\s\\S]" : "[^\\n]";
    bool is_in_class = false;
    for (r->at++; r->at < end;) {
        is_in_class = *r->at == '[' || (is_in_class && *r->at != ']');
        if (*r->at == '.' && !is_in_class) {
            r->at++;
            TRY(write_text(r, dot));
        } else {
            TRY(copy(r, *r->at == '\\' ? 2 : 1));
        }
    }
    r->at = end + 1 + n_flags;
    return true;
}

// Expansions

static bool read_choices(reader *r);

static bool is_terminal(const char *name) { return isupper((unsigned char)name[strspn(name, "_")]); }

// Up to the end of its line.
static bool read_expansion(reader *r) {
    const char *start = r->at;
    TRY(read_choices(r));
    if (*r->at && *r->at != '\n') return malformed(r, "expected another item or the end of the line");
    r->n_read += (size_t)(r->at - start);
    return r->n_read <= MAX_BYTES_READ || too_large(r);
}

static bool expand(reader *r, const char *name, size_t n_name) {
    json_t *offset = json_object_getn(r->offsets, name, n_name);
    for (size_t i = 0; !offset && i < WF_COUNT(COMMON); i++)
        if (strlen(COMMON[i].name) == n_name && strncmp(COMMON[i].name, name, n_name) == 0)
            return write_text(r, COMMON[i].pattern);
    if (!offset) return complain(r, name, n_name, " is not defined");
    const json_int_t start = json_integer_value(offset);
    if (start < 0)
        return complain(r, name, n_name,
                        " is recursive, which cannot be enforced; use a repeat, such as item (\",\" item)*");
    const char *back = r->at;
    const bool was_in_terminal = r->is_in_terminal;
    r->at = r->source + start;
    r->is_in_terminal |= is_terminal(name);
    json_integer_set(offset, -1);
    TRY(read_expansion(r));
    json_integer_set(offset, start);
    r->is_in_terminal = was_in_terminal;
    r->at = back;
    return true;
}

static bool write_ignored(reader *r) {
    if (r->is_in_terminal || r->ignored.n_bytes == 0) return true;
    return write_text(r, "(?:") && write_text(r, r->ignored.bytes) && write_text(r, ")*");
}

static bool read_atom(reader *r) {
    if (take(r, "(")) return read_choices(r) && (take(r, ")") || malformed(r, "a ( is never closed"));
    if (take(r, "["))
        return read_choices(r) && write_text(r, "?") && (take(r, "]") || malformed(r, "a [ is never closed"));
    const char *start = r->at;
    const size_t n_name = name_length(start);
    r->at += n_name;
    if (n_name && !is_terminal(start)) return expand(r, start, n_name);
    TRY(write_text(r, "(?:"));
    TRY(n_name ? expand(r, start, n_name) : *start == '"' ? read_string_or_range(r) : read_regex_literal(r));
    return write_text(r, ")") && write_ignored(r);
}

static bool read_count(reader *r) {
    skip_blanks(r);
    return count_digits(r->at) ? copy(r, count_digits(r->at)) : malformed(r, "a repeat needs a number");
}

static bool read_repeat(reader *r) {
    if (take(r, "~")) {
        TRY(write_text(r, "{") && read_count(r));
        if (take(r, "..")) TRY(write_text(r, ",") && read_count(r));
        return write_text(r, "}");
    }
    if (!take(r, "{")) return !*r->at || !strchr("?*+", *r->at) || copy(r, 1);
    TRY(write_text(r, "{") && (*r->at == ',' ? write_text(r, "0") : read_count(r)));
    if (take(r, ",")) TRY(write_text(r, ",") && (*r->at == '}' || read_count(r)));
    return take(r, "}") ? write_text(r, "}") : malformed(r, "a { is never closed");
}

static bool read_sequence(reader *r) {
    for (skip_blanks(r); name_length(r->at) || (*r->at && strchr("([\"/", *r->at)); skip_blanks(r))
        TRY(write_text(r, "(?:") && read_atom(r) && write_text(r, ")") && read_repeat(r));
    if (!take(r, "->")) return true;
    skip_blanks(r);
    r->at += name_length(r->at); // it only names a tree's node
    skip_blanks(r);
    return true;
}

// A bar may also start a later line.
static bool take_bar(reader *r) {
    const char *back = r->at;
    while (take(r, "\n")) continue;
    if (take(r, "|")) return true;
    r->n_read += (size_t)(r->at - back);
    r->at = back;
    return false;
}

static bool read_choices(reader *r) {
    if (++r->depth > MAX_DEPTH) return too_large(r);
    TRY(write_text(r, "(?:") && read_sequence(r));
    while (take_bar(r)) TRY(write_text(r, "|") && read_sequence(r));
    r->depth--;
    return write_text(r, ")");
}

// Lines

static bool define(reader *r, const char *name, size_t n_name, const char *body) {
    if (json_object_getn(r->offsets, name, n_name)) return complain(r, name, n_name, " is defined twice");
    return json_object_setn_new(r->offsets, name, n_name, json_integer(body - r->source)) == 0 ||
           fail_memory(r->grammar.error);
}

// The common names are always known, so only a new name for one counts.
static bool read_import(reader *r) {
    if (!take(r, "common")) return malformed(r, "only 'common' can be imported");
    if (!take(r, ".")) return true;
    const char *known = r->at;
    r->at += name_length(known);
    if (!take(r, "->")) return true;
    skip_blanks(r);
    return define(r, r->at, name_length(r->at), known);
}

static bool note_definition(reader *r) {
    if (take(r, "%import")) return read_import(r);
    if (take(r, "%ignore") || take(r, "|") || !*r->at || *r->at == '\n') return true;
    r->at += strspn(r->at, "!?");
    const char *name = r->at;
    const size_t n_name = name_length(name);
    r->at += n_name;
    if (take(r, ".")) r->at += strspn(r->at, "-0123456789"); // a priority only picks among parses
    if (n_name && take(r, ":")) return define(r, name, n_name, r->at);
    return malformed(r, "expected 'NAME:', %import or %ignore");
}

static bool note_ignored(reader *r) {
    if (!take(r, "%ignore")) return true;
    return (r->ignored.n_bytes == 0 || write_text(r, "|")) && read_expansion(r);
}

static bool each_line(reader *r, bool (*read)(reader *r)) {
    for (r->at = r->source; *r->at; r->at += *r->at == '\n') {
        TRY(read(r));
        r->at += strcspn(r->at, "\n");
    }
    return true;
}

static bool translate(reader *r, wf_held_text *pattern) {
    TRY(wf_read_string(r->grammar, &r->source) && each_line(r, note_definition));
    if (!json_object_get(r->offsets, "start")) return refuse_field(r->grammar, "has no rule named 'start'");
    r->out = &r->ignored;
    r->is_in_terminal = true;
    TRY(each_line(r, note_ignored));
    r->out = pattern;
    r->is_in_terminal = false;
    return write_ignored(r) && expand(r, "start", strlen("start"));
}

bool wf_lark_to_pattern(wf_held_text *pattern, wf_field grammar) {
    reader r = {.grammar = grammar, .source = "", .offsets = json_object()};
    const bool is_translated = r.offsets ? translate(&r, pattern) : fail_memory(grammar.error);
    json_decref(r.offsets);
    free(r.ignored.bytes);
    return is_translated;
}
