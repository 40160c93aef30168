// Tokens back to text, without the spaces that tokenizing added.
#include "text/tokenizer/internal.h"

#include <inttypes.h>

// Whether the space that a token starts with is not the text's own.
static bool space_was_added(wf_added_spaces spaces, wf_string piece, bool is_first, bool follows_special) {
    if (spaces == WF_NO_SPACES) return false;
    static const char closers[] = {'.', ',', '!', '?'};
    if (spaces == WF_SPACE_BEFORE_WORDS && piece.n_bytes == 2 &&
        memchr(closers, piece.bytes[1], sizeof closers))
        return true;
    return is_first || (spaces == WF_SPACE_AFTER_SPECIALS && follows_special);
}

static void add_texts(const wf_tokenizer *t, wf_builder *out, const weft_token *tokens, size_t n_tokens,
                      bool shows_markup) {
    const wf_added_spaces spaces = t->habits.spaces;
    bool is_first = true, follows_special = false;
    for (size_t i = 0; i < n_tokens; i++) {
        if (!shows_markup && wf_token_is_control(t, tokens[i])) continue;
        const bool is_special =
            wf_vocab_is_special(&t->vocab, tokens[i]) && !wf_token_has_normal_space(t, tokens[i]);
        wf_string piece;
        piece.bytes = wf_token_text(t, tokens[i], &piece.n_bytes);
        if (piece.n_bytes == 0) continue;
        if (is_special && !is_first && spaces == WF_SPACE_BEFORE_WORDS) wf_builder_add(out, " ", 1);
        const bool skips =
            !is_special && piece.bytes[0] == ' ' && space_was_added(spaces, piece, is_first, follows_special);
        wf_builder_add(out, piece.bytes + skips, piece.n_bytes - skips);
        is_first = false;
        follows_special = is_special;
    }
}

weft_status wf_detokenize(const wf_tokenizer *t, const weft_token *tokens, size_t n_tokens, unsigned flags,
                          char **text, size_t *n_bytes, weft_error *err) {
    *text = NULL;
    *n_bytes = 0;
    for (size_t i = 0; i < n_tokens; i++)
        if (tokens[i] < 0 || (size_t)tokens[i] >= t->vocab.n_tokens)
            return wf_fail(err, WEFT_BAD_ARGUMENT,
                           "the id %" PRId32 " is outside the vocabulary of %zu tokens", tokens[i],
                           t->vocab.n_tokens);
    const wf_pair_layout frame = wf_tokenizer_pair_layout(t);
    if (flags & WEFT_ADD_SPECIAL && n_tokens > 0 && tokens[0] == frame.first) {
        tokens++;
        n_tokens--;
    }
    if (flags & WEFT_ADD_SPECIAL && n_tokens > 0 && tokens[n_tokens - 1] == frame.last) n_tokens--;
    wf_builder out = {0};
    add_texts(t, &out, tokens, n_tokens, flags & WEFT_PARSE_SPECIAL);
    wf_builder_add(&out, "", 1);
    if (out.is_short) {
        free(out.buffer.data);
        return wf_fail_memory(err, "decoding tokens");
    }
    *text = out.buffer.data;
    *n_bytes = out.n_bytes - 1;
    return WEFT_OK;
}
