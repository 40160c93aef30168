#include "cli/commands/serve/serving.h"

#include "cli/commands/serve/guards.h"
#include "cli/commands/serve/service.h"
#include "cli/commands/serve/sources.h"
#include "cli/load.h"
#include "cli/ranks/ranks.h"
#include "cli/terminal/bus_error.h"
#include "cli/terminal/terminal.h"
#include "engine/inspect.h"
#include "hub/hub.h"
#include "server/api/store.h"
#include "server/http/json_memory.h"
#include "server/log.h"

#include <stdlib.h>
#include <unistd.h>

struct serving {
    const settings *settings;
    server_state state;
    server_log log;
    atomic_size_t reserved;

    service *pinned;
    char name[WF_PATH_BYTES];

    model_host host;
    json_t *named;
};

static weft_status list(json_t **out, void *user, weft_error *err) {
    const serving *v = user;
    return list_sources(out, v->named, v->settings, &v->host.presets, err);
}

static weft_status open_entry(service **out, void *user, const char *name, const json_t *entry,
                              const atomic_bool *stop, weft_error *err) {
    return service_open(out, &((const serving *)user)->host, name, entry, stop, err);
}

// The program and its requests need memory too.
static size_t choose_budget(const settings *s) {
    enum { PROGRAM_BYTES = 24 << 20 };
    if (serves_one_model(s) && !s->serve.memory_mib) return SIZE_MAX;
    const size_t limit = s->serve.memory_mib ? s->serve.memory_mib << 20 : wf_free_memory();
    return limit - wf_min(limit, limit / 8 + PROGRAM_BYTES);
}

static void note_idle_preset(const serving *v, const preset *p) {
    const char *file = v->settings->serve.preset_file;
    const model_name *model = p->settings.models.n ? p->settings.models.items : NULL;
    if (!models_offer(v->state.models, p->name))
        note("%s: [%s] is no model that is offered, and has no `model` or `hf-repo`", file, p->name);
    if (model && !model->from_hub && !hub_is_spec(model->text) && access(model->text, F_OK) != 0)
        note("%s: [%s]: there is no '%s'", file, p->name, model->text);
}

static void describe_offer(const serving *v) {
    for (size_t i = 0; i < v->host.presets.n_sections; i++) note_idle_preset(v, &v->host.presets.sections[i]);
    const size_t n = models_count(v->state.models);
    if (n == 0)
        note("there are no models yet; `weft pull` downloads one, and -m or --models-dir names others");
    else
        note("offering %zu model%s, to load on demand into %zu MiB", n, n == 1 ? "" : "s",
             v->host.budget >> 20);
}

static weft_status open_models(serving *v, weft_error *err) {
    const settings *s = v->settings;
    const bool is_single = serves_one_model(s);
    const char *isa;
    WF_TRY(wf_isa_resolve(&isa, s->isa, err));
    WF_TRY(presets_read(&v->host.presets, s, err));
    WF_TRY(list_named_models(&v->named, s, err));
    const weft_threads_options threads = {sizeof threads, s->n_threads, model_options(s).numa};
    WF_TRY(weft_threads_new(&v->host.threads, &threads, err));
    v->host.log = &v->log;
    v->host.budget = choose_budget(s);
    v->host.share = is_single ? 1 : 0.25;
    warn_without_fma();
    survive_cut_files();
    const models_options options = {
        .provider = {list, open_entry, service_plan, service_load, service_close, v},
        .log = &v->log,
        .budget = v->host.budget,
        .max_loaded = s->serve.max_models ? s->serve.max_models : SIZE_MAX,
        .is_single = is_single,
        .autoloads = !s->serve.no_autoload,
        .allows_downloads = s->serve.allows_downloads};
    WF_TRY(models_new(&v->state.models, &options, err));
    v->state.n_parallel = s->serve.n_parallel ? s->serve.n_parallel : WF_DEFAULT_PARALLEL;
    if (!is_single) describe_offer(v);
    return WEFT_OK;
}

static weft_status open_pinned(serving *v, weft_error *err) {
    const settings *s = v->settings;
    if (s->serve.sleep_seconds || s->serve.memory_mib)
        note("--sleep-idle-seconds and --models-memory have no effect on several ranks");
    WF_TRY(name_model(v->name, s->models.items[0], s, err));
    WF_TRY(service_open_pinned(&v->pinned, v->name, s, &v->log, err));
    v->state.pinned = v->pinned;
    v->state.n_parallel = v->pinned->n_parallel;
    return WEFT_OK;
}

weft_status serving_open(serving **out, const settings *s, weft_error *err) {
    serving *v = *out = malloc(sizeof *v);
    if (!v) return wf_fail_memory(err, "starting the server");
    *v = (serving){s, {.log = &v->log, .reserved = &v->reserved}, .log = SERVER_LOG(note)};
    json_memory_install(malloc);
    WF_TRY(read_keys(&v->state.keys, s, err));
    if (!(v->state.stores = stores_new(keys_count(&v->state.keys))))
        return wf_fail_memory(err, "starting the server");
    const bool has_ranks = rank_count() > 1;
    if (serves_one_model(s) && (has_ranks || (!s->serve.sleep_seconds && !s->serve.memory_mib)))
        return open_pinned(v, err);
    return has_ranks ? usage_error(err, "several ranks serve one model; name it with -m or -hf alone")
                     : open_models(v, err);
}

const server_state *serving_state(const serving *v) { return &v->state; }

void serving_free(serving *v) {
    if (!v) return;
    service_close(v->pinned, NULL);
    models_free(v->state.models);
    weft_threads_free(v->host.threads);
    presets_free(&v->host.presets);
    json_decref(v->named);
    stores_free(v->state.stores);
    keys_free(&v->state.keys);
    free(v);
}
