/* The queue is a program whose values are views of real storages. When it runs, the reference
 * counts tell which results anything else still holds. Those are the roots, and the compiler's
 * passes drop, fuse and reorder the rest. No write comes between its kernels: a write runs the
 * queue first. A tensor may reach another thread while it is pending, so any thread may run any
 * queue. */
#include "compiler/queue.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "engine/interrupt.h"
#include "engine/launch.h"
#include "engine/lazy.h"
#include "engine/place.h"
#include "engine/tape.h"
#include "engine/transaction.h"

#include <pthread.h>
#include <time.h>

/* Values are found by a linear search. */
enum { MAX_VALUES = 1024 };

struct wh_queue {
    wh_object object;
    pthread_mutex_t mutex;
    pthread_t owner;
    _Atomic uintptr_t runner; /* the thread that is running it, or 0 */
    uint64_t serial;
    wh_queue *older;
    wh_program *program; /* NULL while the queue is empty */
    size_t largest;      /* the bytes of the largest pending result */
};

/* The extra attributes of a queued kernel other than `map`. They follow the call's own. */
enum { KERNEL, VARIANT, REUSES, LAUNCH_ATTRS };
static const wh_prim launch_prim = {.name = "launch"};

/* Another view of a pending result. It computes nothing, and only orders the readers. */
static const wh_prim view_prim = {.name = "window", .view = true};

static wh_queue *newest; /* of the open queues; under wh_lock */

/* Running */

static void drop_value(wh_program *program, int value)
{
    wh_tensor *x = program->values[value];
    if (x && x->storage)
        x->storage->queued--;
    wh_release(x);
    program->values[value] = NULL;
}

/* The results that something outside the queue holds. */
static wh_status find_roots(wh_body *body)
{
    const wh_program *program = body->program;
    body->roots = wh_scratch(program->length, sizeof(int));
    for (int i = 0; body->roots && i < program->length; i++) {
        const wh_storage *storage = program->values[program->code[i].out]->storage;
        if (program->code[i].prim != &view_prim && storage->object.refs > storage->queued)
            body->roots[body->root_count++] = program->code[i].out;
    }
    return body->roots ? WH_OK : WH_ERR_MEMORY;
}

static wh_status optimize(wh_body *body)
{
    WH_TRY(find_roots(body));
    WH_TRY(wh_remove_dead_instructions(body));
    if (body->program->length < 2)
        return WH_OK;
    WH_TRY(wh_merge_dropout_masks(body));
    WH_TRY(wh_fuse(body));
    return wh_schedule(body);
}

/* The operand whose memory the result may take, or -1. */
static int find_donor(const wh_program *program, int number, unsigned reuses, const int *last_read)
{
    const wh_instruction *instruction = &program->code[number];
    const wh_tensor *out = program->values[instruction->out];
    for (int i = 0; i < instruction->in_count; i++) {
        int value = instruction->in[i];
        const wh_tensor *x = program->values[value];
        bool fits = last_read[value] == number && x->storage && x->storage->owns_data &&
                    wh_storage_is_private(x->storage) && x->dtype == out->dtype &&
                    x->storage->bytes == out->storage->bytes && wh_same_shape(x, out) &&
                    wh_is_contiguous(x);
        for (int j = 0; fits && j < instruction->in_count; j++)
            fits = instruction->in[j] != value || wh_in_set(reuses, j);
        if (fits)
            return value;
    }
    return -1;
}

/* The result is computed in another storage, so that no other thread sees it half written. */
static wh_status run_instruction(wh_program *program, int number, const int *last_read)
{
    const wh_instruction *instruction = &program->code[number];
    const wh_prim *prim = instruction->prim;
    wh_tensor *pending = program->values[instruction->out];
    wh_op op;
    WH_TRY(wh_op_of(program, instruction, &op));
    int attr_count = op.attr_count - (prim == &launch_prim ? LAUNCH_ATTRS : 0);
    const int64_t *how = prim == &launch_prim
                             ? op.attr + attr_count
                             : (int64_t[]){prim->kernel, prim->variant, prim->reuses};
    int donor = find_donor(program, number, (unsigned)how[REUSES], last_read);
    wh_tensor *out = wh_adopt(donor >= 0 ? wh_retain(program->values[donor])
                                         : wh_tensor_new_on(pending->place, pending->dtype,
                                                            pending->rank, pending->shape));
    if (!out)
        return wh_failure();
    if (donor >= 0)
        drop_value(program, donor);
    wh_call call = {.in = op.in,
                    .out = &out,
                    .attr = op.attr,
                    .in_count = op.in_count,
                    .attr_count = attr_count,
                    .variant = (int)how[VARIANT],
                    .compute = wh_compute_dtype_of(&op),
                    .place = pending->place};
    wh_set_ambient_place(call.place);
    WH_TRY(wh_launch((wh_kernel)how[KERNEL], &call));
    return wh_storage_fulfil(pending->storage, out->storage);
}

static double seconds(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

/* An interrupt loses the pending results, so a short run is allowed to finish. */
static wh_status run_program(wh_program *program)
{
    const double interruptible_after = seconds() + 0.25;
    WH_TRY(optimize(&(wh_body){.program = program}));
    int *last_read = wh_per_value(program, -1);
    int *produced = wh_per_value(program, false);
    if (!last_read || !produced)
        return WH_ERR_MEMORY;
    for (int i = 0; i < program->length; i++) {
        produced[program->code[i].out] = true;
        for (int j = 0; j < program->code[i].in_count; j++)
            last_read[program->code[i].in[j]] = i;
    }
    for (int v = 0; v < program->value_count; v++)
        if (last_read[v] < 0 && !produced[v])
            drop_value(program, v);

    for (int i = 0; i < program->length; i++) {
        const wh_instruction *instruction = &program->code[i];
        if (instruction->prim != &view_prim) {
            WH_TRY(seconds() > interruptible_after ? wh_check_interrupt() : WH_OK);
            wh_scope scope = wh_scope_begin();
            WH_TRY(wh_leave(scope, run_instruction(program, i, last_read)));
        }
        for (int j = 0; j < instruction->in_count; j++)
            if (last_read[instruction->in[j]] == i)
                drop_value(program, instruction->in[j]);
        if (last_read[instruction->out] < 0)
            drop_value(program, instruction->out);
    }
    return WH_OK;
}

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
    wh_status status = run_program(program);
    queue->runner = 0;
    for (int v = 0; v < program->value_count; v++)
        drop_value(program, v);
    wh_program_release(program);
    queue->program = NULL;
    queue->largest = 0;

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

static wh_status flush_for(wh_storage *storage, bool writing)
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
    instruction->out = add_value(program, out);
    if (instruction->out < 0)
        wh_free(instruction->attr);
    else
        program->length++;
    return instruction->out;
}

static int value_of(wh_program *program, const wh_tensor *x)
{
    for (int v = program->value_count - 1; v >= 0; v--)
        if (same_view(program->values[v], x))
            return v;
    if (x->storage && x->storage->pending)
        return append(program, &(wh_op){.prim = &view_prim, .in_count = 1},
                      &(int){find_storage(program, x->storage)}, x);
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

static bool is_full(const wh_queue *queue)
{
    enum { ORPHANS = 2, SLACK = 1 << 20 };
    return queue->program && (queue->program->value_count >= MAX_VALUES ||
                              count_orphans(queue->program) > ORPHANS * queue->largest + SLACK);
}

static wh_status add(wh_queue *queue, const wh_prim *prim, wh_kernel kernel, const wh_call *call,
                     bool *queued)
{
    if (is_full(queue))
        WH_TRY(flush(queue));
    for (int i = 0; i < call->in_count; i++) {
        const wh_storage *storage = call->in[i]->storage;
        if (storage && storage->pending && find_storage(queue->program, storage) < 0)
            return WH_OK;
    }
    if (!queue->program && !(queue->program = wh_program_new()))
        return WH_ERR_MEMORY;
    int *in = wh_scratch(call->in_count, sizeof *in);
    int64_t *attr = wh_scratch(call->attr_count + LAUNCH_ATTRS, sizeof *attr);
    if (!in || !attr)
        return WH_ERR_MEMORY;
    for (int i = 0; i < call->in_count; i++)
        if ((in[i] = value_of(queue->program, call->in[i])) < 0)
            return wh_failure();
    wh_op op = {prim, NULL, call->in_count, attr, call->attr_count};
    for (int i = 0; i < call->attr_count; i++)
        attr[i] = call->attr[i];
    if (kernel != WH_KERNEL_map) {
        memcpy(attr + op.attr_count, (int64_t[]){kernel, call->variant, prim ? prim->reuses : 0},
               LAUNCH_ATTRS * sizeof *attr);
        op.prim = &launch_prim;
        op.attr_count += LAUNCH_ATTRS;
    }

    wh_tensor *out = call->out[0];
    WH_TRY(wh_check_dense_size(out->rank, out->shape));
    if (wh_is_accelerator(call->place))
        WH_TRY(wh_need_dtype_on(call->place, out->dtype));
    wh_set_contiguous_strides(out);
    out->storage = wh_storage_promise((size_t)wh_elements(out) * wh_dtype_size(out->dtype));
    if (!out->storage || append(queue->program, &op, in, out) < 0)
        return wh_failure();
    if (out->storage->bytes > queue->largest)
        queue->largest = out->storage->bytes;
    *queued = true;
    return WH_OK;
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
}

wh_queue *wh_queue_open(void)
{
    static uint64_t opened;
    wh_queue *queue = wh_object_new(sizeof *queue, finish_queue);
    if (!queue)
        return NULL;
    pthread_mutex_init(&queue->mutex, NULL);
    queue->owner = pthread_self();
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
