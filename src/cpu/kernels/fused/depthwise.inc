#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

/* to += factor * from. The last vector may overlap the one before it, so it is summed first. */
WH_INLINE void FN(add_scaled)(T *to, int64_t to_step, const T *from, int64_t from_step, T factor,
                              int64_t count)
{
    if (to_step != from_step || to_step != 1 || count < LANES) {
        for (int64_t i = 0; i < count; i++)
            to[i * to_step] += factor * from[i * from_step];
        return;
    }
    VEC last = FN(load)(to + count - LANES) + factor * FN(load)(from + count - LANES);
    for (int64_t i = 0; i < count - LANES; i += LANES)
        *(UNALIGNED *)(to + i) = FN(load)(to + i) + factor * FN(load)(from + i);
    *(UNALIGNED *)(to + count - LANES) = last;
}

/* The products of two runs, summed into a vector's lanes. */
WH_INLINE VEC FN(products)(const T *x, int64_t step, const T *y, int64_t count)
{
    VEC sums = {0};
    if (step != 1 || count < LANES) {
        T sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum += x[i * step] * y[i];
        sums[0] = sum;
        return sums;
    }
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        sums += FN(load)(x + i) * FN(load)(y + i);
    return i == count ? sums
                      : sums + FN(load_part)(x + i, count - i) * FN(load_part)(y + i, count - i);
}

/* One tap of one filter, in `images` images. For the weight, returns their share of it. */
WH_INLINE T FN(pass)(const plan *p, block b, T *x, T weight, T *y, int64_t images, const int result)
{
    VEC sums = {0};
    int64_t step = b.image_step[2];
    int64_t x_size = p->channels * p->w.elements;
    int64_t y_size = p->filters * p->w.windows;
    for (int64_t n = 0; n < images; n++)
        for (int64_t i = 0; i < b.count[0]; i++) {
            T *image = x + n * x_size + b.image_start + i * b.image_step[0];
            T *grid = y + n * y_size + b.grid_start + i * b.grid_step[0];
            for (int64_t j = 0; j < b.count[1];
                 j++, image += b.image_step[1], grid += b.grid_step[1])
                if (result == Y)
                    FN(add_scaled)(grid, 1, image, step, weight, b.count[2]);
                else if (result == X)
                    FN(add_scaled)(image, step, grid, 1, weight, b.count[2]);
                else
                    sums += FN(products)(image, step, grid, b.count[2]);
        }
    T sum = 0;
    for (int64_t i = 0; result == WEIGHT && i < LANES; i++)
        sum += sums[i];
    return sum;
}

static void FN(clear)(T *planes, int64_t count, int64_t size, int64_t step)
{
    for (int64_t n = 0; n < count; n++)
        memset(planes + n * step, 0, (size_t)size * sizeof(T));
}

static void FN(filter)(const plan *p, int64_t filter)
{
    int64_t each = p->filters / p->channels;
    int64_t tile = wh_max64(WH_SHORT_SUM / p->w.windows, 1);
    T *weights = (T *)p->data[WEIGHT] + filter * p->w.taps;
    double totals[WH_SHORT_SUM];
    memset(totals, 0, (size_t)p->w.taps * sizeof(double));
    for (int64_t n = 0; n < p->batch; n += tile) {
        int64_t images = wh_min64(tile, p->batch - n);
        T *x = (T *)p->data[X] + (n * p->channels + filter / each) * p->w.elements;
        T *y = (T *)p->data[Y] + (n * p->filters + filter) * p->w.windows;
        if (p->result == Y)
            FN(clear)(y, images, p->w.windows, p->filters * p->w.windows);
        if (p->result == X && filter % each == 0)
            FN(clear)(x, images, p->w.elements, p->channels * p->w.elements);
        for (int64_t tap = 0; tap < p->w.taps; tap++)
            if (p->result == Y)
                FN(pass)(p, p->blocks[tap], x, weights[tap], y, images, Y);
            else if (p->result == X)
                FN(pass)(p, p->blocks[tap], x, weights[tap], y, images, X);
            else
                totals[tap] += FN(pass)(p, p->blocks[tap], x, 0, y, images, WEIGHT);
    }
    for (int64_t tap = 0; p->result == WEIGHT && tap < p->w.taps; tap++)
        weights[tap] = (T)totals[tap];
}

static void FN(channels)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    int64_t each = p->filters / p->channels;
    for (int64_t filter = begin * each; filter < end * each; filter++)
        FN(filter)(p, filter);
}
#endif
