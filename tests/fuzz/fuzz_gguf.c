// A GGUF file, whole or in parts, through to a forward pass.
#include "bundle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const bundle b = read_bundle(data, size);
    const bundle_file *first = find_file(&b, ".gguf");
    if (!first) return 0;
    write_bundle(&b);
    run_model(scratch_path(first->name), b.options);
    remove_bundle(&b);
    return 0;
}
