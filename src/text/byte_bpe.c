// Byte-level BPE, as in GPT-2: words are cut by patterns, spelled with one printable character for each byte,
// and merged in the order of a list.
#include "text/kind.h"
#include "text/splitter.h"
#include "text/utf8.h"

// Bytes that are printable in Latin-1 spell themselves. The other 68 take the code points from 256 on.
enum { N_BYTES = 256, N_CODE_POINTS = N_BYTES + 68 };

typedef struct {
    const wf_vocab *vocab;
    const wf_pretokenizer *rules;
    wf_splitter *splitter;
    wf_string_index merges; // "LEFT RIGHT", whose position is its rank
    uint16_t code_point_of[N_BYTES];
    int16_t byte_of[N_CODE_POINTS]; // or -1
} byte_bpe;

typedef struct {
    const byte_bpe *bpe;
    wf_encoding *encoding;
} word_encoder;

static void fill_alphabet(byte_bpe *b) {
    memset(b->byte_of, -1, sizeof b->byte_of);
    for (int byte = 0, next = N_BYTES; byte < N_BYTES; byte++) {
        const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        b->code_point_of[byte] = (uint16_t)(printable ? byte : next++);
        b->byte_of[b->code_point_of[byte]] = (int16_t)byte;
    }
}

static weft_status read_merges(byte_bpe *b, const wf_metadata *m, weft_error *err) {
    const wf_string *merges;
    size_t n_merges;
    WF_TRY(wf_metadata_strings(m, WF_TOKENIZER_KEY("merges"), &merges, &n_merges, err));
    for (size_t i = 0; i < n_merges; i++)
        if (merges[i].n_bytes < 3 || !memchr(merges[i].bytes + 1, ' ', merges[i].n_bytes - 2))
            return wf_fail(err, WEFT_BAD_MODEL, "merge %zu is not two spellings with a space between", i);
    return wf_string_index_build(&b->merges, merges, n_merges, err);
}

static weft_status load(void *state, bool *adds_bos, const wf_vocab *v, const wf_metadata *m,
                        weft_error *err) {
    byte_bpe *b = state;
    const char *key = WF_TOKENIZER_KEY("pre"), *name = "";
    if (wf_metadata_has(m, key)) WF_TRY(wf_metadata_text(m, key, &name, err));
    b->vocab = v;
    b->rules = wf_pretokenizer_named(*name ? name : "default");
    if (!b->rules) return wf_fail(err, WEFT_UNSUPPORTED, "the pre-tokenizer '%s' is not supported", name);
    *adds_bos = b->rules->adds_bos;
    fill_alphabet(b);
    WF_TRY(read_merges(b, m, err));
    return wf_splitter_new(&b->splitter, b->rules, err);
}

static void clear(void *state) {
    byte_bpe *b = state;
    wf_splitter_free(b->splitter);
    wf_string_index_clear(&b->merges);
}

// `out` has room for two bytes for each of the word's.
static wf_string spell(const byte_bpe *b, char *out, wf_string word) {
    size_t n = 0;
    for (size_t i = 0; i < word.n_bytes; i++) {
        const unsigned code_point = b->code_point_of[(uint8_t)word.bytes[i]];
        if (code_point >= 0x80) out[n++] = (char)(0xC0 | code_point >> 6);
        out[n++] = (char)(code_point < 0x80 ? code_point : 0x80 | (code_point & 0x3F));
    }
    return (wf_string){out, n};
}

static uint32_t rank_pair(const void *context, const char *left, size_t n_left, size_t n_right) {
    const word_encoder *w = context;
    char *key = w->encoding->key.data;
    memcpy(key, left, n_left);
    key[n_left] = ' ';
    memcpy(key + n_left + 1, left + n_left, n_right);
    const int32_t rank = wf_string_index_find(&w->bpe->merges, key, n_left + 1 + n_right);
    return rank < 0 ? WF_NO_MERGE : (uint32_t)rank;
}

// A piece that is no token becomes its bytes, without those that the vocabulary lacks.
static weft_status emit_piece(const word_encoder *w, const char *piece, size_t n_bytes, weft_error *err) {
    weft_token token = wf_vocab_find_text(w->bpe->vocab, piece, n_bytes);
    if (token != WF_NO_TOKEN) return wf_emit(w->encoding, token, err);
    for (size_t at = 0, length; at < n_bytes; at += length) {
        length = (uint8_t)piece[at] < 0x80 ? 1 : 2;
        token = wf_vocab_find_text(w->bpe->vocab, piece + at, length);
        if (token != WF_NO_TOKEN) WF_TRY(wf_emit(w->encoding, token, err));
    }
    return WEFT_OK;
}

static bool is_stray_byte_without_token(const byte_bpe *b, wf_string word) {
    if (word.n_bytes != 1 || (uint8_t)word.bytes[0] < 0x80) return false;
    char room[2];
    const wf_string spelling = spell(b, room, word);
    return wf_vocab_find_text(b->vocab, spelling.bytes, spelling.n_bytes) == WF_NO_TOKEN;
}

static weft_status encode_word(void *context, wf_string word, weft_error *err) {
    const word_encoder *w = context;
    wf_encoding *e = w->encoding;
    if (is_stray_byte_without_token(w->bpe, word)) word = (wf_string){"\uFFFD", 3};
    char *room = wf_buffer_reserve(&e->spelling, word.n_bytes, 2);
    if (!room || !wf_buffer_reserve(&e->key, word.n_bytes + 1, 2)) return wf_fail_memory(err, "tokenizing");
    const wf_string spelling = spell(w->bpe, room, word);
    if (w->bpe->rules->ignore_merges) {
        const weft_token token = wf_vocab_find_text(w->bpe->vocab, spelling.bytes, spelling.n_bytes);
        if (token != WF_NO_TOKEN) return wf_emit(e, token, err);
    }
    WF_TRY(wf_merge(&e->merger, spelling, rank_pair, w, err));
    for (size_t start = 0, end; start < spelling.n_bytes; start = end) {
        end = wf_merged_end(&e->merger, start);
        WF_TRY(emit_piece(w, spelling.bytes + start, end - start, err));
    }
    return WEFT_OK;
}

static weft_status encode(const void *state, wf_encoding *e, wf_string text, weft_error *err) {
    word_encoder w = {state, e};
    return wf_split(w.bpe->splitter, text, encode_word, &w, err);
}

// A spelling with a character outside the alphabet was added by hand, and stands for itself.
static size_t decode(const void *state, char *out, wf_string spelling) {
    const byte_bpe *b = state;
    const uint8_t *s = (const uint8_t *)spelling.bytes;
    size_t n = 0;
    for (size_t at = 0, length; at < spelling.n_bytes; at += length) {
        length = wf_utf8_length(spelling.bytes + at, spelling.n_bytes - at);
        const unsigned code_point = length == 1   ? s[at]
                                    : length == 2 ? (s[at] & 0x1FU) << 6 | (s[at + 1] & 0x3FU)
                                                  : N_CODE_POINTS;
        if (code_point >= N_CODE_POINTS || b->byte_of[code_point] < 0) {
            memcpy(out, spelling.bytes, spelling.n_bytes);
            return spelling.n_bytes;
        }
        out[n++] = (char)b->byte_of[code_point];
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
