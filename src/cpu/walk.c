#include "cpu/walk.h"

void wh_walk_start(wh_walk *w, const wh_tensor *x, const wh_tensor *like)
{
    w->data = wh_data(x);
    w->size = (int64_t)wh_dtype_size(x->dtype);
    w->rank = 0;
    for (int d = 0, own = x->rank - like->rank; d < like->rank; d++, own++) {
        int64_t size = like->shape[d];
        int64_t stride = own >= 0 && x->shape[own] != 1 ? x->strides[own] : 0;
        if (size == 1)
            continue;
        if (w->rank > 0 && w->strides[w->rank - 1] == stride * size)
            w->shape[w->rank - 1] *= size;
        else
            w->shape[w->rank++] = size;
        w->strides[w->rank - 1] = stride;
    }
    if (w->rank == 0)
        w->shape[0] = w->strides[0] = w->rank = 1;
}

WH_INLINE void move_run(char *to, const char *from, int64_t step, int64_t count, const size_t size)
{
    if (step == 1) {
        memcpy(to, from, (size_t)count * size);
    } else if (step == 0) {
        char value[16];
        memcpy(value, from, size);
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * (int64_t)size, value, size);
    } else if (step == 2 && size == 4) { /* a constant step is vectorized */
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * 4, from + i * 8, 4);
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * (int64_t)size, from + i * step * (int64_t)size, size);
    }
}

WH_INLINE void move_sized(const wh_walk *w, int64_t begin, int64_t count, char *block,
                          const size_t size)
{
    int last = w->rank > 1 ? w->rank - 1 : 0;
    int64_t at[WH_MAX_RANK];
    int64_t offset = 0;
    for (int d = last; d >= 0; d--) {
        at[d] = d ? begin % w->shape[d] : begin;
        begin = d ? begin / w->shape[d] : 0;
        offset += at[d] * w->strides[d];
    }
    int64_t step = w->strides[last];
    while (count > 0) {
        int64_t run = wh_min64(count, w->shape[last] - at[last]);
        move_run(block, w->data + offset * (int64_t)size, step, run, size);
        block += run * (int64_t)size;
        count -= run;
        offset -= at[last] * step;
        at[last] = 0;
        for (int d = last - 1; d >= 0; d--) {
            offset += w->strides[d];
            if (++at[d] < w->shape[d])
                break;
            offset -= at[d] * w->strides[d];
            at[d] = 0;
        }
    }
}

static void move(const wh_walk *w, int64_t begin, int64_t count, char *block)
{
    if (w->size == 4)
        move_sized(w, begin, count, block, 4);
    else if (w->size == 8)
        move_sized(w, begin, count, block, 8);
    else if (w->size == 1)
        move_sized(w, begin, count, block, 1);
    else if (w->size == 2)
        move_sized(w, begin, count, block, 2);
    else
        move_sized(w, begin, count, block, 16);
}

void wh_walk_read(const wh_walk *w, int64_t begin, int64_t count, void *block)
{
    char *bytes = block;
    int64_t period = w->rank == 2 && w->shape[1] > 0 ? w->shape[1] : count;
    if (period < count && w->strides[0] == 0) {
        /* A row that repeats. */
        move(w, begin, period, bytes);
        for (int64_t done = period; done < count; done *= 2)
            memcpy(bytes + done * w->size, bytes, (size_t)(wh_min64(done, count - done) * w->size));
        return;
    }
    move(w, begin, count, bytes);
}
