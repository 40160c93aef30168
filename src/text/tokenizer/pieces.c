#include "text/tokenizer/pieces.h"

weft_status wf_emit_bytes(wf_encoding *e, const wf_vocab *v, wf_string text, weft_error *err) {
    for (size_t i = 0; i < text.n_bytes; i++) {
        const uint8_t byte = (uint8_t)text.bytes[i];
        if (v->byte_tokens[byte] != WF_NO_TOKEN) continue;
        if (v->roles.unknown != WF_NO_TOKEN) return wf_emit(e, v->roles.unknown, err);
        return wf_fail(err, WEFT_UNSUPPORTED, "the vocabulary has no token for the byte 0x%02X", byte);
    }
    for (size_t i = 0; i < text.n_bytes; i++) WF_TRY(wf_emit(e, v->byte_tokens[(uint8_t)text.bytes[i]], err));
    return WEFT_OK;
}

size_t wf_decode_piece(const void *state, char *out, wf_string spelling) {
    (void)state;
    const int byte = wf_byte_of_token(spelling);
    if (byte >= 0) {
        *out = (char)byte;
        return 1;
    }
    size_t n = 0;
    for (size_t at = 0; at < spelling.n_bytes;) {
        if (wf_space_mark_at(spelling, at)) {
            out[n++] = ' ';
            at += WF_SPACE_MARK_BYTES;
        } else {
            out[n++] = spelling.bytes[at++];
        }
    }
    return n;
}

weft_status wf_prefix_read(wf_prefix *prefix, const wf_metadata *m, weft_error *err) {
    static const char *const schemes[] = {
        [WF_NO_SPACES] = "never", [WF_SPACE_AT_START] = "first", [WF_SPACE_AFTER_SPECIALS] = "always", NULL};
    bool adds_space = prefix->where != WF_NO_SPACES;
    WF_TRY(wf_read_optional_flag(&adds_space, m, WF_TOKENIZER_KEY("add_space_prefix"), err));
    size_t scheme = adds_space ? WF_SPACE_AFTER_SPECIALS : WF_NO_SPACES;
    WF_TRY(wf_read_optional_choice(&scheme, schemes, m, WF_PREPEND_SCHEME_KEY, err));
    prefix->where = (wf_added_spaces)scheme;
    prefix->is_shared |= wf_metadata_has(m, WF_PREPEND_SCHEME_KEY);
    return WEFT_OK;
}

bool wf_prefix_is_due(wf_prefix prefix, const wf_encoding *e, wf_string text) {
    if (prefix.is_shared && (text.bytes[0] == ' ' || wf_space_mark_at(text, 0))) return false;
    return prefix.where == WF_SPACE_AFTER_SPECIALS || (prefix.where == WF_SPACE_AT_START && e->is_at_start);
}

void wf_word_cuts_find(wf_word_cuts *cuts, const wf_vocab *v) {
    for (size_t i = 0; i < v->n_tokens; i++) {
        const wf_string s = v->spellings[i];
        if (wf_vocab_is_markup(v, (weft_token)i)) continue;
        for (size_t at = 1; at < s.n_bytes; at++)
            if (wf_space_mark_at(s, at)) cuts->joins_mark[(uint8_t)s.bytes[at - 1]] = true;
    }
}

size_t wf_word_length(const wf_word_cuts *cuts, wf_string text) {
    size_t at = 1;
    while (at < text.n_bytes &&
           (!wf_space_mark_at(text, at) || cuts->joins_mark[(uint8_t)text.bytes[at - 1]]))
        at++;
    return at;
}
