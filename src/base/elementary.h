// Elementary functions in double precision, from addition, multiplication and division alone, because libm's
// last bits differ between systems. They are for tables and totals; the kernels have their own, in float.
#pragma once

#define WF_PI 3.14159265358979323846

// Relative error under 1e-15 for results above 1e-300; 0 below exp(-700), infinite above exp(709).
double wf_exp(double x);
// For normal x > 0. Relative error under 1e-15.
double wf_log(double x);
// For base > 0. Relative error under 1e-15 * (1 + |exponent * log(base)|).
double wf_pow(double base, double exponent);
// For |x| < 1e9. Absolute error under 1e-15.
void wf_sin_cos(double x, double *sine, double *cosine);
