// Ids.
#include "server/service.h"

#include <event2/util.h>

enum { ID_LETTERS = 24 };

void make_id(char id[ID_SIZE], const char *prefix) {
    static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    uint16_t numbers[ID_LETTERS];
    evutil_secure_rng_get_bytes(numbers, sizeof numbers);
    char *out = id + snprintf(id, ID_SIZE, "%.*s", ID_SIZE - ID_LETTERS - 1, prefix);
    for (size_t i = 0; i < ID_LETTERS; i++) out[i] = LETTERS[numbers[i] % (sizeof LETTERS - 1)];
    out[ID_LETTERS] = '\0';
}
