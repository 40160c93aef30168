// RWKV's World tokenizer: the longest token that fits, again and again. Tokens are spelled as the inside of
// Python's bytes literals.
#include "text/tokenizer/pieces.h"

#include <ctype.h>

typedef struct {
    const wf_vocab *vocab;
    wf_trie trie;
} rwkv;

static size_t decode(const void *state, char *out, wf_string spelling) {
    (void)state;
    size_t n = 0;
    for (const char *s = spelling.bytes, *end = s + spelling.n_bytes; s < end; s++) {
        char c = *s;
        if (c == '\\' && end - s > 3 && s[1] == 'x' && isxdigit((uint8_t)s[2]) && isxdigit((uint8_t)s[3])) {
            c = (char)strtol((const char[]){s[2], s[3], '\0'}, NULL, 16);
            s += 3;
        } else if (c == '\\' && end - s > 1) {
            s++;
            c = (char)(*s == 't' ? '\t' : *s == 'n' ? '\n' : *s == 'r' ? '\r' : *s);
        }
        out[n++] = c;
    }
    return n;
}

static weft_status index_texts(rwkv *r, wf_string *texts, char *bytes, weft_error *err) {
    const wf_vocab *v = r->vocab;
    for (size_t i = 0; i < v->n_tokens; i++) {
        if (!wf_vocab_is_text(v, (weft_token)i)) continue;
        texts[i] = (wf_string){bytes, decode(r, bytes, v->spellings[i])};
        bytes += texts[i].n_bytes;
    }
    return wf_trie_build(&r->trie, texts, v->n_tokens, err);
}

static weft_status load(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m, weft_error *err) {
    (void)habits;
    (void)m;
    rwkv *r = state;
    r->vocab = v;
    wf_string *texts = calloc(v->n_tokens, sizeof *texts);
    char *bytes = malloc(v->spelling_bytes + 1);
    const weft_status status =
        texts && bytes ? index_texts(r, texts, bytes, err) : wf_fail_memory(err, "loading the vocabulary");
    free(texts);
    free(bytes);
    return status;
}

static void clear(void *state) { wf_trie_clear(&((rwkv *)state)->trie); }

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    const rwkv *r = state;
    for (size_t at = 0; at < text.n_bytes;) {
        const wf_trie_match match =
            wf_trie_longest(&r->trie, WF_TRIE_ROOT, text.bytes + at, text.n_bytes - at);
        WF_TRY(match.position >= 0 ? wf_emit(e, match.position, err)
                                   : wf_emit_bytes(e, r->vocab, (wf_string){text.bytes + at, 1}, err));
        at += wf_max(match.n_bytes, 1);
    }
    return WEFT_OK;
}

const wf_tokenizer_kind wf_rwkv = {
    .name = "rwkv",
    .usual_roles = {WF_NO_TOKEN, WF_NO_TOKEN, WF_NO_TOKEN},
    .state_bytes = sizeof(rwkv),
    .load = load,
    .clear = clear,
    .encode = encode,
    .decode = decode,
};
