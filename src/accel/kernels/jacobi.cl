/* Jacobi's method, with a thread for each small Hermitian matrix. */
WH_INLINE void rotate_lines(GLOBAL T *first, GLOBAL T *second, int64_t step, int64_t n, R c, T s)
{
    for (int64_t i = 0; i < n * step; i += step) {
        T old = first[i];
        first[i] = add(multiply(pair(c, 0), old), multiply(pair(-s.x, s.y), second[i]));
        second[i] = add(multiply(s, old), multiply(pair(c, 0), second[i]));
    }
}

KERNEL(wh_jacobi_arguments, BUFFER(vectors) BUFFER(matrices))
{
    if (ITEM >= p.count)
        return;
    const int64_t n = p.n;
    GLOBAL T *a = AT(T, matrices) + ITEM * n * n;
    GLOBAL T *v = AT(T, vectors) + ITEM * n * n;
    for (int64_t i = 0; i < n * n; i++)
        v[i] = pair(i % (n + 1) == 0, 0);
    for (int sweep = 0, last_rotated = -1; sweep < 60 && last_rotated == sweep - 1; sweep++)
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = i + 1; j < n; j++) {
                T z = a[i * n + j];
                R size = hypot(z.x, z.y);
                R upper = a[i * n + i].x;
                R lower = a[j * n + j].x;
                if (!(size > 1e-17 * sqrt(fabs(upper)) * sqrt(fabs(lower))))
                    continue;
                R angle = atan(2 * size / (lower - upper)) / 2;
                T s = pair(sin(angle) * (z.x / size), sin(angle) * (z.y / size));
                rotate_lines(a + i, a + j, n, n, cos(angle), s);
                rotate_lines(a + i * n, a + j * n, 1, n, cos(angle), pair(s.x, -s.y));
                rotate_lines(v + i, v + j, n, n, cos(angle), s);
                a[i * n + j] = a[j * n + i] = pair(0, 0);
                last_rotated = sweep;
            }
}
