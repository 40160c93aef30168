#include "cli/commands/bench/result.h"

#include "cli/terminal/terminal.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define PRECISION JSON_REAL_PRECISION(9)

static const char *text_at(const json_t *o, const char *key) {
    return json_string_value(json_object_get(o, key));
}
static double number_at(const json_t *o, const char *key) {
    return json_number_value(json_object_get(o, key));
}

// Markdown. One function describes a table's columns, and is called for each of these kinds of line.

typedef enum { TITLES, RULE, VALUES } line_kind;

enum { MAX_TEXT = 512 };

// As plain text on one line. An underscore between two letters or digits is no markup.
static const char *escape_markdown(char out[2 * MAX_TEXT], char text[MAX_TEXT]) {
    mask_controls(text);
    char *end = out;
    for (const char *c = text; *c; c++) {
        const bool is_in_word = c > text && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
        if (strchr("\\|`*~[]<>&$", *c) || (*c == '_' && !is_in_word)) *end++ = '\\';
        *end++ = (char)(*c == '\n' || *c == '\t' ? ' ' : *c);
    }
    *end = '\0';
    return out;
}

static void cell(line_kind line, const char *title, int width, const char *format, ...) WF_PRINTF(4);

// A negative width aligns left.
static void cell(line_kind line, const char *title, int width, const char *format, ...) {
    char value[MAX_TEXT], escaped[2 * MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    if (line == RULE) {
        memset(value, '-', (size_t)abs(width));
        printf("| %.*s%c ", abs(width) - 1, value, width < 0 ? '-' : ':');
    } else if (line == TITLES) {
        printf("| %*s ", width, title);
    } else {
        printf("| %*s ", width + (strstr(value, "±") != NULL),
               escape_markdown(escaped, value)); // two bytes, one column
    }
}

static void speed_cell(line_kind line, const char *title, const json_t *result) {
    cell(line, title, 22, "%.2f ± %.2f", number_at(result, "avg_ts"), number_at(result, "stddev_ts"));
}

static void comparison_cells(line_kind line, const json_t *result) {
    speed_cell(line, "against t/s", json_object_get(result, "against"));
    const double ratio = number_at(result, "ratio");
    cell(line, "ratio (95% interval)", 25, "%.3f (%.3f to %.3f)", ratio, number_at(result, "ratio_low"),
         number_at(result, "ratio_high"));
    if (json_is_true(json_object_get(result, "measurable")))
        cell(line, "verdict", -24, "%.1f%% %s", 100 * (ratio > 1 ? ratio - 1 : 1 - ratio),
             ratio > 1 ? "faster" : "slower");
    else
        cell(line, "verdict", -24, "no measurable difference");
}

static bool is_not_only(const number_list *list, size_t usual) {
    return list->n > 1 || list->items[0] != usual;
}

static void print_result_line(line_kind line, const json_t *result, const settings *s) {
    const double size = number_at(result, "model_size"), n_params = number_at(result, "model_n_params");
    const bool gibibytes = size >= 0x1p30, billions = n_params >= 1e9;
    if (s->models.n > 1) {
        const char *path = text_at(result, "model_filename"), *slash = strrchr(path, '/');
        cell(line, "file", -28, "%s", slash && slash[1] ? slash + 1 : path);
    }
    cell(line, "model", -12, "%s", text_at(result, "model_type"));
    cell(line, "size", 11, "%.2f %s", size / (gibibytes ? 0x1p30 : 0x1p20), gibibytes ? "GiB" : "MiB");
    cell(line, "params", 8, "%.2f %s", n_params / (billions ? 1e9 : 1e6), billions ? "B" : "M");
    cell(line, "isa", -8, "%s", text_at(result, "isa"));
    cell(line, "threads", 7, "%.0f", number_at(result, "n_threads"));
    if (is_not_only(&s->bench.batches, 512)) cell(line, "n_batch", 7, "%.0f", number_at(result, "n_batch"));
    if (is_not_only(&s->bench.key_types, 0)) cell(line, "type_k", 6, "%s", text_at(result, "type_k"));
    if (is_not_only(&s->bench.value_types, 0)) cell(line, "type_v", 6, "%s", text_at(result, "type_v"));
    if (s->no_repack) cell(line, "repack", 6, "no");
    cell(line, "test", is_not_only(&s->bench.depths, 0) ? 20 : 12, "%s", text_at(result, "test"));
    speed_cell(line, "t/s", result);
    if (s->bench.against) comparison_cells(line, result);
    puts("|");
}

static void print_op_line(line_kind line, const json_t *op) {
    cell(line, "op", -20, "%s", text_at(op, "op"));
    cell(line, "kernel", -28, "%s", text_at(op, "kernel"));
    cell(line, "calls", 8, "%.0f", number_at(op, "calls"));
    cell(line, "time", 6, "%.1f%%", 100 * number_at(op, "share"));
    cell(line, "rate", 15, "%.2f %-6s", number_at(op, "rate"), text_at(op, "unit"));
    if (json_object_get(op, "read_gb_s"))
        cell(line, "reading", 11, "%.2f GB/s", number_at(op, "read_gb_s"));
    else
        cell(line, "reading", 11, "%s", "");
    puts("|");
}

static void print_profile(const json_t *result, size_t row, const char *side) {
    const json_t *ops = json_object_get(result, "profile");
    if (!ops) return;
    printf("\nRow %zu%s: %s; streams in gemv: %" JSON_INTEGER_FORMAT "\n\n", row, side,
           text_at(result, "test"), json_integer_value(json_object_get(result, "gemv_streams")));
    print_op_line(TITLES, json_array_get(ops, 0));
    print_op_line(RULE, json_array_get(ops, 0));
    for (size_t i = 0; i < json_array_size(ops); i++) print_op_line(VALUES, json_array_get(ops, i));
}

// CSV

// A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe comes first.
static void print_csv_text(const char *text) {
    if (strspn(text + strspn(text, " \t\r\n"), "=+-@") > 0) putchar('\'');
    for (size_t n; *text; text += n) {
        n = *text == '"' ? 1 : strcspn(text, "\"");
        if (*text == '"') putchar('"');
        print_piece(text, n);
    }
}

static void print_csv_value(const json_t *value) {
    putchar('"');
    if (json_is_string(value))
        print_csv_text(json_string_value(value));
    else if (json_is_real(value))
        printf("%.6f", json_real_value(value));
    else
        printf("%" JSON_INTEGER_FORMAT, json_is_true(value) ? 1 : json_integer_value(value));
    putchar('"');
}

// Arrays are left out. The fields of an inner object have its key before their own.
static void print_csv_fields(line_kind line, json_t *object, const char *outer_key, size_t *n_printed) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        if (json_is_object(value)) print_csv_fields(line, value, key, n_printed);
        if (json_is_object(value) || json_is_array(value)) continue;
        if ((*n_printed)++) putchar(',');
        if (line == TITLES)
            printf("%s%s%s", outer_key, *outer_key ? "_" : "", key);
        else
            print_csv_value(value);
    }
}

static void print_csv_line(line_kind line, json_t *result) {
    size_t n_printed = 0;
    print_csv_fields(line, result, "", &n_printed);
    putchar('\n');
}

weft_status report_latest(const json_t *results, const settings *s, weft_error *err) {
    const size_t n = json_array_size(results);
    json_t *result = json_array_get(results, n - 1);
    if (s->format == FORMAT_JSONL) return print_json(result, PRECISION, err);
    if (s->format == FORMAT_CSV) {
        if (n == 1) print_csv_line(TITLES, result);
        print_csv_line(VALUES, result);
    } else if (s->format == FORMAT_TEXT) {
        for (line_kind line = n == 1 ? TITLES : VALUES; line <= VALUES; line++)
            print_result_line(line, result, s);
    }
    return flush_output(err);
}

weft_status report_end(const json_t *results, const settings *s, weft_error *err) {
    if (s->format == FORMAT_JSON) return print_json(results, JSON_INDENT(2) | PRECISION, err);
    if (s->format != FORMAT_TEXT) return WEFT_OK;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        print_profile(result, i + 1, "");
        print_profile(json_object_get(result, "against"), i + 1, ", against");
    }
    printf("\nweft %s on %s", weft_version(), text_at(json_array_get(results, 0), "cpu_info"));
    if (s->bench.against) {
        char flags[MAX_TEXT], escaped[2 * MAX_TEXT];
        snprintf(flags, sizeof flags, "%s", s->bench.against);
        printf(", against \"%s\"", escape_markdown(escaped, flags));
    }
    putchar('\n');
    return WEFT_OK;
}
