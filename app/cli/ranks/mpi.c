// Ranks over MPI. A launcher ends the job when a process dies, but not when one freezes or its link is cut.
// So no call here blocks, and ranks send each other a beat, from the waiting thread or else from one of its
// own.
#include "base/clock.h"
#include "base/size.h"
#include "cli/ranks/link.h"

#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DATA_TAG, BEAT_TAG };
enum { BEATS_PER_SECOND = 4, LAUNCH_SECONDS = 60, MESSAGE_BYTES = 1 << 30 };

typedef struct {
    MPI_Request beat; // to it
    size_t n_missed;  // counted in our own beats, so that a job that is suspended as a whole goes on
    bool has_left;
} peer;

static struct {
    pthread_mutex_t lock; // for all of MPI
    pthread_t heart;
    size_t rank, n_ranks, seconds;
    void (*on_silence)(size_t rank);
    double next_beat;
    bool is_leaving;
    peer peers[WF_MAX_RANKS];
    size_t first_watched, end_watched;
    MPI_Request requests[2 * WF_MAX_RANKS];
    int n_requests;
} net = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char STAYS = 0, LEAVES = 1;

static void sleep_for(double seconds) {
    nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

static void hear_beats(void) {
    for (;;) {
        int has_one;
        MPI_Status status;
        MPI_Iprobe(MPI_ANY_SOURCE, BEAT_TAG, MPI_COMM_WORLD, &has_one, &status);
        if (!has_one) return;
        char word;
        MPI_Recv(&word, 1, MPI_BYTE, status.MPI_SOURCE, BEAT_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        net.peers[status.MPI_SOURCE].n_missed = 0;
        net.peers[status.MPI_SOURCE].has_left = word == LEAVES;
    }
}

static void beat_if_due(double now) {
    if (now < net.next_beat) return;
    net.next_beat = now + 1.0 / BEATS_PER_SECOND;
    hear_beats();
    for (size_t rank = net.first_watched; rank < net.end_watched; rank++) {
        peer *p = &net.peers[rank];
        if (!p->has_left && ++p->n_missed > net.seconds * BEATS_PER_SECOND) net.on_silence(rank);
        int is_sent;
        MPI_Test(&p->beat, &is_sent, MPI_STATUS_IGNORE);
        if (is_sent && !net.is_leaving)
            MPI_Isend(&STAYS, 1, MPI_BYTE, (int)rank, BEAT_TAG, MPI_COMM_WORLD, &p->beat);
    }
}

static void *run_heart(void *unused) {
    for (;;) {
        sleep_for(1.0 / BEATS_PER_SECOND);
        if (pthread_mutex_trylock(&net.lock) != 0) continue;
        beat_if_due(wf_seconds());
        pthread_mutex_unlock(&net.lock);
    }
    return unused;
}

// Spins at first, since an exchange takes microseconds. A long wait, such as for a server's next request,
// sleeps for a small part of its length.
static void pause_since(double start) {
    static const double SPIN = 50e-6, YIELD = 10e-3, LONGEST_SLEEP = 5e-3;
    const double now = wf_seconds(), waited = now - start;
    beat_if_due(now);
    if (waited > YIELD)
        sleep_for(waited / 100 < LONGEST_SLEEP ? waited / 100 : LONGEST_SLEEP);
    else if (waited > SPIN)
        sched_yield();
}

static void finish_requests(void) {
    const double start = wf_seconds();
    for (int i = 0, is_done; i < net.n_requests; i += is_done != 0) {
        MPI_Test(&net.requests[i], &is_done, MPI_STATUS_IGNORE);
        if (!is_done) pause_since(start);
    }
    net.n_requests = 0;
}

// MPI counts in an int, so a round moves only one stretch of each rank's bytes.
static void post(bool sends, size_t rank, uint8_t *bytes, size_t n_bytes, size_t offset) {
    if (offset >= n_bytes) return;
    const int n = (int)wf_min(n_bytes - offset, MESSAGE_BYTES);
    MPI_Request *request = &net.requests[net.n_requests++];
    if (sends)
        MPI_Isend(bytes + offset, n, MPI_BYTE, (int)rank, DATA_TAG, MPI_COMM_WORLD, request);
    else
        MPI_Irecv(bytes + offset, n, MPI_BYTE, (int)rank, DATA_TAG, MPI_COMM_WORLD, request);
}

// Each rank sends straight to each other, which takes one latency where a ring takes one for each rank.
static void gather(void *user, uint8_t *bytes, const size_t *starts, bool leader_only) {
    (void)user;
    const size_t own = net.rank;
    pthread_mutex_lock(&net.lock);
    for (size_t offset = 0; offset < starts[net.n_ranks]; offset += MESSAGE_BYTES) {
        for (size_t i = 1; i < net.n_ranks; i++) {
            const size_t to = (own + i) % net.n_ranks, from = (own + net.n_ranks - i) % net.n_ranks;
            if (!leader_only || own == 0)
                post(false, from, bytes + starts[from], starts[from + 1] - starts[from], offset);
            if (!leader_only || to == 0)
                post(true, to, bytes + starts[own], starts[own + 1] - starts[own], offset);
        }
        finish_requests();
    }
    pthread_mutex_unlock(&net.lock);
}

static void broadcast(void *user, void *bytes, size_t n_bytes) {
    size_t starts[WF_MAX_RANKS + 1] = {0};
    for (size_t rank = 1; rank <= net.n_ranks; rank++) starts[rank] = n_bytes;
    gather(user, bytes, starts, false);
}

static void on_alarm(int number) {
    (void)number;
    static const char MESSAGE[] = "weft: error: a rank did not answer while MPI was starting or ending\n";
    (void)!write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
    _exit(EXIT_FAILURE);
}

weft_status link_open(wf_team *team, size_t seconds, void (*on_silence)(size_t rank), weft_error *err) {
    int level, rank, n_ranks;
    signal(SIGALRM, on_alarm);
    alarm((unsigned)seconds + LAUNCH_SECONDS);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    alarm(0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    if (level < MPI_THREAD_SERIALIZED)
        return wf_fail(err, WEFT_UNSUPPORTED, "this MPI does not support threads");
    if (n_ranks > WF_MAX_RANKS)
        return wf_fail(err, WEFT_UNSUPPORTED, "%d ranks were started; the most is %d", n_ranks, WF_MAX_RANKS);
    *team =
        (wf_team){.rank = (size_t)rank, .n_ranks = (size_t)n_ranks, .gather = gather, .broadcast = broadcast};
    net.rank = team->rank;
    net.n_ranks = team->n_ranks;
    net.seconds = seconds;
    net.on_silence = on_silence;
    net.first_watched = rank == 0;
    net.end_watched = rank == 0 ? net.n_ranks : 1;
    for (size_t i = 0; i < net.n_ranks; i++) net.peers[i].beat = MPI_REQUEST_NULL;
    const int code = pthread_create(&net.heart, NULL, run_heart, NULL);
    return code == 0 ? WEFT_OK : wf_fail(err, WEFT_NO_MEMORY, "cannot start a thread: %s", strerror(code));
}

// A last beat each way leaves no message under way.
void link_close(void) {
    pthread_mutex_lock(&net.lock);
    pthread_cancel(net.heart);
    pthread_join(net.heart, NULL);
    net.is_leaving = true;
    for (size_t rank = net.first_watched; rank < net.end_watched; rank++) {
        net.requests[net.n_requests++] = net.peers[rank].beat;
        net.peers[rank].beat = MPI_REQUEST_NULL;
        MPI_Isend(&LEAVES, 1, MPI_BYTE, (int)rank, BEAT_TAG, MPI_COMM_WORLD, &net.requests[net.n_requests++]);
    }
    finish_requests();
    const double start = wf_seconds();
    for (size_t rank = net.first_watched; rank < net.end_watched; rank++)
        for (hear_beats(); !net.peers[rank].has_left; hear_beats()) pause_since(start);
    alarm((unsigned)net.seconds + LAUNCH_SECONDS);
    MPI_Finalize();
    alarm(0);
}
