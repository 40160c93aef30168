// Prints the bits of a model's logits, as C or as C++: logits MODEL
#include <weft.h>

#include <stdio.h>
#include <string.h>

// libweft has these names too.
int wf_pool_new = 1, wj_parse = 2;

int main(int argc, char **argv) {
    static const weft_token tokens[] = {5, 17, 3, 40, 8, 21, 9, 33};
    weft_model *model;
    weft_engine *engine;
    weft_sequence *sequence;
    const float *logits;
    if (argc != 2 || weft_model_open(&model, argv[1], NULL, NULL) ||
        weft_engine_new(&engine, model, NULL, NULL) || weft_sequence_new(&sequence, engine, NULL) ||
        weft_sequence_append(sequence, tokens, sizeof tokens / sizeof *tokens, NULL) ||
        weft_sequence_logits(sequence, &logits, NULL))
        return 1;
    for (size_t i = 0; i < weft_model_vocab_size(model); i++) {
        unsigned bits;
        memcpy(&bits, &logits[i], sizeof bits);
        printf("%08x\n", bits);
    }
    return 0;
}
