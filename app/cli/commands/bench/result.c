#include "cli/commands/bench/result.h"

#include "base/cpu.h"
#include "cli/ranks/ranks.h"
#include "engine/inspect.h"
#include "format/json/json.h"
#include "tools/describe.h"

#include <stdlib.h>
#include <time.h>

// Moves the keys of `part` into `whole`. False if either is NULL, or memory runs out.
static bool merge(json_t *whole, json_t *part) { return json_object_update_new(whole, part) == 0; }

static json_t *unless_failed(json_t *value, bool ok) {
    if (!ok) json_decref(value);
    return ok ? value : NULL;
}

static json_t *machine_keys(void) {
    wf_cpu cpu;
    wf_cpu_detect(&cpu);
    return json_pack("{s:s, s:o, s:s, s:s}", "build_commit", weft_version(), "cpu_info",
                     wf_json_text(cpu.name), "gpu_info", "", "backends", "CPU");
}

static json_t *model_keys(const bench_test *t) {
    wf_description d;
    wf_describe(&d, wf_model_source(t->model));
    char type[128];
    snprintf(type, sizeof type, "%s %s", d.architecture, d.by_type[0].type);
    return json_pack("{s:o, s:o, s:I, s:I}", "model_filename", wf_json_text(t->model_name), "model_type",
                     wf_json_text(type), "model_size", (json_int_t)d.all.n_bytes, "model_n_params",
                     (json_int_t)d.all.n_values);
}

static json_t *setting_keys(const bench_runner *r) {
    const bench_test *t = &r->test;
    return json_pack("{s:I, s:I, s:I, s:I, s:s, s:s, s:s, s:b}", "n_ranks", (json_int_t)rank_count(),
                     "n_batch", (json_int_t)t->engine.n_batch, "n_ubatch", (json_int_t)t->engine.n_batch,
                     "n_threads", (json_int_t)wf_engine_threads(r->engine), "type_k", t->engine.key_type,
                     "type_v", t->engine.value_type, "isa", wf_model_isa(t->model), "repack", t->repack);
}

static json_t *test_keys(const bench_test *t) {
    char name[96], date[32] = "";
    bench_test_name(name, sizeof name, t);
    const time_t now = time(NULL);
    struct tm utc;
    if (gmtime_r(&now, &utc)) strftime(date, sizeof date, "%FT%TZ", &utc);
    return json_pack("{s:I, s:I, s:I, s:s, s:s}", "n_prompt", (json_int_t)t->n_prompt, "n_gen",
                     (json_int_t)t->n_gen, "n_depth", (json_int_t)t->n_depth, "test", name, "test_time",
                     date);
}

static json_t *timing_keys(const bench_runner *r) {
    moments times = {0}, speeds = {0};
    json_t *samples_ns = json_array(), *samples_ts = json_array();
    bool ok = true;
    for (size_t i = 0; i < r->n_samples && ok; i++) {
        const double ns = r->samples[i] * 1e9,
                     ts = (double)(r->test.n_prompt + r->test.n_gen) / r->samples[i];
        moments_add(&times, ns);
        moments_add(&speeds, ts);
        ok = json_array_append_new(samples_ns, json_integer((json_int_t)ns)) == 0 &&
             json_array_append_new(samples_ts, json_real(ts)) == 0;
    }
    return unless_failed(json_pack("{s:I, s:I, s:f, s:f, s:o, s:o}", "avg_ns", (json_int_t)times.mean,
                                   "stddev_ns", (json_int_t)moments_deviation(&times), "avg_ts", speeds.mean,
                                   "stddev_ts", moments_deviation(&speeds), "samples_ns", samples_ns,
                                   "samples_ts", samples_ts),
                         ok);
}

static int slowest_first(const void *left, const void *right) {
    const wf_profile_entry *a = left, *b = right;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static json_t *op_keys(const wf_profile_entry *e, double total_seconds) {
    const double per_second = e->seconds > 0 ? 1e-9 / e->seconds : 0;
    json_t *op =
        json_pack("{s:s, s:s, s:I, s:f, s:f, s:f, s:s}", "op", e->op, "kernel", e->kernel, "calls",
                  (json_int_t)e->n_calls, "seconds", e->seconds, "share", e->seconds / total_seconds, "rate",
                  (e->macs > 0 ? e->macs : e->bytes) * per_second, "unit", e->macs > 0 ? "GMAC/s" : "GB/s");
    if (e->macs == 0 || e->bytes == 0) return op;
    return unless_failed(op, json_object_set_new(op, "read_gb_s", json_real(e->bytes * per_second)) == 0);
}

// Shares are of the test's whole time, so that time outside the ops shows as a gap.
static json_t *profile_keys(const bench_runner *r) {
    wf_profile sorted = r->profile;
    qsort(sorted.entries, sorted.n_entries, sizeof sorted.entries[0], slowest_first);
    double total_seconds = r->run_seconds;
    for (size_t i = 0; i < r->n_samples; i++) total_seconds += r->samples[i];
    json_t *ops = json_array();
    bool ok = true;
    for (size_t i = 0; i < sorted.n_entries && ok; i++)
        ok = json_array_append_new(ops, op_keys(&sorted.entries[i], total_seconds)) == 0;
    const json_int_t n_streams = (json_int_t)wf_model_kernels(r->test.model)->gemv_panels;
    return unless_failed(json_pack("{s:I, s:o}", "gemv_streams", n_streams, "profile", ops), ok);
}

json_t *bench_result(const bench_runner *r) {
    json_t *result = machine_keys();
    const bool ok = merge(result, model_keys(&r->test)) && merge(result, setting_keys(r)) &&
                    merge(result, test_keys(&r->test)) && merge(result, timing_keys(r)) &&
                    (r->profile.n_entries == 0 || merge(result, profile_keys(r)));
    return unless_failed(result, ok);
}

bool bench_result_add_against(json_t *result, const char *flags, const bench_runner *other,
                              ratio_estimate ratio) {
    return merge(result, json_pack("{s:o, s:o, s:f, s:f, s:f, s:I, s:b}", "against_flags",
                                   wf_json_text(flags), "against", bench_result(other), "ratio", ratio.ratio,
                                   "ratio_low", ratio.low, "ratio_high", ratio.high, "n_pairs",
                                   (json_int_t)ratio.n_pairs, "measurable", ratio.measurable));
}
