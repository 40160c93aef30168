#include "cli/ranks/ranks.h"

#include "base/size.h"
#include "base/topology.h"
#include "cli/load.h"
#include "cli/ranks/link.h"
#include "cli/terminal/terminal.h"
#include "engine/prompts/digest.h"
#include "engine/ranks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char host[64];
    uint64_t cpus; // a digest of its affinity
} seat;

typedef struct {
    uint64_t release, model, rope;
} identity;

static wf_team team = {.n_ranks = 1};
static seat seats[WF_MAX_RANKS];
static size_t timeout;
static bool are_following;

size_t rank_count(void) { return team.n_ranks; }

// How many ranks the launcher says it has started: 0 if it does not say, and 1 without one.
static long count_launched(void) {
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    if (!count) count = getenv("PMI_SIZE");
    if (!count && getenv("PMIX_RANK")) count = getenv("SLURM_STEP_NUM_TASKS");
    return count ? strtol(count, NULL, 10) : !getenv("PMIX_RANK");
}

bool has_launcher(void) { return count_launched() != 1; }

// The launcher ends the other ranks, and if it cannot reach them, they miss this one.
static void on_silence(size_t rank) {
    fprintf(stderr, "weft: error: rank %zu%s%s is lost: it has not answered for %zu s (--rank-timeout)\n",
            rank, *seats[rank].host ? " on " : "", seats[rank].host, timeout);
    _exit(EXIT_FAILURE);
}

// `all` has an item for each rank, of which this one's is filled in.
static void gather_items(void *all, size_t item_bytes) {
    size_t starts[WF_MAX_RANKS + 1];
    for (size_t rank = 0; rank <= team.n_ranks; rank++) starts[rank] = rank * item_bytes;
    team.gather(team.user, all, starts, false);
}

static void take_seats(void) {
    static wf_cpu_set allowed;
    seat *own = &seats[team.rank];
    wf_os_affinity(&allowed);
    own->cpus = wf_digest(0, &allowed, sizeof allowed);
    gethostname(own->host, sizeof own->host - 1);
    gather_items(seats, sizeof *seats);
    size_t n_sharing = 1;
    for (const seat *s = seats; s < seats + team.n_ranks; s++)
        n_sharing += s != own && s->cpus == own->cpus && strcmp(s->host, own->host) == 0;
    team.n_threads = wf_max(1, wf_default_thread_count() / n_sharing);
}

// Opening

static weft_status identify(identity *out, const char *path, const weft_model_options *o, weft_error *err) {
    const double rope[] = {o->rope_base,      o->rope_factor,    o->rope_magnitude,
                           o->yarn_beta_fast, o->yarn_beta_slow, (double)o->yarn_original_context};
    const char *scaling = o->rope_scaling ? o->rope_scaling : "";
    out->rope = wf_digest(wf_digest(0, scaling, strlen(scaling)), rope, sizeof rope);
    out->release = wf_digest(0, weft_version(), strlen(weft_version()));
    return wf_digest_files(&out->model, path, err);
}

static weft_status compare(const identity *all, weft_error *err) {
    for (size_t rank = 1; rank < team.n_ranks; rank++) {
        const char *other = all[rank].release != all->release ? "another release of weft"
                            : all[rank].model != all->model   ? "a different model file"
                            : all[rank].rope != all->rope     ? "other RoPE flags"
                                                              : NULL;
        if (other)
            return wf_fail(err, WEFT_BAD_MODEL, "rank %zu on %s has %s than rank 0 on %s", rank,
                           seats[rank].host, other, seats->host);
    }
    return WEFT_OK;
}

// Every rank gets the same status. `status` is that of finding the name.
static weft_status open_together(weft_model **out, model_name name, const weft_model_options *options,
                                 const weft_engine_options *planned, weft_status status, weft_error *err) {
    identity all[WF_MAX_RANKS];
    char *path = NULL;
    *out = NULL;
    if (status == WEFT_OK) status = locate_model(&path, name, options->n_threads, err);
    if (status == WEFT_OK) status = identify(&all[team.rank], path, options, err);
    if ((status = wf_team_agree(&team, status, err)) == WEFT_OK) {
        gather_items(all, sizeof *all);
        status = compare(all, err);
    }
    if (status == WEFT_OK)
        status = wf_team_agree(&team, open_share(out, path, options, planned, &team, err), err);
    free(path);
    if (status == WEFT_OK) return WEFT_OK;
    weft_model_free(*out);
    *out = NULL;
    return status;
}

// The leader's word on whether another model comes.
static bool call_roll(bool goes_on) {
    if (are_following) wf_dismiss(&team);
    are_following = false;
    team.broadcast(team.user, &goes_on, sizeof goes_on);
    return goes_on;
}

weft_status open_shared_model(weft_model **out, model_name name, const weft_model_options *options,
                              const weft_engine_options *planned, weft_error *err) {
    if (team.n_ranks == 1) return open_model_for(out, name, options, planned, err);
    call_roll(true);
    WF_TRY(open_together(out, name, options, planned, WEFT_OK, err));
    are_following = true;
    note("the model is split over %zu ranks", team.n_ranks);
    return WEFT_OK;
}

// The leader reports every failure but this rank's own in the middle of its work.
static weft_status follow(const settings *s, weft_error *err) {
    const weft_model_options options = model_options(s);
    for (size_t i = 0; call_roll(false); i++) {
        model_name name = i < s->models.n ? s->models.items[i] : (model_name){0};
        weft_status status = i == 0      ? named_model(&name, s, err)
                             : name.text ? WEFT_OK
                                         : usage_error(err, "it names fewer models than rank 0");
        weft_model *model;
        if (open_together(&model, name, &options, NULL, status, err) != WEFT_OK) continue;
        lock_weights(model, s);
        status = wf_follow(model, s->n_threads, s->n_batch_threads, err);
        weft_model_free(model);
        if (status != WEFT_OK) wf_error_prefix(err, "rank %zu", team.rank);
        WF_TRY(status);
    }
    return WEFT_OK;
}

weft_status run_on_ranks(const command *c, const settings *s, weft_error *err) {
    if (!(c->scope & SPLITS) || !has_launcher()) return c->run(s, err);
    timeout = s->rank_timeout;
    WF_TRY(link_open(&team, timeout, on_silence, err));
    take_seats();
    weft_status status = WEFT_OK;
    if (team.rank > 0) {
        WF_TRY(follow(s, err));
    } else {
        status = team.n_ranks > 1 && s->bench.against ? usage_error(err, "--against needs a single rank")
                 : team.n_ranks == 1 && count_launched() > 1
                     ? wf_fail(err, WEFT_UNSUPPORTED,
                               "the launcher belongs to another MPI than weft was built with")
                     : c->run(s, err);
        call_roll(false);
    }
    link_close();
    return status;
}
