#include "engine/turns.h"

void wf_turns_init(wf_turns *t) {
    *t = (wf_turns){0};
    pthread_mutex_init(&t->lock, NULL);
    pthread_cond_init(&t->changed, NULL);
}

void wf_turns_destroy(wf_turns *t) {
    pthread_cond_destroy(&t->changed);
    pthread_mutex_destroy(&t->lock);
}

void wf_turns_take(wf_turns *t) {
    pthread_mutex_lock(&t->lock);
    if (t->depth == 0 || !pthread_equal(t->holder, pthread_self()))
        for (const uint64_t ticket = t->next++; t->serving != ticket;)
            pthread_cond_wait(&t->changed, &t->lock);
    t->holder = pthread_self();
    t->depth++;
    pthread_mutex_unlock(&t->lock);
}

void wf_turns_give(wf_turns *t) {
    pthread_mutex_lock(&t->lock);
    if (--t->depth == 0) {
        t->serving++;
        pthread_cond_broadcast(&t->changed);
    }
    pthread_mutex_unlock(&t->lock);
}
