/* The steps of attention on the numbers of edges and heads, which are [edges, heads]. Those on
 * elements go by whole vectors, and those along a row's edges by a few heads, a quad. Both read and
 * write past the end, into padding or into what is written later. */
#undef QUAD
#undef QUAD_LANES
#define QUAD FN(quad)
#define QUAD_LANES ((int64_t)(16 / sizeof(T)))

typedef T QUAD __attribute__((vector_size(16), aligned(sizeof(T)), may_alias));

static void FN(add_scores)(FN(work) * w, int64_t at, int64_t count)
{
    const int64_t heads = w->p->heads;
    const FN(rows) a = w->queries, b = w->keys;
    T *restrict sums = w->sums + at * heads;
    const int64_t whole = heads / QUAD_LANES * QUAD_LANES;
    for (int64_t h = 0; h < whole; h += QUAD_LANES)
        for (int64_t k = 0; k < count; k++)
            *(QUAD *)(sums + k * heads + h) = *(const QUAD *)(a.base + a.index[k] * heads + h) +
                                              *(const QUAD *)(b.base + b.index[k] * heads + h);
    for (int64_t h = whole; h < heads; h++)
        for (int64_t k = 0; k < count; k++)
            sums[k * heads + h] = a.base[a.index[k] * heads + h] + b.base[b.index[k] * heads + h];
    const T slope = (T)w->p->slope;
    for (int64_t i = 0; i < count * heads; i += LANES)
        *(UNALIGNED *)(w->scores + at * heads + i) =
            FN(sloped)(FN(load)(sums + i), FN(load)(sums + i), slope);
}

/* The present piece's scores and, for a gradient, its values' products with `g`. */
static void FN(score_piece)(FN(work) * w, int64_t at, int64_t count)
{
    const plan *p = w->p;
    const bool leaky = p->score == WH_SCORE_GATV2;
    if (p->score == WH_SCORE_ADDITIVE)
        FN(add_scores)(w, at, count);
    else
        FN(dots)(w, &p->keys, w->scores + at * p->heads, w->queries, w->keys, count, leaky);
    if (p->pass != RESULT)
        FN(dots)(w, &p->values, w->dots + at * p->heads, w->pulls, w->values, count, false);
}

/* Each edge's factor from dropout, which also scales its product with `g`. */
static void FN(drop)(FN(work) * w)
{
    const plan *p = w->p;
    const int64_t heads = p->heads, count = w->count;
    const int32_t *entries = w->entries;
    const uint8_t *restrict keep = p->keep;
    uint8_t *restrict mask = w->mask;
    for (int64_t h = 0; h + 4 <= heads; h += 4)
        for (int64_t k = 0; k < count; k++)
            memcpy(mask + k * heads + h, keep + entries[k] * heads + h, 4);
    for (int64_t h = heads / 4 * 4; h < heads; h++)
        for (int64_t k = 0; k < count; k++)
            mask[k * heads + h] = keep[entries[k] * heads + h];
    const T scale = (T)p->kept_scale;
    T *restrict kept = w->kept;
    T *restrict dots = w->dots;
    for (int64_t i = 0; i < count * heads; i++)
        kept[i] = mask[i] ? scale : 0;
    for (int64_t i = 0; p->pass != RESULT && i < count * heads; i += LANES)
        *(UNALIGNED *)(dots + i) =
            FN(choose)(FN(load)(kept + i) != 0, FN(load)(dots + i) * scale, (VEC){0});
}

/* Gives edges [begin, end) one of their row's notes, for the heads from `h` on, and keeps it. A
 * row's last quad must come first, since it may reach into the next edge. */
WH_INLINE void FN(note)(const FN(work) * w, int which, int64_t row, int64_t h, int64_t begin,
                        int64_t end, QUAD value)
{
    const plan *p = w->p;
    const int64_t heads = p->heads;
    T *to = w->noted[which];
    for (int64_t i = begin; i < end; i += heads)
        *(QUAD *)(to + i) = value;
    if (p->notes)
        *(QUAD *)((T *)p->notes + (node_of(p->rows, row) * NOTES + which) * p->note_step + h) =
            value;
}

static void FN(note_largest)(FN(work) * w, int64_t begin, int64_t end)
{
    const int64_t *starts = w->p->rows->starts;
    const int64_t heads = w->p->heads;
    for (int64_t row = begin; row < end; row++) {
        const int64_t first = (starts[row] - w->first) * heads,
                      stop = (starts[row + 1] - w->first) * heads;
        for (int64_t h = w->p->note_step - QUAD_LANES; h >= 0; h -= QUAD_LANES) {
            QUAD best = (QUAD){0} - INFINITY;
            for (int64_t i = first; i < stop; i += heads) {
                const QUAD x = *(const QUAD *)(w->scores + i + h);
                const __typeof__(x > best) wins = x > best;
                best = (QUAD)((wins & (__typeof__(wins))x) | (~wins & (__typeof__(wins))best));
            }
            FN(note)(w, LARGEST, row, h, first + h, stop, best);
        }
    }
}

/* The sums of the powers, and of those times the products with `g`, over elements [first, stop) by
 * `heads`. A long row's runs are added in double. */
WH_INLINE void FN(sum_powers)(const FN(work) * w, int64_t first, int64_t stop, QUAD *sums,
                              const bool pulled)
{
    const int64_t heads = w->p->heads;
    double totals[2][QUAD_LANES] = {{0}};
    for (int64_t i = first;;) {
        QUAD sum = {0}, pull = {0};
        for (const int64_t end = wh_min64(i + PIECE * heads, stop); i < end; i += heads) {
            sum += *(const QUAD *)(w->shares + i);
            if (pulled)
                pull += *(const QUAD *)(w->shares + i) * *(const QUAD *)(w->dots + i);
        }
        sums[0] = sum, sums[1] = pull;
        if (w->count <= PIECE)
            return;
        for (int side = 0; side < 2; side++)
            for (int lane = 0; lane < QUAD_LANES; lane++)
                sums[side][lane] = (T)(totals[side][lane] += sums[side][lane]);
        if (i >= stop)
            return;
    }
}

WH_INLINE void FN(note_sums)(FN(work) * w, int64_t begin, int64_t end, const bool pulled)
{
    const int64_t *starts = w->p->rows->starts;
    const int64_t heads = w->p->heads;
    for (int64_t row = begin; row < end; row++) {
        const int64_t first = (starts[row] - w->first) * heads,
                      stop = (starts[row + 1] - w->first) * heads;
        for (int64_t h = w->p->note_step - QUAD_LANES; h >= 0; h -= QUAD_LANES) {
            QUAD sums[2];
            FN(sum_powers)(w, first + h, stop, sums, pulled);
            FN(note)(w, SHARE, row, h, first + h, stop, 1 / sums[0]);
            if (pulled)
                FN(note)(w, PULL, row, h, first + h, stop, sums[1] / sums[0]);
        }
    }
}

/* Each edge takes its target's notes. */
static void FN(recall_notes)(FN(work) * w)
{
    const plan *p = w->p;
    const int64_t heads = p->heads, step = p->note_step, count = w->count;
    const int32_t *targets = w->targets;
    T *const to[] = {w->noted[LARGEST], w->noted[SHARE], w->noted[PULL]};
    for (int64_t h = step - QUAD_LANES; h >= 0; h -= QUAD_LANES)
        for (int64_t k = 0; k < count; k++) {
            const T *notes = (const T *)p->notes + targets[k] * step * NOTES + h;
#pragma GCC unroll 3
            for (int which = 0; which < NOTES; which++)
                *(QUAD *)(to[which] + k * heads + h) = *(const QUAD *)(notes + which * step);
        }
}

/* Dot products are not scaled until their maximum is taken out. */
static void FN(raise)(FN(work) * w)
{
    const T scale = w->p->score == WH_SCORE_DOT ? (T)w->p->scale : 1;
    const T *scores = w->scores, *largest = w->noted[LARGEST];
    T *powers = w->shares;
    for (int64_t i = 0, count = w->count * w->p->heads; i < count; i += LANES)
        *(UNALIGNED *)(powers + i) =
            FN(power)((FN(load)(scores + i) - FN(load)(largest + i)) * scale);
}

/* From the powers: the weights and, for a gradient, that of what gave the scores. */
static void FN(settle)(FN(work) * w)
{
    const plan *p = w->p;
    const bool additive = p->score == WH_SCORE_ADDITIVE, pulled = p->pass != RESULT;
    const T factor = additive ? (T)p->slope : p->score == WH_SCORE_DOT ? (T)p->scale : 1;
    const T *share = w->noted[SHARE], *mean = w->noted[PULL], *sums = w->sums;
    const T *kept = p->keep ? w->kept : NULL;
    T *weights = w->shares, *dots = w->dots;
    for (int64_t i = 0, count = w->count * p->heads; i < count; i += LANES) {
        const VEC shares = FN(load)(weights + i) * FN(load)(share + i);
        *(UNALIGNED *)(weights + i) =
            kept ? FN(choose)(FN(load)(kept + i) != 0, shares * FN(load)(kept + i), (VEC){0})
                 : shares;
        if (!pulled)
            continue;
        const VEC pulls = shares * (FN(load)(dots + i) - FN(load)(mean + i));
        *(UNALIGNED *)(dots + i) =
            additive ? FN(sloped)(FN(load)(sums + i), pulls, factor) : pulls * factor;
    }
}

static void FN(weigh_batch)(FN(work) * w, int64_t begin, int64_t end)
{
    const int pass = w->p->pass;
    if (w->p->keep)
        FN(drop)(w);
    pass == BY_SOURCE ? FN(recall_notes)(w) : FN(note_largest)(w, begin, end);
    FN(keep_fetching)(w, w->count);
    FN(raise)(w);
    if (pass != BY_SOURCE)
        pass == RESULT ? FN(note_sums)(w, begin, end, false) : FN(note_sums)(w, begin, end, true);
    FN(settle)(w);
}
