// Means, and whether two settings differ.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Starts zeroed.
typedef struct {
    size_t n;
    double mean, squares; // the sum of squared distances from the mean
} moments;

void moments_add(moments *m, double x);
// The sample standard deviation; 0 for fewer than two values.
double moments_deviation(const moments *m);

// The 97.5th percentile of Student's t distribution.
double student_t_975(size_t degrees_of_freedom);

typedef struct {
    double ratio, low, high; // the geometric mean, and its 95% interval
    size_t n_pairs;
    bool measurable; // the interval leaves out 1
} ratio_estimate;

// From the logarithms of two or more paired ratios.
ratio_estimate estimate_ratio(const moments *log_ratios);
