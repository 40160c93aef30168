// A manifest of Ollama's store, and after a zero byte the blob whose digest is all zeros.
#include "format/file.h"
#include "format/json/json.h"
#include "fuzz.h"
#include "hub/ollama.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *const PATHS[] = {
    "blobs",
    "manifests",
    "manifests/host",
    "manifests/host/team",
    "manifests/host/team/model",
    "manifests/host/team/model/tag",
    "blobs/sha256-0000000000000000000000000000000000000000000000000000000000000000"};
enum { MANIFEST = 5, BLOB };

static char store[WF_PATH_BYTES], paths[BLOB + 1][WF_PATH_BYTES];

static void remove_store(void) {
    for (size_t i = BLOB + 1; i-- > 0;) remove(paths[i]);
    remove(store);
}

static void make_store(void) {
    const char *folder = getenv("TMPDIR");
    REQUIRE(wf_path_join(store, folder ? folder : "/tmp", "weft-XXXXXX", NULL) == WEFT_OK && mkdtemp(store));
    for (size_t i = 0; i <= BLOB; i++) {
        REQUIRE(wf_path_join(paths[i], store, PATHS[i], NULL) == WEFT_OK);
        REQUIRE(i >= MANIFEST || mkdir(paths[i], 0700) == 0);
    }
    REQUIRE(setenv("OLLAMA_MODELS", store, 1) == 0 && atexit(remove_store) == 0);
}

static void put(const char *path, const uint8_t *bytes, size_t n_bytes) {
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes, 1, n_bytes, file) == n_bytes && fclose(file) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!*store) make_store();
    const size_t n_manifest_bytes = strnlen((const char *)data, size);
    const size_t blob_start = n_manifest_bytes + (n_manifest_bytes < size);
    put(paths[MANIFEST], data, n_manifest_bytes);
    put(paths[BLOB], data + blob_start, size - blob_start);

    json_t *models = hub_ollama_models(), *model = json_object_get(models, "host/team/model:tag");
    const char *path = json_string_value(json_object_get(model, "path"));
    REQUIRE(json_object_size(models) == 1 && path);
    REQUIRE(strcmp(path, paths[BLOB]) == 0 || (!*path && json_object_get(model, "refusal")));
    char *text = wf_json_dump(model, 0); // it fails on what is not UTF-8
    REQUIRE(text);
    free(text);
    json_decref(models);
    return 0;
}
