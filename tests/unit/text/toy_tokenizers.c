#include "toy_tokenizers.h"

#include "base/size.h"
#include "format/pretokenizers.h"
#include "format/tokens.h"

#include <stdio.h>
#include <stdlib.h>

#define KEY WF_TOKENIZER_KEY

enum { MAX_TOKENS = 320, MAX_TOYS = 64 };

typedef struct {
    char room[2 * MAX_TOKENS][32];
    wf_string tokens[MAX_TOKENS], merges[MAX_TOKENS];
    int32_t types[MAX_TOKENS];
    float scores[MAX_TOKENS];
    size_t n_tokens, n_merges;
} tables;

static weft_error err;

static void must(weft_status status) {
    if (status == WEFT_OK) return;
    fprintf(stderr, "%s\n", err.message);
    abort();
}

static void add_token(tables *t, wf_token_type type, const char *left, const char *right) {
    char *text = t->room[t->n_tokens];
    t->tokens[t->n_tokens] = (wf_string){text, (size_t)snprintf(text, sizeof *t->room, "%s%s", left, right)};
    t->scores[t->n_tokens] = -(float)(t->n_tokens % 7);
    t->types[t->n_tokens++] = (int32_t)type;
}

static void add_merge(tables *t, const char *left, const char *right) {
    char *text = t->room[MAX_TOKENS + t->n_merges];
    t->merges[t->n_merges++] =
        (wf_string){text, (size_t)snprintf(text, sizeof *t->room, "%s %s", left, right)};
    add_token(t, WF_TOKEN_NORMAL, left, right);
}

static void add_bytes(tables *t, const char *kind) {
    const bool is_gpt2 = strcmp(kind, "gpt2") == 0, is_rwkv = strcmp(kind, "rwkv") == 0;
    for (unsigned byte = 0, next = 256; byte < 256; byte++) {
        const bool is_printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        const unsigned c = is_printable ? byte : next++;
        char text[8] = {(char)(c < 0x80 ? c : 0xC0 | c >> 6), (char)(c < 0x80 ? 0 : 0x80 | (c & 0x3F))};
        if (!is_gpt2) snprintf(text, sizeof text, is_rwkv ? "\\x%02x" : "<0x%02X>", byte);
        add_token(t, is_gpt2 || is_rwkv ? WF_TOKEN_NORMAL : WF_TOKEN_BYTE, text, "");
    }
}

// Runs of a letter, a digit and a space merge at several lengths, so that long runs keep a tokenizer busy.
static void fill(tables *t, const char *kind, const char *space) {
    add_token(t, WF_TOKEN_UNKNOWN, "<unk>", "");
    add_token(t, WF_TOKEN_CONTROL, "<s>", "");
    add_token(t, WF_TOKEN_CONTROL, TOY_CONTROL, "");
    add_token(t, WF_TOKEN_USER_DEFINED, TOY_ADDED, "");
    add_bytes(t, kind);
    const char *const units[] = {"a", "1", space};
    for (size_t i = 0; i < WF_COUNT(units); i++) {
        char two[8];
        snprintf(two, sizeof two, "%s%s", units[i], units[i]);
        add_token(t, WF_TOKEN_NORMAL, units[i], "");
        add_merge(t, units[i], units[i]);
        add_merge(t, two, two);
    }
    add_merge(t, space, "a");
}

static toy_tokenizer make(toy_tokenizer toy, const char *kind, const char *space) {
    static tables t;
    t.n_tokens = t.n_merges = 0;
    fill(&t, kind, space);
    wf_metadata *m = toy.metadata = wf_metadata_new();
    if (!m) abort();
    must(wf_metadata_set_text(m, KEY("model"), kind, &err));
    if (toy.is_byte_level) must(wf_metadata_set_text(m, KEY("pre"), toy.name, &err));
    must(wf_metadata_set_strings(m, KEY("tokens"), t.tokens, t.n_tokens, &err));
    must(wf_metadata_set_strings(m, KEY("merges"), t.merges, t.n_merges, &err));
    must(wf_metadata_set_ints(m, KEY("token_type"), t.types, t.n_tokens, &err));
    must(wf_metadata_set_floats(m, KEY("scores"), t.scores, t.n_tokens, &err));
    must(wf_metadata_set_u32(m, KEY("unknown_token_id"), 0, &err));
    if (strcmp(kind, "t5") == 0) must(wf_metadata_set_bool(m, WF_BY_GRAPHEME_KEY, true, &err));
    if (!toy.keeps_text) must(wf_metadata_set_bool(m, WF_NFC_KEY, true, &err));
    must(wf_tokenizer_new(&toy.tokenizer, m, &err));
    return toy;
}

static bool has_new_patterns(size_t index) {
    const wf_pretokenizer *p = wf_pretokenizer_at(index);
    for (size_t i = 0; i < index; i++)
        if (wf_pretokenizer_at(i)->patterns == p->patterns) return false;
    return !(p->flags & (WF_PRE_MARKS_SPACES | WF_PRE_CHARACTERS));
}

const toy_tokenizer *toy_tokenizers(size_t *n) {
    static const toy_tokenizer kinds[] = {
        {.name = "llama", .keeps_text = true, .marks_spaces = true},
        {.name = "gemma4", .keeps_text = true, .marks_spaces = true},
        {.name = "plamo2", .keeps_text = true, .drops_byte_order_mark = true},
        {.name = "rwkv", .keeps_text = true},
        {.name = "t5"},
        {.name = "bert"},
        {.name = "whitespace"},
    };
    static toy_tokenizer toys[MAX_TOYS];
    static size_t n_toys;
    if (n_toys == 0) {
        for (size_t i = 0; i < WF_COUNT(kinds); i++)
            toys[n_toys++] = make(kinds[i], kinds[i].name, WF_SPACE_MARK);
        for (size_t i = 0; wf_pretokenizer_at(i); i++) {
            const toy_tokenizer toy = {wf_pretokenizer_at(i)->name, .is_byte_level = true,
                                       .keeps_text = true};
            if (n_toys == MAX_TOYS) abort();
            if (has_new_patterns(i)) toys[n_toys++] = make(toy, "gpt2", "\u0120");
        }
    }
    *n = n_toys;
    return toys;
}

bool toy_keeps(const toy_tokenizer *toy, wf_string text) {
    for (size_t at = 0; at + 3 <= text.n_bytes; at++)
        if ((toy->marks_spaces && wf_space_mark_at(text, at)) ||
            (toy->drops_byte_order_mark && memcmp(text.bytes + at, "\uFEFF", 3) == 0))
            return false;
    return toy->keeps_text;
}
