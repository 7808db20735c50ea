// Keys' cubic convolution filter, for resizing and sampling images.
#ifndef OPS_CUBIC_H
#define OPS_CUBIC_H

#include <math.h>

static inline double cubic_weight(double distance, double a)
{
    double x = fabs(distance);
    if (x <= 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

#endif
