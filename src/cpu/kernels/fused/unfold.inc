#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

WH_INLINE void FN(read_run)(T *restrict to, const T *restrict from, int64_t count, int64_t step)
{
    if (step != 1 || count < LANES) {
        for (int64_t i = 0; i < count; i++)
            to[i] = from[i * step];
        return;
    }
    for (int64_t i = 0; i < count; i += LANES) {
        int64_t at = wh_min64(i, count - LANES);
        *(UNALIGNED *)(to + at) = FN(load)(from + at);
    }
}

WH_INLINE void FN(add_run)(T *restrict to, const T *restrict from, int64_t count, int64_t step)
{
    if (step != 1 || count < LANES) {
        for (int64_t i = 0; i < count; i++)
            to[i * step] += from[i];
        return;
    }
    /* The last vector may overlap the one before it, so it is summed first and stored last. */
    VEC last = FN(load)(to + count - LANES) + FN(load)(from + count - LANES);
    for (int64_t i = 0; i < count - LANES; i += LANES)
        *(UNALIGNED *)(to + i) = FN(load)(to + i) + FN(load)(from + i);
    *(UNALIGNED *)(to + count - LANES) = last;
}

/* One tap of one channel, in every image. */
WH_INLINE void FN(move_tap)(const plan *p, block b, int64_t channel, int64_t tap, const bool back)
{
    int64_t windows = p->w.windows;
    int64_t image_size = p->channels * p->w.elements;
    T *row = (T *)p->taps + (channel * p->w.taps + tap) * p->batch * windows;
    T *images = (T *)p->images + channel * p->w.elements + b.image_start;
    if (!back && b.count[0] * b.count[1] * b.count[2] < windows)
        memset(row, 0, (size_t)(p->batch * windows) * sizeof(T));
    for (int64_t n = 0; n < p->batch; n++)
        for (int64_t i = 0; i < b.count[0]; i++) {
            T *grid = row + n * windows + b.grid_start + i * b.grid_step[0];
            T *image = images + n * image_size + i * b.image_step[0];
            for (int64_t j = 0; j < b.count[1]; j++)
                if (back)
                    FN(add_run)
            (image + j * b.image_step[1], grid + j * b.grid_step[1], b.count[2], b.image_step[2]);
            else FN(read_run)(grid + j * b.grid_step[1], image + j * b.image_step[1], b.count[2],
                              b.image_step[2]);
        }
}

/* Work items range over [taps, channels]. */
static void FN(unfold)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int64_t tap = begin / p->channels; tap * p->channels < end; tap++) {
        block b = block_of(&p->w, tap);
        int64_t stop = wh_min64(end - tap * p->channels, p->channels);
        for (int64_t c = wh_max64(begin - tap * p->channels, 0); c < stop; c++)
            FN(move_tap)(p, b, c, tap, false);
    }
}

/* Work items are channels. */
static void FN(fold)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int64_t n = 0; n < p->batch; n++)
        memset((T *)p->images + (n * p->channels + begin) * p->w.elements, 0,
               (size_t)((end - begin) * p->w.elements) * sizeof(T));
    for (int64_t tap = 0; tap < p->w.taps; tap++) {
        block b = block_of(&p->w, tap);
        for (int64_t c = begin; c < end; c++)
            FN(move_tap)(p, b, c, tap, true);
    }
}
#endif
