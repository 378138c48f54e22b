#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

#define TILE_USERS (TILE_VECTORS * LANES)

/* A bit for each lane where `scores` is not at or below `bounds`. */
WH_INLINE uint32_t FN(beating)(VEC scores, VEC bounds)
{
#if defined(__AVX512F__)
    return sizeof(T) == sizeof(float)
               ? _mm512_cmp_ps_mask((__m512)scores, (__m512)bounds, _CMP_NLE_UQ)
               : _mm512_cmp_pd_mask((__m512d)scores, (__m512d)bounds, _CMP_NLE_UQ);
#elif defined(__AVX2__) && WH_VECTOR_BYTES == 32
    return (uint32_t)(sizeof(T) == sizeof(float)
                          ? _mm256_movemask_ps((__m256) ~(scores <= bounds))
                          : _mm256_movemask_pd((__m256d) ~(scores <= bounds)));
#else
    uint32_t bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= (uint32_t) !(scores[lane] <= bounds[lane]) << lane;
    return bits;
#endif
}

/* The users of a tile. */
typedef struct {
    const T *columns; /* [width, TILE_USERS] */
    T *bounds;
    search *searches;
    uint32_t present; /* a bit for each lane that has a user */
} FN(panel);

/* Scores items [first, first + count), in `vectors` registers each. A short tile repeats its last
 * item. The next tile's rows are fetched meanwhile. */
WH_INLINE void FN(tile)(const plan *p, const FN(panel) * users, const T *items, int64_t first,
                        int64_t count, const int vectors)
{
    const int64_t width = p->items->shape[1];
    const T *rows[TILE_ITEMS];
    VEC sums[TILE_ITEMS][TILE_VECTORS];
#pragma GCC unroll 16
    for (int i = 0; i < TILE_ITEMS; i++) {
        rows[i] = items + (first + wh_min64(i, count - 1)) * width;
        sums[i][0] = sums[i][1] = (VEC){0};
    }
    uintptr_t ahead = (uintptr_t)rows[0] + (size_t)(2 * width) * TILE_ITEMS * sizeof(T);
    for (int64_t k = 0; k < width; k++, ahead += TILE_ITEMS * sizeof(T)) {
        __builtin_prefetch((const void *)ahead); /* NOLINT(performance-no-int-to-ptr) */
#pragma GCC unroll 16
        for (int i = 0; i < TILE_ITEMS; i++)
#pragma GCC unroll 2
            for (int v = 0; v < vectors; v++)
                sums[i][v] += rows[i][k] * FN(load)(users->columns + k * TILE_USERS + v * LANES);
    }

    T scores[TILE_ITEMS][TILE_USERS];
    uint32_t beats[TILE_ITEMS];
    uint32_t notable = 0;
#pragma GCC unroll 16
    for (int i = 0; i < TILE_ITEMS; i++) {
        uint32_t bits = 0;
#pragma GCC unroll 2
        for (int v = 0; v < vectors; v++) {
            bits |= FN(beating)(sums[i][v], FN(load)(users->bounds + v * LANES)) << v * LANES;
            *(UNALIGNED *)(scores[i] + v * LANES) = sums[i][v];
        }
        beats[i] = bits & users->present;
        notable |= (uint32_t)(beats[i] != 0) << i;
    }
    for (notable &= (1U << count) - 1; notable; notable &= notable - 1) {
        const int i = __builtin_ctz(notable);
        for (uint32_t bits = beats[i]; bits; bits &= bits - 1) {
            const int lane = __builtin_ctz(bits);
            users->bounds[lane] = (T)offer(p, users->searches + lane, scores[i][lane], first + i);
        }
    }
}

static void FN(block)(const plan *p, const FN(panel) * users, int64_t begin, int64_t end)
{
    const T *items = wh_data(p->items);
    for (int64_t first = begin; first < end; first += TILE_ITEMS)
        if (users->present >> LANES)
            FN(tile)(p, users, items, first, wh_min64(TILE_ITEMS, end - first), 2);
        else
            FN(tile)(p, users, items, first, wh_min64(TILE_ITEMS, end - first), 1);
}

/* Ranks a part of the items for the users from `first` on. */
static void FN(group)(const plan *p, int64_t first, int64_t part, T *columns, candidate *heaps)
{
    const int64_t width = p->users->shape[1];
    const int64_t count = wh_min64(p->group, p->users->shape[0] - first);
    const T *users = (const T *)wh_data(p->users) + first * width;
    const int64_t *starts = p->excluded ? p->excluded->starts + first : NULL;
    T bounds[GROUP_USERS] = {0};
    search searches[GROUP_USERS];
    for (int64_t u = 0; u < count; u++) {
        for (int64_t k = 0; k < width; k++)
            columns[(u / TILE_USERS * width + k) * TILE_USERS + u % TILE_USERS] =
                users[u * width + k];
        searches[u] = (search){heaps + u * p->parts * p->k, starts ? starts[u] : 0,
                               starts ? starts[u + 1] : 0};
        for (int64_t i = 0; i < p->k; i++)
            searches[u].heap[i] = nobody;
        bounds[u] = NAN;
    }
    const int64_t share = wh_ceil_div(p->items->shape[0], p->parts);
    const int64_t end = wh_min64((part + 1) * share, p->items->shape[0]);
    const int64_t block =
        (BLOCK_BYTES / TILE_ITEMS / (int64_t)sizeof(T) / (width + 1) + 1) * TILE_ITEMS;
    for (int64_t begin = part * share; begin < end; begin += block)
        for (int64_t u = 0; u < count; u += TILE_USERS) {
            const uint32_t present = UINT32_MAX >> (32 - wh_min64(count - u, TILE_USERS));
            const FN(panel) panel = {columns + u * width, bounds + u, searches + u, present};
            FN(block)(p, &panel, begin, wh_min64(begin + block, end));
        }
    for (int64_t u = 0; p->parts == 1 && u < count; u++)
        write_list(p, first + u, searches[u].heap);
}

static void FN(groups)(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    const int64_t most = wh_min64(p->group, p->users->shape[0]);
    T *columns = wh_alloc_zero(p->group * p->users->shape[1], sizeof(T));
    candidate *own = wh_alloc(p->heaps ? 0 : most * p->k, sizeof *own);
    if (!columns || !own)
        p->out_of_memory = true;
    for (int64_t task = begin; columns && own && task < end; task++) {
        const int64_t first = task / p->parts * p->group;
        const int64_t part = task % p->parts;
        FN(group)
        (p, first, part, columns, p->heaps ? p->heaps + (first * p->parts + part) * p->k : own);
    }
    wh_free(columns);
    wh_free(own);
}
#undef TILE_USERS
#endif
