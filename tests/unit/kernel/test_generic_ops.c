// Generic C, which defines every other level, against the formulas in double precision.
#include "samples.h"

#include "base/elementary.h"
#include "base/size.h"

enum { N = 173 };
static float x[N], y[N], z[N], out[N];

static int draw_inputs(void **state) {
    fill_uniform(x, N, 1, 0, 8);
    fill_uniform(y, N, 2, 0, 1);
    fill_uniform(z, N, 3, 0, 1);
    *state = (void *)generic_kernels().ops;
    return 0;
}

static void rms_norm(void **state) {
    const wf_vector_ops *ops = *state;
    ops->rms_norm.run(out, x, y, N, 0.5f);
    double squares = 0;
    for (size_t i = 0; i < N; i++) squares += (double)x[i] * x[i];
    for (size_t i = 0; i < N; i++) assert_near(out[i], x[i] / sqrt(squares / N + 0.5) * y[i], 1e-6);
}

// A mean far from zero is where a variance taken in one pass loses its digits.
static void layer_norm_far_from_zero(void **state) {
    const wf_vector_ops *ops = *state;
    fill_uniform(x, N, 1, 1000, 1);
    ops->layer_norm.run(out, x, y, z, N, 0.01f);
    double mean = 0, variance = 0;
    for (size_t i = 0; i < N; i++) mean += x[i] / (double)N;
    for (size_t i = 0; i < N; i++) variance += (x[i] - mean) * (x[i] - mean) / N;
    for (size_t i = 0; i < N; i++)
        assert_near(out[i], (x[i] - mean) / sqrt(variance + 0.01) * y[i] + z[i], 3e-4);
}

static void softmax_of_large_values(void **state) {
    const wf_vector_ops *ops = *state;
    fill_uniform(x, N, 1, 500, 8);
    const wf_softmax_totals totals = ops->softmax.run(out, x, N, 0.5f);
    double sum = 0;
    for (size_t i = 0; i < N; i++) sum += exp(x[i] * 0.5);
    for (size_t i = 0; i < N; i++) assert_near(out[i], exp(x[i] * 0.5) / sum, 2e-8);
    assert_near(totals.max * 0.5 + log(totals.sum), log(sum), 1e-6);
}

static void rope_turns_pairs(void **state) {
    const wf_vector_ops *ops = *state;
    for (size_t i = 0; i < N - 1; i++) {
        const double angle = (double)(i & ~(size_t)1);
        y[i] = (float)cos(angle);
        z[i] = (float)(i % 2 ? sin(angle) : -sin(angle));
    }
    ops->rope.run(out, x, y, z, N - 1);
    for (size_t i = 0; i < N - 1; i += 2) {
        const double radius = hypot(x[i], x[i + 1]), angle = atan2(x[i + 1], x[i]) + (double)i;
        assert_near(out[i], radius * cos(angle), 2e-6);
        assert_near(out[i + 1], radius * sin(angle), 2e-6);
    }
}

static void rope_turns_halves(void **state) {
    enum { HALF = N / 2 };
    const wf_vector_ops *ops = *state;
    for (size_t i = 0; i < HALF; i++) {
        y[i] = y[HALF + i] = (float)cos((double)i);
        z[i] = -(z[HALF + i] = (float)sin((double)i));
    }
    ops->rope_halves.run(out, x, y, z, N - 1);
    for (size_t i = 0; i < HALF; i++) {
        const double radius = hypot(x[i], x[HALF + i]), angle = atan2(x[HALF + i], x[i]) + (double)i;
        assert_near(out[i], radius * cos(angle), 2e-6);
        assert_near(out[HALF + i], radius * sin(angle), 2e-6);
    }
}

static void gates_and_caps(void **state) {
    const wf_vector_ops *ops = *state;
    fill_uniform(y, N, 2, 0, 9);
    x[0] = 200;
    x[1] = -200;
    ops->multiply.run(out, x, y, N);
    for (size_t i = 0; i < N; i++) assert_near(out[i], (double)x[i] * y[i], 1e-6 * fabs(x[i]));
    ops->scale.run(out, x, N, 0.75f);
    for (size_t i = 0; i < N; i++) assert_near(out[i], x[i] * 0.75, 1e-7 * fabs(x[i]));
    ops->sigmoid_gate.run(out, x, y, N);
    for (size_t i = 0; i < N; i++) assert_near(out[i], y[i] / (1 + exp(-x[i])), 2e-6);
    ops->swiglu_clamped.run(out, x, y, N);
    for (size_t i = 0; i < N; i++) {
        const double gate = fmin(x[i], 7), up = fmax(-7, fmin(y[i], 7));
        assert_near(out[i], gate / (1 + exp(-1.702 * gate)) * (up + 1), 2e-5);
    }
    ops->soft_cap.run(out, x, N, 5);
    for (size_t i = 0; i < N; i++) assert_near(out[i], 5 * tanh(x[i] / 5.0), 2e-6);
}

static void convolution(void **state) {
    enum { CHANNELS = 50, STRIDE = 60 };
    const wf_vector_ops *ops = *state;
    ops->convolve.run(out, (const float *[]){x, z, x + CHANNELS}, y, 3, STRIDE, CHANNELS);
    for (size_t i = 0; i < CHANNELS; i++)
        assert_near(out[i],
                    (double)x[i] * y[i] + (double)z[i] * y[STRIDE + i] +
                        (double)x[CHANNELS + i] * y[2 * STRIDE + i],
                    2e-6);
}

static void activations(void **state) {
    const wf_vector_ops *ops = *state;
    x[0] = 200;
    x[1] = -200;
    ops->swiglu.run(out, x, y, N);
    for (size_t i = 0; i < N; i++) assert_near(out[i], x[i] / (1 + exp(-x[i])) * y[i], 2e-7 * fabs(x[i]));
    ops->gelu_tanh.run(out, x, N);
    for (size_t i = 0; i < N; i++)
        assert_near(out[i], x[i] * (1 + tanh(sqrt(2 / WF_PI) * (x[i] + 0.044715 * pow(x[i], 3)))) / 2,
                    2e-7 * fabs(x[i]));
    ops->gelu_erf.run(out, x, N);
    for (size_t i = 0; i < N; i++)
        assert_near(out[i], x[i] * (1 + erf(x[i] / sqrt(2))) / 2, 4e-7 * fabs(x[i]));
}

static void f16_stores_saturate(void **state) {
    const wf_vector_ops *ops = *state;
    const float values[] = {1, 65520, -1e9f, INFINITY, NAN};
    const uint16_t expected[] = {0x3C00, 0x7BFF, 0xFBFF, 0x7BFF};
    uint16_t halves[WF_COUNT(values)];
    ops->to_f16.run(halves, values, WF_COUNT(values));
    assert_memory_equal(halves, expected, sizeof expected);
    assert_true((halves[4] & 0x7FFF) > 0x7C00);
}

static void bias_comes_before_the_residual(void **state) {
    const wf_vector_ops *ops = *state;
    float total = 1;
    ops->store_rows.run(&(wf_rows){.out = &total,
                                   .x = &(float){1e10f},
                                   .bias = &(float){-1e10f},
                                   .n_tokens = 1,
                                   .n = 1,
                                   .residual = true});
    assert_true(total == 1);
}

static void folded_chunks_are_attention(void **state) {
    enum { SIZE = 16, N_CHUNKS = 3 };
    const wf_vector_ops *ops = *state;
    static float keys[N_CHUNKS][SIZE * WF_CHUNK], values[N_CHUNKS][WF_CHUNK * SIZE];
    const uint8_t n_visible[N_CHUNKS] = {WF_CHUNK, WF_CHUNK, 9};
    const uint8_t n_expired[N_CHUNKS] = {21, 0, 0};
    const float slope = 0.03f;
    float max[2], sum[2], attended[2][SIZE];
    const wf_attention_state total = {max, sum, attended[0]}, next = {max + 1, sum + 1, attended[1]};
    double want[SIZE] = {0}, want_sum = 0;
    for (size_t c = 0; c < N_CHUNKS; c++) {
        fill_uniform(keys[c], WF_COUNT(keys[c]), 10 + c, 0, c == 1 ? 2 : 1);
        fill_uniform(values[c], WF_COUNT(values[c]), 20 + c, 0, 1);
        const float offset = 100 - (float)(c * WF_CHUNK);
        const wf_chunk chunk = {.queries = y,
                                .n_visible = &n_visible[c],
                                .n_expired = &n_expired[c],
                                .slopes = &slope,
                                .offsets = &offset,
                                .keys = keys[c],
                                .values = values[c],
                                .key_type = WF_F32,
                                .value_type = WF_F32,
                                .n_queries = 1,
                                .key_size = SIZE,
                                .value_size = SIZE};
        ops->attend.run(c ? &next : &total, &chunk);
        if (c) ops->fold.run(&total, &next, 1, SIZE);
        for (size_t p = n_expired[c]; p < n_visible[c]; p++) {
            double score = -slope * fabs(offset - (double)p);
            for (size_t d = 0; d < SIZE; d++) score += (double)y[d] * keys[c][d * WF_CHUNK + p];
            want_sum += exp(score);
            for (size_t d = 0; d < SIZE; d++) want[d] += exp(score) * values[c][p * SIZE + d];
        }
    }
    for (size_t d = 0; d < SIZE; d++) assert_near(attended[0][d] / sum[0], want[d] / want_sum, 1e-6);
}

static void weighted_rows_go_where_they_are_sent(void **state) {
    const wf_vector_ops *ops = *state;
    memcpy(out, x, sizeof out);
    ops->add_weighted.run(out, y, (const uint32_t[]){3, 1}, z, 2);
    for (size_t i = 0; i < N; i++) {
        const size_t row = i / WF_PANEL_ROWS, token = row == 1;
        const double added = (double)y[token * WF_PANEL_ROWS + i % WF_PANEL_ROWS] * z[token];
        assert_near(out[i], x[i] + (row == 1 || row == 3 ? added : 0), 1e-6);
    }
}

static void decay_is_the_exp_of_a_softplus(void **state) {
    const wf_vector_ops *ops = *state;
    x[0] = 200;
    x[1] = -200;
    x[2] = 0;
    ops->decay.run(out, x, N, -3);
    for (size_t i = 0; i < N; i++) assert_near(out[i], pow(1 + exp(x[i]), -3), 2e-7);
}

enum { KEY_SIZE = 7, N_STEPS = 5, N_STATE = KEY_SIZE * WF_PANEL_ROWS };

static void delta_rule(void **state) {
    const wf_vector_ops *ops = *state;
    float memory[N_STATE], decays[N_STEPS], rates[N_STEPS];
    double want[N_STATE];
    fill_uniform(memory, N_STATE, 4, 0, 1);
    fill_uniform(decays, N_STEPS, 5, 0.6f, 0.4f);
    fill_uniform(rates, N_STEPS, 6, 0.3f, 0.3f);
    for (size_t i = 0; i < N_STATE; i++) want[i] = memory[i];
    memcpy(out, x, sizeof out);
    ops->delta_rule.run(
        &(wf_delta_steps){memory, out, y, z, decays, rates, N_STEPS, KEY_SIZE, WF_PANEL_ROWS});
    for (size_t t = 0; t < N_STEPS; t++) {
        const float *query = y + t * KEY_SIZE, *key = z + t * KEY_SIZE;
        double recalled[WF_PANEL_ROWS] = {0}, answer[WF_PANEL_ROWS] = {0};
        for (size_t i = 0; i < N_STATE; i++) {
            want[i] *= decays[t];
            recalled[i % WF_PANEL_ROWS] += want[i] * key[i / WF_PANEL_ROWS];
        }
        for (size_t i = 0; i < N_STATE; i++) {
            const size_t column = i % WF_PANEL_ROWS, k = i / WF_PANEL_ROWS;
            want[i] += key[k] * (x[t * WF_PANEL_ROWS + column] - recalled[column]) * rates[t];
            answer[column] += want[i] * query[k];
        }
        for (size_t i = 0; i < WF_PANEL_ROWS; i++) assert_near(out[t * WF_PANEL_ROWS + i], answer[i], 1e-5);
    }
    for (size_t i = 0; i < N_STATE; i++) assert_near(memory[i], want[i], 1e-5);
}

static void a_fading_state_skips_the_smallest_numbers(void **state) {
    const wf_vector_ops *ops = *state;
    const float decay = 0.3f, rate = 0;
    float memory[N_STATE];
    fill_uniform(memory, N_STATE, 4, 0, 1);
    for (int step = 0; step < 62; step++) { // 0.3^62 is 2^-107
        ops->delta_rule.run(&(wf_delta_steps){memory, x, y, z, &decay, &rate, 1, KEY_SIZE, WF_PANEL_ROWS});
        for (size_t i = 0; i < N_STATE; i++) assert_true(memory[i] == 0 || fabsf(memory[i]) >= 0x1p-100f);
        if (step == 45) assert_true(memory[0] != 0);
    }
    for (size_t i = 0; i < N_STATE; i++) assert_true(memory[i] == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(rms_norm, draw_inputs),
        cmocka_unit_test_setup(layer_norm_far_from_zero, draw_inputs),
        cmocka_unit_test_setup(softmax_of_large_values, draw_inputs),
        cmocka_unit_test_setup(rope_turns_pairs, draw_inputs),
        cmocka_unit_test_setup(rope_turns_halves, draw_inputs),
        cmocka_unit_test_setup(gates_and_caps, draw_inputs),
        cmocka_unit_test_setup(convolution, draw_inputs),
        cmocka_unit_test_setup(activations, draw_inputs),
        cmocka_unit_test_setup(f16_stores_saturate, draw_inputs),
        cmocka_unit_test_setup(bias_comes_before_the_residual, draw_inputs),
        cmocka_unit_test_setup(folded_chunks_are_attention, draw_inputs),
        cmocka_unit_test_setup(weighted_rows_go_where_they_are_sent, draw_inputs),
        cmocka_unit_test_setup(decay_is_the_exp_of_a_softplus, draw_inputs),
        cmocka_unit_test_setup(delta_rule, draw_inputs),
        cmocka_unit_test_setup(a_fading_state_skips_the_smallest_numbers, draw_inputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
