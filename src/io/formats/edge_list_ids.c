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

static const char *name_of(const wh_names *names, int64_t number)
{
    return names->text.data + names->starts[number];
}

static bool has_name(const void *names, int64_t number, const void *name)
{
    return strcmp(name_of(names, number), name) == 0;
}

static int64_t *find_slot(const wh_names *names, const char *name)
{
    return wh_hash_find(&names->table, wh_hash_text(name), has_name, names, name);
}

static wh_status grow(wh_names *names)
{
    int64_t capacity = names->capacity;
    WH_TRY(wh_reserve(&names->starts, &capacity, wh_max64(2 * capacity, 8), sizeof(int64_t)));
    int64_t *slots = wh_alloc(wh_hash_slots(capacity), sizeof *slots);
    if (!slots)
        return WH_ERR_MEMORY;
    wh_free(names->table.slots);
    names->table = wh_hash_table_in(slots, capacity);
    names->capacity = capacity;
    for (int64_t i = 0; i < names->count; i++)
        *find_slot(names, name_of(names, i)) = i;
    return WH_OK;
}

wh_status wh_number_name(wh_names *names, wh_span field, int64_t *number)
{
    wh_bytes *text = &names->text;
    WH_TRY(names->count == names->capacity ? grow(names) : WH_OK);
    WH_TRY(wh_reserve(&text->data, &text->capacity, text->size + (field.end - field.begin) + 1, 1));
    char *end = text->data + text->size;
    for (const char *p = field.begin; p < field.end; p += p[0] == '"' && p[1] == '"' ? 2 : 1)
        *end++ = *p;
    *end++ = '\0';
    int64_t *slot = find_slot(names, text->data + text->size);
    if (*slot < 0) {
        names->starts[names->count] = text->size;
        *slot = names->count++;
        text->size = end - text->data;
    }
    *number = *slot;
    return WH_OK;
}

void wh_free_names(wh_names *names)
{
    wh_free(names->text.data);
    wh_free(names->starts);
    wh_free(names->table.slots);
}
