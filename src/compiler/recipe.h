/* Recomputation. When a queue runs, an elementwise result that only the tape holds gets a recipe
 * in place of data: its primitive and its operands, which may have recipes too. It stays pending.
 * A later queue takes the recipe's steps as its own, and fuses them with the gradient's; any other
 * reader has the result computed. So a formula stores its operands, and not each of its steps. */
#ifndef WH_COMPILER_RECIPE_H
#define WH_COMPILER_RECIPE_H

#include "compiler/function.h"

typedef struct {
    wh_object object;
    uint64_t serial; /* unique in the process */
    const wh_prim *prim;
    int64_t attr; /* a cast's */
    int in_count;
    wh_tensor *in[3];
    struct wh_keepsake *keepsakes[3]; /* of their storages, unless those cannot change */
    wh_tensor *like;                  /* a meta tensor like the result */
} wh_recipe;

/* The pass. The roots are then out of date. */
wh_status wh_give_recipes(wh_body *body);

/* A new reference to the recipe of a storage, which may be NULL; or NULL if it has none. */
wh_recipe *wh_recipe_of(wh_storage *storage);

/* Operand `i` as it was when the recipe was made. It belongs to the scope. */
wh_tensor *wh_ingredient(const wh_recipe *recipe, int i);

/* Before a write: copies the old content, if a recipe reads it. */
wh_status wh_spare_recipes(wh_storage *storage);

/* wh_storage_fulfil, which also drops the recipe. Another thread may have used that first. */
wh_status wh_fulfil_once(wh_storage *storage, wh_storage *result);

#endif
