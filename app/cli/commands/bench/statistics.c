#include "cli/commands/bench/statistics.h"

#include <math.h>

void moments_add(moments *m, double x) {
    const double distance = x - m->mean;
    m->mean += distance / (double)++m->n;
    m->squares += distance * (x - m->mean);
}

double moments_deviation(const moments *m) { return m->n > 1 ? sqrt(m->squares / (double)(m->n - 1)) : 0; }

// P(|T| < t) where t = sqrt(degrees) * tan(angle). For whole degrees it is a finite series in cos(angle).
static double central_probability(double angle, size_t degrees) {
    const bool odd = degrees % 2;
    const double cosine = cos(angle);
    double sum = 0, term = odd ? cosine : 1;
    for (size_t power = odd; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_t_975(size_t degrees_of_freedom) {
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 50; i++) {
        const double middle = (low + high) / 2;
        *(central_probability(middle, degrees_of_freedom) < 0.95 ? &low : &high) = middle;
    }
    return sqrt((double)degrees_of_freedom) * tan(low);
}

ratio_estimate estimate_ratio(const moments *log_ratios) {
    const size_t n = log_ratios->n;
    const double mean = log_ratios->mean;
    const double margin = student_t_975(n - 1) * moments_deviation(log_ratios) / sqrt((double)n);
    return (ratio_estimate){exp(mean), exp(mean - margin), exp(mean + margin), n, fabs(mean) > margin};
}
