/* Jacobi's method for small Hermitian matrices. */
#include "cpu/kernels/kernels.h"

#include <complex.h>
#include <math.h>

/* Applies a Jacobi rotation to two rows or columns, whose elements are `step` apart. */
static void rotate(double complex *p, double complex *q, int64_t step, int64_t n, double c,
                   double complex s)
{
    for (int64_t i = 0; i < n * step; i += step) {
        double complex old = p[i];
        p[i] = c * old - conj(s) * q[i];
        q[i] = s * old + c * q[i];
    }
}

/* One of Jacobi's sweeps over Hermitian `a`, which gathers its rotations in `v`. */
static bool sweep(double complex *a, double complex *v, int64_t n)
{
    bool rotated = false;
    for (int64_t p = 0; p < n; p++)
        for (int64_t q = p + 1; q < n; q++) {
            double size = cabs(a[p * n + q]);
            double upper = creal(a[p * n + p]);
            double lower = creal(a[q * n + q]);
            if (!(size > 1e-17 * sqrt(fabs(upper)) * sqrt(fabs(lower))))
                continue;
            double angle = lower == upper ? M_PI / 4 : atan(2 * size / (lower - upper)) / 2;
            double complex s = sin(angle) * (a[p * n + q] / size);
            rotate(a + p, a + q, n, n, cos(angle), s);
            rotate(a + p * n, a + q * n, 1, n, cos(angle), conj(s));
            rotate(v + p, v + q, n, n, cos(angle), s);
            a[p * n + q] = a[q * n + p] = 0;
            rotated = true;
        }
    return rotated;
}

wh_status K(jacobi)(const wh_call *call)
{
    enum { MAX_SWEEPS = 60 };
    const wh_tensor *matrix = call->in[0];
    int64_t n = wh_size(matrix, -1);
    for (int64_t at = 0; at < wh_elements(matrix); at += n * n) {
        double complex *v = (double complex *)wh_data(call->out[0]) + at;
        for (int64_t i = 0; i < n * n; i++)
            v[i] = i % (n + 1) == 0;
        for (int sweeps = 0;
             sweeps < MAX_SWEEPS && sweep((double complex *)wh_data(matrix) + at, v, n); sweeps++) {
        }
    }
    return WH_OK;
}
