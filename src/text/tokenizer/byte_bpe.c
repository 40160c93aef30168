// Byte-level BPE, as in GPT-2: words are cut by patterns, spelled with one printable character for each byte,
// and merged in the order of a list.
#include "text/tokenizer/kind.h"
#include "text/tokenizer/splitter.h"

// Bytes that are printable in Latin-1 spell themselves. The other 68 take the code points from 256 on.
enum { N_BYTES = 256, N_CODE_POINTS = N_BYTES + 68 };

typedef struct {
    const wf_vocab *vocab;
    wf_splitter *splitter;
    wf_string_index merges;
    bool ignores_merges, drops_escapes;
    bool lacks[N_BYTES], lacks_any; // a byte without a token is dropped, and its neighbours may merge
    uint16_t code_point_of[N_BYTES];
    int16_t byte_of[N_CODE_POINTS]; // or -1
} byte_bpe;

static void fill_alphabet(byte_bpe *b) {
    memset(b->byte_of, -1, sizeof b->byte_of);
    for (int byte = 0, next = N_BYTES; byte < N_BYTES; byte++) {
        const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        b->code_point_of[byte] = (uint16_t)(printable ? byte : next++);
        b->byte_of[b->code_point_of[byte]] = (int16_t)byte;
    }
}

// `out` has room for two bytes for each of the word's.
static wf_string to_alphabet(const byte_bpe *b, char *out, wf_string word, bool drops) {
    size_t n = 0;
    for (size_t i = 0; i < word.n_bytes; i++) {
        if (drops && b->lacks[(uint8_t)word.bytes[i]]) continue;
        const unsigned code_point = b->code_point_of[(uint8_t)word.bytes[i]];
        if (code_point >= 0x80) out[n++] = (char)(0xC0 | code_point >> 6);
        out[n++] = (char)(code_point < 0x80 ? code_point : 0x80 | (code_point & 0x3F));
    }
    return (wf_string){out, n};
}

static void find_lacking(byte_bpe *b) {
    for (int byte = 0; byte < N_BYTES; byte++) {
        char scratch[2];
        const wf_string spelling = to_alphabet(b, scratch, (wf_string){&(char){(char)byte}, 1}, false);
        b->lacks[byte] = wf_vocab_find_text(b->vocab, spelling.bytes, spelling.n_bytes) == WF_NO_TOKEN;
        b->lacks_any |= b->lacks[byte];
    }
}

static weft_status load(void *state, wf_habits *habits, wf_vocab *v, const wf_metadata *m, weft_error *err) {
    byte_bpe *b = state;
    const wf_pretokenizer *rules;
    WF_TRY(wf_read_pretokenizer(&rules, m, err));
    b->vocab = v;
    b->ignores_merges = rules->flags & WF_PRE_IGNORES_MERGES;
    b->drops_escapes = rules->flags & WF_PRE_DROPS_ESCAPES;
    habits->adds_bos = rules->flags & WF_PRE_ADDS_BOS;
    habits->mask_takes_spaces = rules->flags & WF_PRE_MASK_TAKES_SPACES;
    fill_alphabet(b);
    find_lacking(b);
    WF_TRY(wf_read_optional_flag(&b->ignores_merges, m, WF_IGNORE_MERGES_KEY, err));
    WF_TRY(wf_merges_read(&b->merges, m, WF_TOKENIZER_KEY("merges"), err));
    return wf_splitter_new(&b->splitter, rules, err);
}

static void clear(void *state) {
    byte_bpe *b = state;
    wf_splitter_free(b->splitter);
    wf_string_index_clear(&b->merges);
}

// A piece that is no token becomes its bytes, without those that the vocabulary lacks.
static weft_status emit_piece(const byte_bpe *b, wf_encoding *e, const char *piece, size_t n_bytes,
                              weft_error *err) {
    weft_token token = wf_vocab_find_text(b->vocab, piece, n_bytes);
    if (token != WF_NO_TOKEN) return wf_emit(e, token, err);
    for (size_t at = 0, length; at < n_bytes; at += length) {
        length = (uint8_t)piece[at] < 0x80 ? 1 : 2;
        token = wf_vocab_find_text(b->vocab, piece + at, length);
        if (token != WF_NO_TOKEN) WF_TRY(wf_emit(e, token, err));
    }
    return WEFT_OK;
}

static bool is_stray_byte_without_token(const byte_bpe *b, wf_string word) {
    return word.n_bytes == 1 && (uint8_t)word.bytes[0] >= 0x80 && b->lacks[(uint8_t)word.bytes[0]];
}

static weft_status encode_word(void *context, wf_string word, weft_error *err) {
    wf_encoding *e = context;
    const byte_bpe *b = e->state;
    if (is_stray_byte_without_token(b, word)) word = (wf_string){"\uFFFD", 3};
    char *scratch = wf_buffer_reserve(&e->spelling, word.n_bytes, 2);
    if (!scratch) return wf_fail_memory(err, "tokenizing");
    wf_string spelling = to_alphabet(b, scratch, word, false);
    if (b->ignores_merges) {
        const weft_token token = wf_vocab_find_text(b->vocab, spelling.bytes, spelling.n_bytes);
        if (token != WF_NO_TOKEN) return wf_emit(e, token, err);
    }
    if (b->lacks_any) spelling = to_alphabet(b, scratch, word, true);
    WF_TRY(wf_check_word(e, b->vocab, spelling, err));
    WF_TRY(wf_merge_by_list(&e->merger, spelling, &b->merges, err));
    for (size_t i = 0; i < e->merger.n_pieces; i++) {
        const wf_string piece = wf_merged_piece(&e->merger, spelling, i);
        WF_TRY(emit_piece(b, e, piece.bytes, piece.n_bytes, err));
    }
    return WEFT_OK;
}

// Drops a zero-width non-joiner after a bracket, where it kept a special token's spelling from matching.
static weft_status drop_escapes(wf_encoding *e, wf_string *text, weft_error *err) {
    enum { NON_JOINER = 0x200C };
    int32_t previous = 0;
    for (size_t at = 0; at < text->n_bytes;) {
        const wf_character c = wf_utf8_read(text->bytes + at, text->n_bytes - at);
        if (c.code_point != NON_JOINER || (previous != '[' && previous != '<'))
            wf_builder_add(&e->rewritten, text->bytes + at, c.n_bytes);
        previous = c.code_point;
        at += c.n_bytes;
    }
    return wf_builder_take(text, &e->rewritten, err);
}

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    const byte_bpe *b = state;
    if (b->drops_escapes) WF_TRY(drop_escapes(e, &text, err));
    return wf_split(b->splitter, text, encode_word, e, err);
}

// A spelling with a character outside the alphabet was added by hand, and stands for itself.
static size_t decode(const void *state, char *out, wf_string spelling) {
    const byte_bpe *b = state;
    size_t n = 0;
    for (size_t at = 0; at < spelling.n_bytes;) {
        const wf_character c = wf_utf8_read(spelling.bytes + at, spelling.n_bytes - at);
        if (c.code_point < 0 || c.code_point >= N_CODE_POINTS || b->byte_of[c.code_point] < 0) {
            memcpy(out, spelling.bytes, spelling.n_bytes);
            return spelling.n_bytes;
        }
        out[n++] = (char)b->byte_of[c.code_point];
        at += c.n_bytes;
    }
    return n;
}

const wf_tokenizer_kind wf_byte_bpe = {
    .name = "gpt2",
    .usual_roles = {.bos = 11, .eos = 11, .unknown = WF_NO_TOKEN}, // Falcon's, which llama.cpp assumes
    .state_bytes = sizeof(byte_bpe),
    .load = load,
    .clear = clear,
    .encode = encode,
    .decode = decode,
};
