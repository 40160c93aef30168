#include "cli/options/suggest.h"

#include "base/size.h"

#include <string.h>

enum { MAX_LENGTH = 40, MIN_PREFIX = 3 };

// Insertions, deletions, substitutions and swaps of neighbours.
static size_t edit_distance(const char *a, size_t n_a, const char *b, size_t n_b) {
    size_t d[MAX_LENGTH + 1][MAX_LENGTH + 1];
    for (size_t i = 0; i <= n_a; i++)
        for (size_t j = 0; j <= n_b; j++) {
            d[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            d[i][j] = wf_min(wf_min(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                d[i][j] = wf_min(d[i][j], d[i - 2][j - 2] + 1);
        }
    return d[n_a][n_b];
}

void suggestion_consider(suggestion *s, const char *name) {
    const char *typed = s->typed + strspn(s->typed, "-"), *bare = name + strspn(name, "-");
    const size_t n_typed = strcspn(typed, "="), n_bare = strlen(bare);
    if (n_typed > MAX_LENGTH || n_bare > MAX_LENGTH) return;
    const size_t distance = edit_distance(typed, n_typed, bare, n_bare), n_shorter = wf_min(n_typed, n_bare);
    const bool same_start = n_shorter >= MIN_PREFIX && strncmp(typed, bare, n_shorter) == 0;
    if (distance > n_typed / 3 + (n_typed > MIN_PREFIX) && !same_start) return;
    if (s->nearest && s->distance <= distance) return;
    s->nearest = name;
    s->distance = distance;
}
