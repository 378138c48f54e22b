/* The dense product without a vendor library: a group makes one square tile of the result. */
#define SIDE 16

KERNEL(wh_gemm_arguments, BUFFER(out) BUFFER(a) BUFFER(b))
{
    LOCAL T left[SIDE][SIDE];
    LOCAL T right[SIDE][SIDE];
    const int64_t across = (p.n + SIDE - 1) / SIDE;
    const int64_t down = (p.m + SIDE - 1) / SIDE;
    const int64_t batch = GROUP / across / down;
    const int y = THREAD / SIDE;
    const int x = THREAD % SIDE;
    const int64_t i = GROUP / across % down * SIDE + y;
    const int64_t j = GROUP % across * SIDE + x;
    T total = pair(0, 0);
    for (int64_t k = 0; k < p.k; k += SIDE) {
        left[y][x] = i < p.m && k + x < p.k
                         ? AT(const T, a)[batch * p.a[0] + i * p.a[1] + (k + x) * p.a[2]]
                         : pair(0, 0);
        right[y][x] = j < p.n && k + y < p.k
                          ? AT(const T, b)[batch * p.b[0] + (k + y) * p.b[1] + j * p.b[2]]
                          : pair(0, 0);
        BARRIER;
        T sum = pair(0, 0);
        WH_UNROLL
        for (int d = 0; d < SIDE; d++)
            sum = add_product(sum, left[y][d], right[d][x]);
        total = add(total, sum);
        BARRIER;
    }
    if (i < p.m && j < p.n)
        AT(T, out)[(batch * p.m + i) * p.n + j] = total;
}
