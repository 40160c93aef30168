#include "tools/embedding_norm.h"

#include "base/elementary.h"

#include <math.h>

void wf_rescale_embedding(float *row, size_t n, size_t p) {
    double largest = 0, sum = 0;
    for (size_t i = 0; i < n; i++) // with fmax, gcc 12 crashes on ARM
        if (fabsf(row[i]) > largest) largest = fabsf(row[i]);
    for (size_t i = 0; p != WF_NORM_INT16 && i < n; i++)
        if (row[i] != 0) sum += wf_pow(fabsf(row[i]) / largest, (double)p);
    for (size_t i = 0; largest > 0 && i < n; i++)
        row[i] = (float)(p == WF_NORM_INT16 ? rint(row[i] * 32760.0 / largest)
                                            : row[i] / (largest * wf_pow(sum, 1 / (double)p)));
}
