#include "cpu/kernels/plane.h"

enum { SHORT_ROW = 8 };

/* The distance in the source to the row, or the piece of one, that is to be prefetched. */
static int64_t lead(const wh_plane *p)
{
    int64_t rows = wh_ceil_div(FAR_AHEAD, p->columns.count * p->size);
    return p->rows.count > 1 && rows > 1 ? rows * p->rows.from
                                         : FAR_AHEAD / p->size * p->columns.from;
}

static void copy_runs(const wh_plane *plane)
{
    const wh_plane p = *plane;
    const int64_t bytes = p.columns.count * p.size;
    const int64_t ahead = p.fetched ? lead(&p) : 0;
    const int64_t fetched = p.fetched ? wh_min64(bytes, FAR_AHEAD) : 0;
    for (int64_t i = 0; i < p.rows.count; i++) {
        const char *from = p.from + i * p.rows.from;
        if (p.streamed) {
            stream_bytes(p.to + i * p.rows.to, from, bytes, from + ahead);
        } else {
            fetch_far(from + ahead, fetched);
            copy_bytes(p.to + i * p.rows.to, from, bytes);
        }
    }
}

typedef uint32_t four __attribute__((vector_size(16)));

WH_INLINE four low_pairs(four a, four b)
{
    return (four){a[0], b[0], a[1], b[1]};
}

WH_INLINE four high_pairs(four a, four b)
{
    return (four){a[2], b[2], a[3], b[3]};
}

WH_INLINE void transpose_four(char *to, int64_t to_step, const char *from, int64_t from_step)
{
    four v[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        memcpy(&v[i], from + i * from_step, sizeof(four));
#pragma GCC unroll 2
    for (int round = 0; round < 2; round++) {
        const four a = v[0];
        const four b = v[1];
        v[0] = low_pairs(a, v[2]);
        v[1] = high_pairs(a, v[2]);
        v[2] = low_pairs(b, v[3]);
        v[3] = high_pairs(b, v[3]);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        memcpy(to + i * to_step, &v[i], sizeof(four));
}

/* Words, in squares of four. The last square of each direction may overlap the one before it. */
static void transpose_words(const wh_plane *plane)
{
    enum { AHEAD = 32 };
    const wh_plane p = *plane;
    for (int64_t column = 0; column < p.columns.count; column += 4) {
        const int64_t j = wh_min64(column, p.columns.count - 4);
        const char *from = p.from + j * p.columns.from;
        for (int64_t k = AHEAD; p.fetched && k < AHEAD + 4; k++)
            fetch_far(from + k * p.columns.from, p.rows.count * 4 + LINE - 4);
        for (int64_t row = 0; row < p.rows.count; row += 4) {
            const int64_t i = wh_min64(row, p.rows.count - 4);
            transpose_four(p.to + i * p.rows.to + j * 4, p.rows.to, from + i * 4, p.columns.from);
        }
    }
}

WH_INLINE void copy_row(char *restrict to, const int64_t to_step, const char *restrict from,
                        const int64_t from_step, int64_t count, const int64_t size)
{
    for (int64_t j = 0; j < count; j++)
        memcpy(to + j * to_step, from + j * from_step, (size_t)size);
}

/* The compiler vectorizes the steps that it is given as constants. */
WH_INLINE void copy_elements(const wh_plane *plane, const int64_t size)
{
    const wh_plane p = *plane;
    const int64_t count = p.columns.count;
    const int64_t step = p.columns.from;
    const int64_t span = p.fetched && imaxabs(step) <= LINE ? count * step : 0;
    const int64_t ahead = span ? lead(&p) + wh_min64(span, 0) : 0;
    const bool packed = p.columns.to == size && size < 16;
    for (int64_t i = 0; i < p.rows.count; i++) {
        char *to = p.to + i * p.rows.to;
        const char *from = p.from + i * p.rows.from;
        fetch_far(from + ahead, imaxabs(span));
        if (packed && step == 0)
            copy_row(to, size, from, 0, count, size);
        else if (packed && step == -size)
            copy_row(to, size, from, -size, count, size);
        else if (packed && step == 2 * size)
            copy_row(to, size, from, 2 * size, count, size);
        else
#pragma GCC unroll 4
            for (int64_t j = 0; j < count; j++)
                memcpy(to + j * p.columns.to, from + j * step, (size_t)size);
    }
}

void K(copy_plane)(const wh_plane *plane)
{
    wh_plane p = *plane;
    if (p.columns.count == 1 || steps_merge(p.rows, p.columns)) {
        p.columns = p.columns.count == 1 ? p.rows : p.columns;
        p.columns.count = plane->rows.count * plane->columns.count;
        p.rows.count = 1;
    }
    if (p.columns.to == p.size && p.columns.from == p.size) {
        copy_runs(&p);
        return;
    }
    if (p.size == 4 && p.columns.to == 4 && p.rows.from == 4 && p.columns.from != 0 &&
        p.rows.count >= 4 && p.columns.count >= 4) {
        transpose_words(&p);
        return;
    }
    /* The inner loop is the longer one or, of a transpose, the one along the source's lines. */
    if (p.columns.count < SHORT_ROW ? p.rows.count > p.columns.count
                                    : p.rows.count >= SHORT_ROW && p.rows.from == p.size &&
                                          imaxabs(p.columns.from) > LINE) {
        p.columns = plane->rows;
        p.rows = plane->columns;
    }
    if (p.size == 4)
        copy_elements(&p, 4);
    else if (p.size == 8)
        copy_elements(&p, 8);
    else if (p.size == 2)
        copy_elements(&p, 2);
    else if (p.size == 1)
        copy_elements(&p, 1);
    else
        copy_elements(&p, 16);
}
