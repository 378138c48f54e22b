/* The positions of a tensor's nonzero elements. */
#include "engine/facts.h"
#include "engine/program.h"
#include "ops/sparse/index.h"

typedef struct {
    wh_fact fact;
    wh_tensor *indices;
} known_mask;

static void finish_known(void *self)
{
    wh_release(((known_mask *)self)->indices);
}

static wh_tensor *find_indices(wh_tensor *x)
{
    x = wh_true_entries(x);
    return x ? wh_exported(&wh_prim_pattern_indices, x, WH_INT64) : NULL;
}

/* The host finds them. So a vector on an accelerator keeps them until it is written, and a training
 * step can pick rows by a mask without waiting. */
static wh_tensor *remembered_indices(wh_tensor *x)
{
    struct wh_fact_key key = {.kind = &wh_prim_pattern_indices};
    if (wh_storage_await(x->storage, false) || wh_content_of(x, key.contents))
        return NULL;
    known_mask *known = key.contents[0].serial ? wh_take_fact(x, &key) : NULL;
    if (!known) {
        wh_tensor *indices = find_indices(x);
        if (!indices || !(known = wh_object_new(sizeof *known, finish_known)))
            return NULL;
        known->fact.key = key;
        known->indices = wh_retain(indices);
    }
    wh_tensor *indices = wh_adopt(wh_tensor_alias(known->indices));
    wh_keep_fact(x, &known->fact);
    return indices;
}

wh_tensor *wh_true_indices(wh_tensor *x)
{
    if (x && x->rank == 0)
        return wh_fail_null(WH_ERR_VALUE, "x must have at least one axis");
    return x && x->storage && x->rank == 1 && !wh_is_near(x->place) && !wh_current_program()
               ? remembered_indices(x)
               : find_indices(x);
}

wh_tensor *wh_nonzero(wh_tensor *x)
{
    WH_OPERATION("nonzero", wh_clone(wh_matrix_transpose(wh_true_indices(x))));
}
