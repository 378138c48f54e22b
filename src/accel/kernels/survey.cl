/* For each group's part of an index: ~minimum, maximum, and how far it is from strictly increasing.
 * All three are combined as maxima. */
#define RAISE(to, value) to = (value) > to ? (value) : to

KERNEL(wh_survey_arguments, BUFFER(out) BUFFER(index))
{
    LOCAL int64_t shared[3][WH_GROUP];
    int64_t found[3] = {SMALLEST, SMALLEST, WH_INCREASING};
    for (int64_t i = ITEM; i < p.count; i += p.stride) {
        int64_t value = index_at(AT(const char, index), p.wide, i);
        int64_t before = index_at(AT(const char, index), p.wide, i - (i > 0));
        if (p.ignores && value == p.ignored)
            continue;
        RAISE(found[0], ~value);
        RAISE(found[1], value);
        RAISE(found[2], i == 0 || before < value ? WH_INCREASING
                        : before == value        ? WH_SORTED
                                                 : WH_UNSORTED);
    }
    for (int distance = WH_GROUP / 2; distance > 0; distance /= 2) {
        for (int f = 0; f < 3; f++)
            shared[f][THREAD] = found[f];
        BARRIER;
        for (int f = 0; f < 3; f++)
            RAISE(found[f], shared[f][THREAD ^ distance]);
        BARRIER;
    }
    for (int f = 0; f < 3 && THREAD == 0; f++)
        AT(int64_t, out)[3 * GROUP + f] = found[f];
}
