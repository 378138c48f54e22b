#include "compiler/recipe.h"

#include "base/lock.h"
#include "compiler/chains.h"

/* Shared by a storage and the recipes that read it. */
typedef struct wh_keepsake {
    wh_object object;
    wh_storage *_Atomic copy; /* the content before a write, once there has been one */
} wh_keepsake;

static void finish_keepsake(void *self)
{
    wh_object_release(((wh_keepsake *)self)->copy);
}

static void *retained(wh_storage *storage, void *_Atomic *field)
{
    if (!*field)
        return NULL;
    wh_lock(storage);
    void *object = wh_object_retain(*field);
    wh_unlock(storage);
    return object;
}

static wh_keepsake *keepsake_of(wh_storage *storage)
{
    wh_keepsake *fresh = wh_object_new(sizeof *fresh, finish_keepsake);
    if (!fresh)
        return NULL;
    wh_lock(storage);
    wh_storage_need_finish(storage);
    if (!storage->keepsake)
        storage->keepsake = wh_object_retain(fresh);
    wh_keepsake *keepsake = wh_object_retain(storage->keepsake);
    wh_unlock(storage);
    wh_object_release(fresh);
    return keepsake;
}

wh_status wh_spare_recipes(wh_storage *storage)
{
    wh_keepsake *keepsake = retained(storage, &storage->keepsake);
    if (!keepsake)
        return WH_OK;
    wh_storage *copy = NULL;
    if (keepsake->object.refs > 2) {
        copy = wh_storage_fetch(storage) ? NULL : wh_storage_new(NULL, (int64_t)storage->bytes, 1);
        if (!copy) {
            wh_object_release(keepsake);
            return wh_failure();
        }
        memcpy(copy->data, storage->data, storage->bytes);
    }
    wh_lock(storage);
    bool first = storage->keepsake == keepsake;
    if (first) {
        keepsake->copy = copy;
        storage->keepsake = NULL;
    }
    wh_unlock(storage);
    wh_object_release(first ? (void *)keepsake : copy);
    wh_object_release(keepsake);
    return WH_OK;
}

wh_recipe *wh_recipe_of(wh_storage *storage)
{
    return storage ? retained(storage, &storage->recipe) : NULL;
}

wh_tensor *wh_ingredient(const wh_recipe *recipe, int i)
{
    wh_storage *copy = recipe->keepsakes[i] ? recipe->keepsakes[i]->copy : NULL;
    wh_tensor *x = wh_adopt(wh_tensor_alias(recipe->in[i]));
    if (x && copy) {
        wh_object_release(x->storage);
        x->storage = wh_object_retain(copy);
    }
    return x;
}

/* A result with a recipe is large, so its data is moved, and nothing is allocated in the lock. */
wh_status wh_fulfil_once(wh_storage *storage, wh_storage *result)
{
    if (!storage->recipe)
        return storage->pending ? wh_storage_fulfil(storage, result) : WH_OK;
    wh_lock(storage);
    void *recipe = storage->recipe;
    wh_status status = recipe ? wh_storage_fulfil(storage, result) : WH_OK;
    storage->recipe = NULL;
    wh_unlock(storage);
    wh_object_release(recipe);
    return status;
}

static void finish_recipe(void *self)
{
    const wh_recipe *recipe = self;
    for (int i = 0; i < recipe->in_count; i++) {
        wh_release(recipe->in[i]);
        wh_object_release(recipe->keepsakes[i]);
    }
    wh_release(recipe->like);
}

static wh_status give_recipe(const wh_program *program, const wh_instruction *step)
{
    static _Atomic uint64_t made;
    wh_storage *storage = program->values[step->out]->storage;
    if (storage->recipe)
        return WH_OK;
    wh_recipe *recipe = wh_object_new(sizeof *recipe, finish_recipe);
    if (!recipe)
        return WH_ERR_MEMORY;
    recipe->serial = ++made;
    recipe->prim = step->prim;
    recipe->attr = step->attr_count ? step->attr[0] : 0;
    recipe->in_count = step->in_count;
    recipe->like = wh_tensor_meta(program->values[step->out]);
    bool complete = recipe->like != NULL;
    for (int i = 0; complete && i < step->in_count; i++) {
        const wh_tensor *x = program->values[step->in[i]];
        bool fixed = x->flags & WH_IS_NUMBER || x->storage->recipe;
        recipe->in[i] = wh_tensor_alias(x);
        recipe->keepsakes[i] = fixed ? NULL : keepsake_of(x->storage);
        complete = recipe->in[i] && (fixed || recipe->keepsakes[i]);
    }
    if (complete)
        storage->recipe = recipe;
    else
        wh_object_release(recipe);
    return complete ? WH_OK : WH_ERR_MEMORY;
}

/* Whether the operands of `g` are few, and keep no more memory alive than its result would. One
 * that is a small part of its storage could make a write cost a copy of it all. */
static bool repays(const wh_program *program, const wh_group *g)
{
    enum { MOST_LARGE = 4, LEAST_PART = 4, LEAST_BYTES = 1024 };
    const wh_tensor *result = program->values[program->code[g->steps[0]].out];
    size_t kept = 0;
    int large = 0;
    for (int i = 0; i < g->input_count; i++) {
        const wh_tensor *x = program->values[g->inputs[i]];
        const wh_storage *storage = x->storage;
        size_t bytes = (size_t)wh_elements(x) * wh_dtype_size(x->dtype);
        if (storage->bytes > LEAST_PART * bytes + LEAST_BYTES || storage->recipe)
            return false;
        bool whole = wh_elements(x) == wh_elements(result);
        large += whole;
        kept += whole && !storage->saved && !storage->keepsake ? storage->bytes : 0;
    }
    size_t own = (size_t)wh_elements(result) * wh_dtype_size(wh_compute_dtype(result->dtype));
    return !wh_is_accelerator(result->place) && result->storage->bytes >= LEAST_BYTES &&
           large <= MOST_LARGE && kept <= own;
}

static bool is_for_the_tape(const wh_storage *storage)
{
    return storage->taped > 0 && storage->object.refs <= storage->queued + storage->taped;
}

wh_status wh_give_recipes(wh_body *body)
{
    enum { MOST_COST = 40 };
    const wh_program *program = body->program;
    wh_body held = {body->program, wh_scratch(body->root_count, sizeof(int)), 0};
    int *taped = wh_per_value(program, false);
    if (!held.roots || !taped)
        return WH_ERR_MEMORY;
    for (int i = 0; i < body->root_count; i++)
        if (is_for_the_tape(program->values[body->roots[i]]->storage))
            taped[body->roots[i]] = true;
        else
            held.roots[held.root_count++] = body->roots[i];
    if (held.root_count == body->root_count)
        return WH_OK;

    wh_chains chains;
    WH_TRY(wh_survey_chains(&chains, &held));
    for (int number = 0; number < program->length; number++) {
        int value = program->code[number].out;
        if (!taped[value] || chains.stored[value])
            continue;
        wh_group g;
        chains.stored[value] =
            !wh_find_ancestors(&chains, number, MOST_COST, &g) || !repays(program, &g);
        for (int s = g.step_count - 1; !chains.stored[value] && s >= 0; s--)
            WH_TRY(give_recipe(program, &program->code[g.steps[s]]));
    }
    return WH_OK;
}
