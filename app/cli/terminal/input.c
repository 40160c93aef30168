#include "cli/terminal/input.h"

#include "base/size.h"
#include "format/file.h"
#include "text/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An unknown escape stays as it is.
static void expand_escapes(input_text *text) {
    static const char letters[] = "nrt'\"\\", meanings[] = "\n\r\t'\"\\";
    char *out = text->bytes;
    for (const char *in = text->bytes; *in; out++) {
        const char *letter = in[0] == '\\' && in[1] ? strchr(letters, in[1]) : NULL;
        if (letter) {
            *out = meanings[letter - letters];
            in += 2;
        } else if (in[0] == '\\' && in[1] == 'x' && isxdigit((unsigned char)in[2]) &&
                   isxdigit((unsigned char)in[3])) {
            *out = (char)strtol((char[]){in[2], in[3], '\0'}, NULL, 16);
            in += 4;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    text->n_bytes = (size_t)(out - text->bytes);
}

weft_status read_text_file(input_text *out, const char *path, weft_error *err) {
    return wf_read_file(out, path, true, err);
}

weft_status read_argument(input_text *out, const char *argument, bool escapes, weft_error *err) {
    *out = (input_text){strdup(argument), strlen(argument)};
    if (!out->bytes) return wf_fail_memory(err, "reading the command line");
    if (escapes) expand_escapes(out);
    return WEFT_OK;
}

weft_status check_utf8(const input_text *text, const char *flag, weft_error *err) {
    if (wf_utf8_valid_prefix(text->bytes, text->n_bytes) == text->n_bytes) return WEFT_OK;
    return usage_error(err, "the text of %s is not UTF-8", flag);
}

bool has_input(const settings *s) { return s->prompt || s->file || s->from_stdin; }

bool names_input(const settings *s, const char *path) {
    const char *const inputs[] = {s->models.items[0].text,
                                  s->file,
                                  s->imatrix,
                                  s->system_prompt.is_path ? s->system_prompt.value : NULL,
                                  s->chat_template.is_path ? s->chat_template.value : NULL,
                                  s->json_schema_file,
                                  s->grammar_file};
    for (size_t i = 0; i < WF_COUNT(inputs); i++)
        if (wf_same_file(inputs[i], path)) return true;
    return false;
}

static weft_status read_any(input_text *out, const settings *s, bool escapes, bool as_text, weft_error *err) {
    *out = (input_text){0};
    if ((s->prompt != NULL) + (s->file != NULL) + s->from_stdin > 1)
        return usage_error(err, "give only one of -p, -f and --stdin");
    if (s->file) return wf_read_file(out, s->file, as_text, err);
    if (s->from_stdin) return wf_read_stream(out, stdin, "standard input", as_text, err);
    return read_argument(out, s->prompt ? s->prompt : "", escapes, err);
}

weft_status read_input(input_text *out, const settings *s, bool escapes, weft_error *err) {
    return read_any(out, s, escapes, false, err);
}

static void drop_final_newline(input_text *text) {
    if (text->n_bytes && text->bytes[text->n_bytes - 1] == '\n') text->bytes[--text->n_bytes] = '\0';
}

weft_status read_text_or_file(input_text *out, text_or_file given, bool escapes, weft_error *err) {
    if (!given.is_path) return read_argument(out, given.value, escapes, err);
    WF_TRY(read_text_file(out, given.value, err));
    drop_final_newline(out);
    return WEFT_OK;
}

weft_status read_prompt(input_text *out, const settings *s, bool escapes, weft_error *err) {
    WF_TRY(read_any(out, s, escapes, true, err));
    if (!s->prompt) drop_final_newline(out);
    return WEFT_OK;
}

weft_status read_standard_input(input_text *out, weft_error *err) {
    *out = (input_text){0};
    WF_TRY(wf_read_stream(out, stdin, "standard input", true, err));
    drop_final_newline(out);
    return WEFT_OK;
}

static weft_status put_before(input_text *text, const input_text *first, weft_error *err) {
    if (first->n_bytes == 0) return WEFT_OK;
    const size_t n_gap = text->n_bytes ? 2 : 0, n_before = first->n_bytes + n_gap;
    char *both = realloc(text->bytes, n_before + text->n_bytes + 1);
    if (!both) return wf_fail_memory(err, "reading the prompt");
    memmove(both + n_before, both, text->n_bytes + 1);
    memcpy(both, first->bytes, first->n_bytes);
    memset(both + first->n_bytes, '\n', n_gap);
    *text = (input_text){both, n_before + text->n_bytes};
    return WEFT_OK;
}

weft_status read_joined_prompt(input_text *out, const settings *s, weft_error *err) {
    if (!s->from_stdin || !(s->prompt || s->file)) return read_prompt(out, s, !s->no_escape, err);
    *out = (input_text){0};
    if (s->prompt && s->file) return usage_error(err, "give only one of -p and -f");
    const text_or_file given = {s->file ? s->file : s->prompt, s->file != NULL};
    WF_TRY(read_text_or_file(out, given, !s->no_escape, err));
    input_text piped;
    weft_status status = read_standard_input(&piped, err);
    if (status == WEFT_OK) status = put_before(out, &piped, err);
    free(piped.bytes);
    return status;
}
