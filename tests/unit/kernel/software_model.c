#undef NDEBUG
#include "software_model.h"

static uint32_t dot_of_four(const uint8_t *unsigned_bytes, const int8_t *signed_bytes) {
    int32_t dot = 0;
    for (int i = 0; i < 4; i++) dot += unsigned_bytes[i] * signed_bytes[i];
    return (uint32_t)dot;
}

void model_dpbusd(void *sums, const void *unsigned_bytes, const void *signed_bytes, size_t n_lanes) {
    uint32_t lanes[16];
    memcpy(lanes, sums, 4 * n_lanes);
    for (size_t i = 0; i < n_lanes; i++)
        lanes[i] +=
            dot_of_four((const uint8_t *)unsigned_bytes + 4 * i, (const int8_t *)signed_bytes + 4 * i);
    memcpy(sums, lanes, 4 * n_lanes);
}

typedef struct {
    size_t n_rows, row_bytes;
    uint32_t rows[16][16];
} tile;

static tile tiles[8];
size_t model_n_tile_products;

static tile *configured(int index) {
    assert(index >= 0 && index < 8 && tiles[index].n_rows > 0);
    return &tiles[index];
}

void model_tile_release(void) { memset(tiles, 0, sizeof tiles); }

bool model_tiles_are_released(void) { return tiles[0].n_rows == 0; }

void model_tile_configure(const void *config) {
    const uint8_t *bytes = config;
    assert(bytes[0] == 1);
    for (int i = 1; i < 64; i++) {
        const bool describes_a_tile = (i >= 16 && i < 32) || (i >= 48 && i < 56);
        assert(describes_a_tile || bytes[i] == 0);
    }
    model_tile_release();
    for (int i = 0; i < 8; i++) {
        tiles[i].row_bytes = bytes[16 + 2 * i] | (size_t)bytes[17 + 2 * i] << 8;
        tiles[i].n_rows = bytes[48 + i];
        assert(tiles[i].row_bytes <= 64 && tiles[i].n_rows <= 16 && !tiles[i].row_bytes == !tiles[i].n_rows);
    }
}

void model_tile_zero(int index) { memset(configured(index)->rows, 0, sizeof tiles->rows); }

void model_tile_load(int index, const void *base, size_t stride) {
    tile *t = configured(index);
    for (size_t r = 0; r < t->n_rows; r++)
        memcpy(t->rows[r], (const uint8_t *)base + r * stride, t->row_bytes);
}

void model_tile_store(int index, void *base, size_t stride) {
    const tile *t = configured(index);
    for (size_t r = 0; r < t->n_rows; r++) memcpy((uint8_t *)base + r * stride, t->rows[r], t->row_bytes);
}

void model_tile_dot(int sums, int signed_rows, int quads, bool signed_quads) {
    tile *c = configured(sums);
    const tile *a = configured(signed_rows), *b = configured(quads);
    assert(c != a && c != b && a != b && c->row_bytes % 4 == 0);
    assert(c->n_rows == a->n_rows && c->row_bytes == b->row_bytes && a->row_bytes == 4 * b->n_rows);
    for (size_t n = 0; n < c->row_bytes / 4; n++) {
        int16_t column[64] = {0};
        for (size_t k = 0; k < a->row_bytes; k++) {
            const uint8_t byte = ((const uint8_t *)&b->rows[k / 4][n])[k % 4];
            column[k] = (int16_t)(signed_quads && byte > INT8_MAX ? byte - 256 : byte);
        }
        for (size_t m = 0; m < c->n_rows; m++) {
            int32_t dot = 0;
            for (size_t k = 0; k < a->row_bytes; k++) dot += ((const int8_t *)a->rows[m])[k] * column[k];
            c->rows[m][n] += (uint32_t)dot;
        }
    }
    model_n_tile_products++;
}
