#include "io/formats/edge_list.h"

#include "base/alloc.h"
#include "base/sort.h"
#include "tensor/scope.h"

wh_tensor *wh_renumber_integers(int64_t *ids, int64_t count)
{
    int64_t least = INT64_MAX;
    for (int64_t k = 0; k < count; k++)
        least = wh_min64(least, ids[k]);
    wh_keyed *pairs = wh_alloc(count, sizeof *pairs);
    uint64_t used = 1;
    for (int64_t k = 0; pairs && k < count; k++) {
        pairs[k] = (wh_keyed){(uint64_t)ids[k] - (uint64_t)least, k};
        used |= pairs[k].key;
    }
    wh_tensor *distinct = NULL;
    if (pairs && wh_sort_keyed(pairs, count, 64 - __builtin_clzll(used)) == WH_OK) {
        int64_t nodes = 0;
        for (int64_t k = 0; k < count; k++)
            nodes += k == 0 || pairs[k].key != pairs[k - 1].key;
        distinct = wh_adopt(wh_tensor_new(WH_INT64, 1, &nodes));
    }
    int64_t *originals = distinct ? wh_data(distinct) : NULL;
    for (int64_t k = 0, node = -1; distinct && k < count; k++) {
        if (k == 0 || pairs[k].key != pairs[k - 1].key)
            originals[++node] = ids[pairs[k].item];
        ids[pairs[k].item] = node;
    }
    wh_free(pairs);
    return distinct;
}

/* The slot that holds `name`, or the empty one where it belongs. */
static int64_t *find_slot(const wh_names *names, const char *name)
{
    const uint64_t golden = 0x9e3779b97f4a7c15U;
    uint64_t hash = 0;
    for (const char *p = name; *p; p++)
        hash = ((hash ^ hash >> 32) + (unsigned char)*p) * golden;
    uint64_t mask = (UINT64_C(1) << names->bits) - 1;
    for (uint64_t at = hash >> (64 - names->bits);; at = (at + 1) & mask) {
        int64_t *slot = &names->slots[at];
        if (!*slot || strcmp(names->text.data + names->starts[*slot - 1], name) == 0)
            return slot;
    }
}

static wh_status grow(wh_names *names)
{
    int bits = names->bits ? names->bits + 1 : 4;
    int64_t *slots = wh_alloc_zero(INT64_C(1) << bits, sizeof *slots);
    if (!slots)
        return WH_ERR_MEMORY;
    wh_free(names->slots);
    names->slots = slots;
    names->bits = bits;
    for (int64_t i = 0; i < names->count; i++)
        *find_slot(names, names->text.data + names->starts[i]) = i + 1;
    return WH_OK;
}

wh_status wh_number_name(wh_names *names, wh_span field, int64_t *number)
{
    wh_bytes *text = &names->text;
    if (!names->slots || names->count >> (names->bits - 1))
        WH_TRY(grow(names));
    WH_TRY(wh_reserve(&names->starts, &names->capacity, names->count + 1, sizeof(int64_t)));
    WH_TRY(wh_reserve(&text->data, &text->capacity, text->size + (field.end - field.begin) + 1, 1));
    char *end = text->data + text->size;
    for (const char *p = field.begin; p < field.end; p += p[0] == '"' && p[1] == '"' ? 2 : 1)
        *end++ = *p;
    *end++ = '\0';
    int64_t *slot = find_slot(names, text->data + text->size);
    if (!*slot) {
        names->starts[names->count] = text->size;
        *slot = ++names->count;
        text->size = end - text->data;
    }
    *number = *slot - 1;
    return WH_OK;
}

void wh_free_names(wh_names *names)
{
    wh_free(names->text.data);
    wh_free(names->starts);
    wh_free(names->slots);
}
