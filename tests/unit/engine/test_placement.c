// Placement on hwloc's synthetic machines. This file stands in for hwloc's calls to the system, and runs each
// thread's hand in turn, so that no item is stolen. Each product checks that its panels were bound to the
// node of its thread's CPUs.
#include "unit.h"

#include "base/size.h"
#include "engine/internal.h"

#include <hwloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_THREADS = 16 };

// Sets are masks, by the system's numbers.
typedef struct {
    const char *description, *mode;
    size_t n_threads;
    unsigned long affinity, policy_nodes; // 0 for no limit
    bool interleaves;
    // Expected:
    unsigned long node_cpus[8]; // where each node's threads may run; 0 if it gets no weights
    size_t node_threads[8];
} scenario;

static const scenario *now;
static _Thread_local unsigned long own_cpus; // 0 until the thread is bound
static unsigned long thread_cpus[MAX_THREADS];
static size_t dealt_thread, n_areas, n_misplaced, n_panels_on[8];
static struct {
    const uint8_t *start, *end;
    int node;
} areas[WF_MAX_NODES];

// The system

static unsigned long initial_cpus(void) { return now->affinity ? now->affinity : 0xFFFF; }
static unsigned long current_cpus(void) { return own_cpus ? own_cpus : initial_cpus(); }

int hwloc_get_cpubind(hwloc_topology_t topology, hwloc_cpuset_t set, int flags) {
    (void)topology, (void)flags;
    return hwloc_bitmap_from_ulong(set, current_cpus());
}

int hwloc_set_cpubind(hwloc_topology_t topology, hwloc_const_cpuset_t set, int flags) {
    (void)topology;
    if (flags == HWLOC_CPUBIND_THREAD) own_cpus = hwloc_bitmap_to_ulong(set);
    return 0;
}

int hwloc_get_last_cpu_location(hwloc_topology_t topology, hwloc_cpuset_t set, int flags) {
    (void)topology, (void)flags;
    return hwloc_bitmap_only(set, 5);
}

int hwloc_get_membind(hwloc_topology_t topology, hwloc_bitmap_t set, hwloc_membind_policy_t *policy,
                      int flags) {
    (void)topology, (void)flags;
    *policy = now->interleaves    ? HWLOC_MEMBIND_INTERLEAVE
              : now->policy_nodes ? HWLOC_MEMBIND_BIND
                                  : HWLOC_MEMBIND_FIRSTTOUCH;
    return hwloc_bitmap_from_ulong(set, now->policy_nodes ? now->policy_nodes : 0xFF);
}

int hwloc_set_area_membind(hwloc_topology_t topology, const void *addr, size_t len, hwloc_const_bitmap_t set,
                           hwloc_membind_policy_t policy, int flags) {
    (void)topology;
    assert_int_equal(policy, HWLOC_MEMBIND_BIND);
    assert_int_equal(hwloc_bitmap_weight(set), 1);
    assert_int_equal((flags & HWLOC_MEMBIND_STRICT) != 0, now->policy_nodes != 0);
    areas[n_areas].start = addr;
    areas[n_areas].end = (const uint8_t *)addr + len;
    areas[n_areas++].node = hwloc_bitmap_first(set);
    return 0;
}

// The pool and the kernels

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
void __wrap_wf_pool_run_dealt(wf_pool *pool, wf_job_fn fn, void *context, const wf_deal *deal);
void __wrap_wf_pool_run_dealt(wf_pool *pool, wf_job_fn fn, void *context, const wf_deal *deal) {
    for (dealt_thread = 0; dealt_thread < wf_pool_working_threads(pool); dealt_thread++) {
        const wf_hand hand = wf_pool_hand(pool, deal, dealt_thread);
        for (size_t item = hand.first; item < hand.end; item++) fn(context, item, dealt_thread);
    }
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void note_cpus(void *context, size_t item, size_t thread) {
    (void)item;
    atomic_size_t *n_arrived = context;
    thread_cpus[thread] = current_cpus();
    for (++*n_arrived; *n_arrived < now->n_threads;) usleep(200);
}

static wf_matmul real_kernel, spy_kernel;

static void check_panels(const wf_product *product) {
    const unsigned long cpus = dealt_thread ? thread_cpus[dealt_thread] : current_cpus();
    for (size_t i = 0; n_areas && i < product->n_panels; i++) {
        const uint8_t *panel = product->panels[i];
        size_t a = 0;
        while (a < n_areas && (panel < areas[a].start || panel >= areas[a].end)) a++;
        if (a < n_areas && now->node_cpus[areas[a].node] == cpus)
            n_panels_on[areas[a].node]++;
        else
            n_misplaced++;
    }
}

static void spy_gemv(const wf_product *product) {
    check_panels(product);
    real_kernel.gemv.run(product);
}

static void spy_gemm(const wf_product *product) {
    check_panels(product);
    real_kernel.gemm.run(product);
}

static void plant_spies(wf_network *net) {
    const wf_matmul *kernel = net->output->kernel;
    spy_kernel = real_kernel = *kernel;
    spy_kernel.gemv.run = spy_gemv;
    spy_kernel.gemm.run = spy_gemm;
    for (wf_matrix *m = net->matrices; m; m = m->next)
        if (m->kernel == kernel) m->kernel = &spy_kernel;
}

// Scenarios

static void check_threads(const weft_engine *engine, bool is_placed) {
    atomic_size_t n_arrived = 0;
    wf_affinity *saved = wf_nodes_enter(&engine->model->net.nodes);
    wf_pool_run(engine->pool, note_cpus, &n_arrived, now->n_threads);
    wf_nodes_leave(&engine->model->net.nodes, saved);
    for (size_t t = 0; !is_placed && t < now->n_threads; t++)
        assert_int_equal(thread_cpus[t], initial_cpus());
    for (size_t node = 0; node < WF_COUNT(now->node_cpus); node++) {
        size_t n = 0;
        for (size_t t = 0; t < now->n_threads; t++) n += thread_cpus[t] == now->node_cpus[node];
        assert_int_equal(n, now->node_threads[node]);
    }
}

static void check_model(const char *path) {
    size_t n_nodes = 0;
    for (size_t node = 0; node < WF_COUNT(now->node_cpus); node++) n_nodes += now->node_cpus[node] != 0;
    own_cpus = n_areas = n_misplaced = 0;
    memset(n_panels_on, 0, sizeof n_panels_on);
    weft_error err;
    weft_model *model;
    weft_engine *engine;
    weft_sequence *s;
    const weft_model_options loading = {
        .size = sizeof loading, .n_threads = now->n_threads, .numa = now->mode};
    const weft_engine_options running = {
        .size = sizeof running, .n_threads = now->n_threads, .n_context = 64};
    assert_ok(weft_model_open(&model, path, &loading, &err));
    assert_int_equal(current_cpus(), initial_cpus());
    assert_int_equal(n_areas, n_nodes > 1 ? n_nodes : 0);
    plant_spies(&model->net);
    assert_ok(weft_engine_new(&engine, model, &running, &err));
    check_threads(engine, n_nodes > 0);
    assert_ok(weft_sequence_new(&s, engine, &err));
    for (size_t n_tokens = 6; n_tokens > 0; n_tokens /= 6) { // gemm, then gemv
        const float *logits;
        assert_ok(weft_sequence_append(s, (weft_token[]){3, 1, 4, 1, 5, 9}, n_tokens, &err));
        assert_ok(weft_sequence_logits(s, &logits, &err));
        assert_int_equal(current_cpus(), initial_cpus());
    }
    assert_int_equal(n_misplaced, 0);
    for (size_t a = 0; a < n_areas; a++) assert_true(n_panels_on[areas[a].node] > 0);
    weft_engine_free(engine);
    weft_model_free(model);
}

static void check(void **state) {
    now = *state;
    setenv("HWLOC_SYNTHETIC", now->description, 1);
    check_model(WEFT_FIXTURES "/tiny-llama");
    check_model(WEFT_FIXTURES "/tiny-qwen35-moe"); // with a shared expert
    check_model(WEFT_FIXTURES "/tiny-gemma4-moe"); // gates and ups in one tensor
}

static void an_unknown_mode_is_refused(void **state) {
    (void)state;
    weft_error err;
    weft_model *model;
    const weft_model_options options = {.size = sizeof options, .numa = "mirror"};
    assert_fails(weft_model_open(&model, WEFT_FIXTURES "/tiny-llama", &options, &err), WEFT_BAD_ARGUMENT,
                 "'mirror'");
}

#define TWO "pack:2 numa:1 core:4 pu:2"
#define FOUR "pack:2 numa:2 core:4 pu:1"
#define SCENARIO(title, ...)                                                                                 \
    {                                                                                                        \
        .name = title, .test_func = check, .initial_state = &(scenario) { __VA_ARGS__ }                      \
    }

int main(void) {
    setenv("WEFT_OVERSUBSCRIBE", "1", 1);
    setenv("HWLOC_PLUGINS_PATH", "", 1); // they are slow to load, and leak
    // clang-format off
    const struct CMUnitTest tests[] = {
        SCENARIO("two nodes", TWO, NULL, 8, .node_cpus = {0xFF, 0xFF00}, {4, 4}),
        SCENARIO("two nodes, three threads", TWO, "distribute", 3, .node_cpus = {0xFF, 0xFF00}, {2, 1}),
        SCENARIO("four nodes, seven threads", FOUR, NULL, 7, .node_cpus = {0xF, 0xF0, 0xF00, 0xF000}, {2, 2, 2, 1}),
        SCENARIO("uneven affinity", FOUR, NULL, 4, 0x7010, .node_cpus = {0, 0x10, 0, 0x7000}, {0, 1, 0, 3}),
        SCENARIO("interleaved CPU numbers", "numa:2 pu:4(indexes=0,2,4,6,1,3,5,7)", NULL, 4, 0xFF,
                 .node_cpus = {0x55, 0xAA}, {2, 2}),
        SCENARIO("each node beside one without CPUs", "pack:2 [numa] [numa] core:8 pu:1", NULL, 4,
                 .node_cpus = {0xFF, 0, 0xFF00}, {2, 0, 2}),
        SCENARIO("one far node without CPUs", "[numa] pack:2 [numa] core:8 pu:1", NULL, 4,
                 .node_cpus = {0xFF, 0xFF00}, {2, 2}),
        SCENARIO("bound to two of four", FOUR, NULL, 4, 0xFF0, 0x6, .node_cpus = {0, 0xF0, 0xF00}, {0, 2, 2}),
        SCENARIO("isolated", FOUR, "isolate", 3, .node_cpus = {0, 0xF0}, {0, 3}),
        // Nothing is placed:
        SCENARIO("off", TWO, "off", .n_threads = 4),
        SCENARIO("one node", "core:16 pu:1", .n_threads = 4),
        SCENARIO("affinity to one node", TWO, NULL, 4, .affinity = 0xF00),
        SCENARIO("fewer threads than nodes", FOUR, .n_threads = 3),
        SCENARIO("memory bound to one node", TWO, NULL, 4, .policy_nodes = 0x2),
        SCENARIO("memory interleaved", TWO, NULL, 4, .interleaves = true),
        cmocka_unit_test(an_unknown_mode_is_refused),
    };
    // clang-format on
    return cmocka_run_group_tests(tests, NULL, NULL);
}
