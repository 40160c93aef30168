// A Hugging Face folder's configs, safetensors headers and index, through to a forward pass.
#include "bundle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const bundle b = read_bundle(data, size);
    write_bundle(&b);
    run_model(scratch_path(""), b.options);
    remove_bundle(&b);
    return 0;
}
