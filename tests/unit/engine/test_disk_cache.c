// The writer is stopped in its notice about an entry that cannot be written, as a disk that hangs would stop
// it.
#include "engine/internal.h"
#include "engine/prompts/disk_cache.h"
#include "engine/prompts/disk_queue.h"

#include "../format/scratch.h"
#include "tiny.h"

#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static size_t n_notices;

static void wait_at_gate(void *user, const char *message) {
    pthread_mutex_lock(&gate);
    n_notices += strstr(message, user) != NULL;
    pthread_mutex_unlock(&gate);
}

static size_t count_files(void) {
    glob_t found;
    if (glob("*.weft-cache", 0, NULL, &found) != 0) return 0;
    const size_t n = found.gl_pathc;
    globfree(&found);
    return n;
}

static bool add(wf_disk_queue *q, uint8_t key, size_t n_bytes) {
    uint8_t *bytes = wf_disk_queue_reserve(q, key, n_bytes, (struct timespec){key, 0});
    if (!bytes) return false;
    memset(bytes, key, n_bytes);
    wf_disk_queue_push(q);
    return true;
}

enum { SIZE = 1 << 15 };
static uint8_t bytes[SIZE + WF_CHECKSUM_BYTES];

static void a_stopped_writer_blocks_nothing_and_hides_nothing(void **state) {
    (void)state;
    wf_disk_store store;
    wf_disk_queue *q;
    assert_ok(wf_disk_store_open(&store, ".", 4 * SIZE, &err));
    assert_ok(wf_disk_queue_new(&q, &store, 10 * SIZE, wait_at_gate, "larger than the whole cache", &err));
    n_notices = 0;
    pthread_mutex_lock(&gate);
    assert_true(add(q, 1, 4 * SIZE) && add(q, 2, 4 * SIZE) && add(q, 3, SIZE) && add(q, 4, SIZE));
    assert_false(add(q, 5, 1));
    assert_int_equal(count_files(), 0);
    assert_true(wf_disk_queue_read(q, (wf_disk_entry){4, bytes, SIZE}) && bytes[SIZE - 1] == 4);
    assert_false(wf_disk_queue_has(q, (wf_disk_entry){5, bytes, 1}));
    pthread_mutex_unlock(&gate);
    for (uint8_t key = 5; key < 200; key++) { // races with the writer
        while (!add(q, key, SIZE)) sched_yield();
        assert_true(wf_disk_queue_read(q, (wf_disk_entry){key, bytes, SIZE}) && bytes[SIZE - 1] == key);
    }
    wf_disk_queue_free(q);
    assert_int_equal(n_notices, 1);
    assert_true(wf_disk_store_read(&store, (wf_disk_entry){199, bytes, SIZE}));
    wf_disk_store_close(&store);
}

static void stores_that_share_a_folder_keep_near_its_size(void **state) {
    (void)state;
    wf_disk_store stores[3];
    for (size_t i = 0; i < 3; i++) assert_ok(wf_disk_store_open(&stores[i], ".", 50 * 1008, &err));
    for (uint64_t key = 0; key < 200; key++) {
        assert_ok(wf_disk_store_write(&stores[key % 3], (wf_disk_entry){key, bytes, 1000},
                                      (struct timespec){0}, &err));
        assert_in_range(count_files(), 1, 60);
    }
    for (size_t i = 0; i < 3; i++) wf_disk_store_close(&stores[i]);
}

// Returns how many tokens the cache had.
static size_t load_and_save(wf_disk_cache *disk, weft_engine *e, uint64_t scope, size_t n_tokens,
                            float *logits) {
    weft_sequence *s;
    assert_ok(weft_sequence_new(&s, e, &err));
    s->scope = scope;
    wf_disk_cache_load(disk, s, tokens, n_tokens);
    const size_t n_loaded = weft_sequence_length(s);
    assert_ok(weft_sequence_append(s, tokens + n_loaded, n_tokens - n_loaded, &err));
    memcpy(logits, logits_of(s), n_vocab * sizeof *logits);
    wf_disk_cache_save(disk, s, n_tokens, &(wf_saved){0});
    weft_sequence_free(s);
    return n_loaded;
}

static void a_prompt_is_loaded_from_the_queue(void **state) {
    open_model(state);
    weft_engine *e = new_engine(N_TOKENS, 0);
    wf_disk_cache *disk;
    float cold[MAX_VOCAB], warm[MAX_VOCAB];
    assert_ok(wf_disk_cache_open(&disk, e, ".", 1 << 24, NULL, NULL, &err));
    load_and_save(disk, e, 1, WF_CHUNK + 1, cold);
    wf_disk_cache_free(disk);
    glob_t found; // a folder takes that entry's name
    assert_int_equal(glob("*.weft-cache", 0, NULL, &found), 0);
    assert_true(remove(found.gl_pathv[0]) == 0 && mkdir(found.gl_pathv[0], S_IRWXU) == 0);

    assert_ok(wf_disk_cache_open(&disk, e, ".", 1 << 24, wait_at_gate, "cannot write", &err));
    n_notices = 0;
    pthread_mutex_lock(&gate);
    load_and_save(disk, e, 1, WF_CHUNK + 1, cold);
    assert_int_equal(load_and_save(disk, e, 2, N_TOKENS, cold), 0);
    assert_int_equal(load_and_save(disk, e, 2, N_TOKENS, warm), 3 * WF_CHUNK);
    assert_memory_equal(cold, warm, n_vocab * sizeof *cold);
    assert_int_equal(count_files(), 1);
    pthread_mutex_unlock(&gate);
    wf_disk_cache_free(disk);
    assert_int_equal(count_files(), 4);
    assert_int_equal(n_notices, 1);
    remove(found.gl_pathv[0]);
    globfree(&found);
    weft_engine_free(e);
    free_model(state);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(a_stopped_writer_blocks_nothing_and_hides_nothing),
                                       scratch_test(stores_that_share_a_folder_keep_near_its_size),
                                       scratch_test(a_prompt_is_loaded_from_the_queue)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
