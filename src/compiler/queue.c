/* The queue is a program whose values are views of real storages; drain.c runs it. No write comes
 * between its kernels: a write runs the queue first. A tensor may reach another thread while it is
 * pending, so any thread may run any queue. */
#include "compiler/queue.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/profile.h"
#include "compiler/drain.h"
#include "compiler/recipe.h"
#include "engine/launch.h"
#include "engine/lazy.h"
#include "engine/place.h"
#include "engine/tape.h"
#include "engine/transaction.h"

#include <pthread.h>

/* Values are found by a linear search. */
enum { MAX_VALUES = 1024 };

/* The value that the queue computes from a recipe. */
typedef struct {
    uint64_t serial;
    int value;
} replay;

struct wh_queue {
    wh_object object;
    pthread_mutex_t mutex;
    pthread_t owner;
    _Atomic uintptr_t runner; /* the thread that is running it, or 0 */
    uint64_t serial;
    wh_queue *older;
    wh_program *program; /* NULL while the queue is empty */
    size_t largest;      /* the bytes of the largest pending result */
    wh_queue_kind kind;
    replay *replays;
    int64_t replay_count, replay_capacity;
};

static wh_queue *newest; /* of the open queues; under wh_lock */

/* Needs the mutex. After a failure, the results that were not reached stay pending for ever. */
static wh_status flush(wh_queue *queue)
{
    wh_program *program = queue->program;
    if (!program)
        return WH_OK;
    /* Any call may trigger a flush, so the thread's state is saved and restored. */
    wh_scope scope = wh_enter("to_static");
    wh_lazy_mode *lazy = wh_set_lazy_mode(NULL);
    wh_program *building = wh_set_program(NULL);
    const wh_device *ambient = wh_ambient_place();
    bool recording = wh_set_grad_enabled(false);
    wh_transaction *transaction = wh_open_transaction;
    wh_open_transaction = NULL;

    queue->runner = (uintptr_t)pthread_self();
    wh_status status = wh_drain(program, wh_is_profiling() && queue->kind == WH_OF_FUNCTION);
    queue->runner = 0;
    wh_program_release(program);
    queue->program = NULL;
    queue->largest = 0;
    queue->replay_count = 0;

    wh_open_transaction = transaction;
    wh_set_grad_enabled(recording);
    wh_set_ambient_place(ambient);
    wh_set_program(building);
    wh_set_lazy_mode(lazy);
    return wh_leave(scope, status);
}

/* The holder may be waiting for the interpreter's lock. */
static void lock_queue(wh_queue *queue)
{
    if (pthread_mutex_trylock(&queue->mutex) == 0)
        return;
    void *token = wh_begin_blocking(INT64_MAX);
    pthread_mutex_lock(&queue->mutex);
    wh_end_blocking(token);
}

/* The first value on `storage`, which for a pending one is the result itself; or -1. */
static int find_storage(const wh_program *program, const wh_storage *storage)
{
    for (int v = 0; program && v < program->value_count; v++)
        if (program->values[v]->storage == storage)
            return v;
    return -1;
}

/* A new reference to the newest open queue before `serial`: this thread's if `own`, and else
 * another's. */
static wh_queue *queue_before(uint64_t serial, bool own)
{
    wh_lock(&newest);
    wh_queue *queue = newest;
    while (queue &&
           (queue->serial >= serial || (pthread_equal(queue->owner, pthread_self()) != 0) != own))
        queue = queue->older;
    wh_object_retain(queue);
    wh_unlock(&newest);
    return queue;
}

static wh_status run_queues_for(wh_storage *storage, bool writing)
{
    for (int own = 1; own >= 0; own--)
        for (uint64_t serial = UINT64_MAX; storage->queued && (writing || storage->pending);) {
            wh_queue *queue = queue_before(serial, own);
            if (!queue)
                break;
            serial = queue->serial;
            if (queue->runner == (uintptr_t)pthread_self()) {
                wh_object_release(queue);
                return wh_fail(WH_ERR_STATE, "a signal's handler cannot use a tensor that the "
                                             "interrupted to_static function is still working on");
            }
            lock_queue(queue);
            wh_status status = find_storage(queue->program, storage) >= 0 ? flush(queue) : WH_OK;
            pthread_mutex_unlock(&queue->mutex);
            wh_object_release(queue);
            WH_TRY(status);
        }
    return WH_OK;
}

/* Adding */

static bool same_view(const wh_tensor *a, const wh_tensor *b)
{
    if (a->flags & b->flags & WH_IS_NUMBER && a->dtype == b->dtype && a->rank + b->rank == 0 &&
        a->storage && b->storage && a->storage->data && b->storage->data)
        return memcmp(wh_data(a), wh_data(b), wh_dtype_size(a->dtype)) == 0;
    return wh_same_memory(a, b) && a->pattern == b->pattern && a->dtype == b->dtype &&
           !((a->flags ^ b->flags) & WH_IS_NUMBER) && wh_same_shape(a, b);
}

static int add_value(wh_program *program, const wh_tensor *x)
{
    int value = wh_program_add_value(program, wh_tensor_alias(x));
    if (value >= 0 && x->storage)
        x->storage->queued++;
    return value;
}

/* Appends `op` on the values `in`, with a new value like `out`. -1 on failure. */
static int append(wh_program *program, const wh_op *op, const int *in, const wh_tensor *out)
{
    if (wh_reserve(&program->code, &program->code_capacity, program->length + 1,
                   sizeof(wh_instruction)))
        return -1;
    wh_instruction *instruction = &program->code[program->length];
    if (wh_instruction_init(instruction, op))
        return -1;
    memcpy(instruction->in, in, (size_t)op->in_count * sizeof(int));
    instruction->operation = wh_operation();
    instruction->out = add_value(program, out);
    if (instruction->out < 0)
        wh_free(instruction->attr);
    else
        program->length++;
    return instruction->out;
}

static int value_of(wh_queue *queue, const wh_tensor *x);

/* Appends `op`, and gives `out` a pending storage. */
static int append_kernel(wh_queue *queue, const wh_op *op, wh_tensor *out)
{
    int *in = wh_scratch(op->in_count, sizeof *in);
    for (int i = 0; i < op->in_count; i++)
        if (!in || !op->in[i] || (in[i] = value_of(queue, op->in[i])) < 0)
            return -1;
    wh_set_contiguous_strides(out);
    out->storage = wh_storage_promise((size_t)wh_elements(out) * wh_dtype_size(out->dtype));
    if (!out->storage)
        return -1;
    queue->largest = out->storage->bytes > queue->largest ? out->storage->bytes : queue->largest;
    return append(queue->program, op, in, out);
}

/* The result goes to a storage of the queue's own, so no two threads ever compute the same one. */
static int replayed(wh_queue *queue, const wh_recipe *recipe)
{
    for (int64_t i = 0; i < queue->replay_count; i++)
        if (queue->replays[i].serial == recipe->serial)
            return queue->replays[i].value;
    wh_tensor *in[WH_COUNT(recipe->in)];
    for (int i = 0; i < recipe->in_count; i++)
        in[i] = wh_ingredient(recipe, i);
    wh_tensor *out = wh_adopt(wh_tensor_meta(recipe->like));
    wh_op op = {recipe->prim, in, recipe->in_count, &recipe->attr, recipe->prim->attrs};
    int value = out ? append_kernel(queue, &op, out) : -1;
    if (value < 0 || wh_reserve(&queue->replays, &queue->replay_capacity, queue->replay_count + 1,
                                sizeof(replay)))
        return -1;
    queue->replays[queue->replay_count++] = (replay){recipe->serial, value};
    return value;
}

/* Takes over `recipe`, which is that of `x`. */
static int value_by_recipe(wh_queue *queue, const wh_tensor *x, wh_recipe *recipe)
{
    int whole = replayed(queue, recipe);
    wh_object_release(recipe);
    wh_tensor *view = whole < 0 ? NULL : wh_adopt(wh_tensor_alias(x));
    if (!view)
        return -1;
    wh_object_release(view->storage);
    view->storage = wh_object_retain(queue->program->values[whole]->storage);
    return value_of(queue, view);
}

static int value_of(wh_queue *queue, const wh_tensor *x)
{
    wh_program *program = queue->program;
    for (int v = program->value_count - 1; v >= 0; v--)
        if (same_view(program->values[v], x))
            return v;
    wh_recipe *recipe = wh_recipe_of(x->storage);
    if (recipe)
        return value_by_recipe(queue, x, recipe);
    int producer = x->storage && x->storage->pending ? find_storage(program, x->storage) : -1;
    if (producer >= 0)
        return append(program, &(wh_op){.prim = &wh_queued_view, .in_count = 1}, &producer, x);
    int value = add_value(program, x);
    if (value >= 0)
        program->values[value]->flags |= WH_IS_CONSTANT;
    return value;
}

/* The bytes that only the queue keeps alive, and that eager mode would have freed. */
static size_t count_orphans(const wh_program *program)
{
    size_t bytes = 0;
    for (int v = 0; v < program->value_count; v++) {
        const wh_tensor *x = program->values[v];
        if (x->pattern && ((const wh_object *)x->pattern)->refs == 1)
            bytes += (size_t)x->nnz * (size_t)x->rank * sizeof(int64_t);
        else if (x->storage && !x->storage->pending &&
                 x->storage->object.refs == x->storage->queued)
            bytes += x->storage->bytes / (size_t)x->storage->queued;
    }
    return bytes;
}

/* A backward pass may have more orphans, since the tape held them until then. */
static bool is_full(const wh_queue *queue)
{
    enum { SLACK = 1 << 20 };
    size_t orphans = queue->kind == WH_OF_BACKWARD ? 4 : 2;
    return queue->program && (queue->program->value_count >= MAX_VALUES ||
                              count_orphans(queue->program) > orphans * queue->largest + SLACK);
}

static wh_status add(wh_queue *queue, const wh_prim *prim, wh_kernel kernel, const wh_call *call,
                     bool *queued)
{
    if (is_full(queue))
        WH_TRY(flush(queue));
    for (int i = 0; i < call->in_count; i++) {
        const wh_storage *storage = call->in[i]->storage;
        if (storage && storage->pending && !storage->recipe &&
            find_storage(queue->program, storage) < 0)
            return WH_OK;
    }
    if (!queue->program && !(queue->program = wh_program_new()))
        return WH_ERR_MEMORY;
    int64_t *attr = wh_scratch(call->attr_count + WH_LAUNCH_ATTRS, sizeof *attr);
    if (!attr)
        return WH_ERR_MEMORY;
    wh_op op = {prim, call->in, call->in_count, attr, call->attr_count};
    for (int i = 0; i < call->attr_count; i++)
        attr[i] = call->attr[i];
    if (kernel != WH_KERNEL_map) {
        memcpy(attr + op.attr_count, (int64_t[]){kernel, call->variant, prim ? prim->reuses : 0},
               WH_LAUNCH_ATTRS * sizeof *attr);
        op.prim = &wh_queued_launch;
        op.attr_count += WH_LAUNCH_ATTRS;
    }

    wh_tensor *out = call->out[0];
    WH_TRY(wh_check_dense_size(out->rank, out->shape));
    if (wh_is_accelerator(call->place))
        WH_TRY(wh_need_dtype_on(call->place, out->dtype));
    *queued = append_kernel(queue, &op, out) >= 0;
    return *queued ? WH_OK : wh_failure();
}

wh_status wh_queue_add(wh_queue *queue, const wh_prim *prim, wh_kernel kernel, const wh_call *call,
                       bool *queued)
{
    wh_scope scope = wh_scope_begin();
    lock_queue(queue);
    wh_status status = add(queue, prim, kernel, call, queued);
    pthread_mutex_unlock(&queue->mutex);
    return wh_leave(scope, status);
}

/* Opening and closing */

static void finish_queue(void *self)
{
    pthread_mutex_destroy(&((wh_queue *)self)->mutex);
    wh_free(((wh_queue *)self)->replays);
}

wh_queue *wh_queue_open(wh_queue_kind kind)
{
    static uint64_t opened;
    wh_queue *queue = wh_object_new(sizeof *queue, finish_queue);
    if (!queue)
        return NULL;
    pthread_mutex_init(&queue->mutex, NULL);
    queue->owner = pthread_self();
    queue->kind = kind;
    wh_lock(&newest);
    queue->serial = ++opened;
    queue->older = newest;
    newest = queue;
    wh_unlock(&newest);
    return queue;
}

wh_status wh_queue_close(wh_queue *queue)
{
    lock_queue(queue);
    wh_status status = flush(queue);
    pthread_mutex_unlock(&queue->mutex);
    wh_lock(&newest);
    wh_queue **link = &newest;
    while (*link != queue)
        link = &(*link)->older;
    *link = queue->older;
    wh_unlock(&newest);
    wh_object_release(queue);
    return status;
}

/* Computes a storage from its recipe, which this takes over, in a queue of its own. */
static wh_status cook(wh_storage *storage, wh_recipe *recipe)
{
    wh_scope scope = wh_scope_begin();
    wh_queue *queue = wh_queue_open(WH_OF_CHAIN);
    wh_storage *result = NULL;
    if (queue) {
        lock_queue(queue);
        queue->program = wh_program_new();
        int value = queue->program ? replayed(queue, recipe) : -1;
        result = value < 0 ? NULL : wh_object_retain(queue->program->values[value]->storage);
        pthread_mutex_unlock(&queue->mutex);
    }
    wh_status status = wh_leave(scope, result ? WH_OK : WH_ERR_MEMORY);
    wh_status closed = queue ? wh_queue_close(queue) : WH_OK;
    status = status ? status : closed ? closed : wh_fulfil_once(storage, result);
    wh_object_release(result);
    wh_object_release(recipe);
    return status;
}

static wh_status flush_for(wh_storage *storage, bool writing)
{
    WH_TRY(run_queues_for(storage, writing));
    wh_recipe *recipe = wh_recipe_of(storage);
    WH_TRY(recipe ? cook(storage, recipe) : WH_OK);
    return writing ? wh_spare_recipes(storage) : WH_OK;
}

/* A forked child lacks the other threads, which may have been running their queues. */
static void keep_own_queues(void)
{
    for (wh_queue **link = &newest; *link;)
        if (pthread_equal((*link)->owner, pthread_self()))
            link = &(*link)->older;
        else
            *link = (*link)->older;
}

__attribute__((constructor)) static void install_hooks(void)
{
    wh_set_flush_hook(flush_for);
    pthread_atfork(NULL, NULL, keep_own_queues);
}
