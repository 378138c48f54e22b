/* Each allocation of a job is refused in turn: alone, and with all that follow it. The job must
 * report that, change nothing, keep nothing, and give the usual bits when it is tried again. */
#include "../fingerprint.h"
#include "base/alloc.h"
#include "io/formats/matrix_market.h"

#include <unistd.h>

enum { NODES = 12, WIDTH = 4, PARAMETERS = 4 };

static const char *const INPUTS[] = {"a"};
static char path[64];

/* All that a job may change. The tensors belong to the trial's scope. */
static struct {
    wh_tensor *adjacency, *features, *labels, *result;
    wh_tensor *parameters[PARAMETERS];
    wh_adam_state states[PARAMETERS];
    wh_function *function;
} world;

static wh_tensor *weights(int64_t rows, wh_dtype dtype)
{
    return trainable(wh_normal(0, 1, dtype, 2, (int64_t[]){rows, WIDTH}));
}

static void build_world(void)
{
    wh_seed(5);
    world.adjacency = scattered(NODES, 40);
    world.features = wh_to_csr(scattered(NODES, 30));
    world.labels = wh_randint(0, WIDTH, WH_AUTO, 1, (int64_t[]){NODES});
    world.parameters[0] = weights(NODES, WH_FLOAT32);
    world.parameters[1] = weights(WIDTH, WH_BFLOAT16);
    world.parameters[2] = weights(WIDTH, WH_FLOAT32);
    world.parameters[3] = weights(WIDTH, WH_FLOAT32);
    for (int i = 0; i < PARAMETERS; i++)
        CHECK(wh_adam_init(world.parameters[i], &world.states[i]) == WH_OK);
    FILE *file = fopen(path, "w");
    CHECK(file && fputs("%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n1 1 1.5\n3 2 4\n",
                        file) >= 0);
    CHECK(file && fclose(file) == 0);
}

static void drop_world(void)
{
    for (int i = 0; i < PARAMETERS; i++) {
        wh_release(world.states[i].moment1);
        wh_release(world.states[i].moment2);
        wh_release(world.states[i].steps);
    }
    wh_function_release(world.function);
    memset(&world, 0, sizeof world);
}

static uint64_t world_fingerprint(void)
{
    unsigned char bytes[1 << 14];
    FILE *file = fopen(path, "rb");
    uint64_t hash = mix_bytes(0, bytes, file ? fread(bytes, 1, sizeof bytes, file) : 0);
    CHECK(file && feof(file));
    CHECK(file && fclose(file) == 0);
    for (int i = 0; i < PARAMETERS; i++) {
        const wh_adam_state *s = &world.states[i];
        hash = fingerprint(fingerprint(hash, world.parameters[i]), s->steps);
        hash = fingerprint(fingerprint(hash, s->moment1), s->moment2);
    }
    return world.result ? fingerprint(hash, world.result) : hash;
}

/* A GCN with dropout, a 16-bit layer, and two tables whose gradients have sparse rows. */
static wh_tensor *loss_on(wh_tensor *a)
{
    wh_tensor *const *p = world.parameters;
    a = wh_softmax(wh_add(a, transposed(a)), 1);
    wh_tensor *h = wh_relu(wh_matmul(a, wh_matmul(wh_dropout(world.features, 0.25), p[0])));
    h = wh_matmul(a, wh_matmul(wh_dropout(h, 0.5), wh_cast(p[1], WH_FLOAT32)));
    h = wh_add(h, wh_multiply(wh_embedding(world.labels, p[2], -1, true),
                              wh_embedding(world.labels, p[3], -1, true)));
    return wh_cross_entropy(h, world.labels, NULL);
}

static wh_status update(int i, wh_tensor *grad)
{
    static const wh_adam_options options = {0.9, 0.999, 1e-8, 0.01, .lazy = true};
    return i == 3 ? wh_sgd_step(world.parameters[i], grad, wh_scalar(0.1), 0)
                  : wh_adam_step(world.parameters[i], grad, wh_scalar(0.1), &world.states[i],
                                 &options);
}

/* Which parameter the eager step updates. Each call of an optimizer is whole by itself. */
static int chosen;

static wh_status eager_step(void)
{
    for (int i = 0; i < PARAMETERS; i++)
        wh_clear_grad(world.parameters[i], false);
    wh_tensor *grad = NULL;
    wh_status status = wh_backward(loss_on(world.adjacency));
    status = status ? status : wh_get_grad(world.parameters[chosen], &grad);
    return status ? status : update(chosen, grad);
}

static wh_status trace(bool training)
{
    wh_program *program = wh_program_new();
    if (!program)
        return wh_error_status();
    wh_set_program(program);
    wh_tensor *loss = loss_on(
        wh_sparse_input("a", WH_COO, WH_FLOAT32, WH_INT64, 2, 2, (int64_t[]){NODES, NODES}));
    wh_tensor *grads[PARAMETERS];
    wh_status status =
        training ? wh_gradients(1, &loss, NULL, PARAMETERS, world.parameters, 0, grads) : WH_OK;
    for (int i = 0; training && status == WH_OK && i < PARAMETERS; i++)
        status = update(i, grads[i]);
    wh_set_program(NULL);
    wh_function_release(world.function);
    world.function = status ? NULL : wh_compile(program, 1, INPUTS, 1, &loss, 0);
    wh_program_release(program);
    return world.function ? WH_OK : wh_error_status();
}

static wh_status trace_training(void)
{
    return trace(true);
}

static wh_status trace_scoring(void)
{
    return trace(false);
}

static wh_status run_function(void)
{
    return wh_function_run(world.function, 1, &world.adjacency, 1, &world.result);
}

static wh_status trace_and_run(void)
{
    wh_status status = trace_training();
    return status ? status : run_function();
}

static wh_status save_function(void)
{
    return wh_function_save(world.function, path, "notes");
}

static wh_status trace_and_save(void)
{
    wh_status status = trace_scoring();
    return status ? status : save_function();
}

static wh_status load_and_run(void)
{
    wh_function_release(world.function);
    world.function = wh_function_load(path);
    return run_function();
}

static wh_status read_matrix(void)
{
    world.result = wh_read_matrix_market(path, WH_AUTO);
    return world.result ? WH_OK : wh_error_status();
}

static wh_status write_and_read_rows(void)
{
    char packed[sizeof path + 3];
    (void)snprintf(packed, sizeof packed, "%s.gz", path);
    wh_tensor *a = wh_add(world.adjacency, wh_transpose(world.adjacency, 2, (int64_t[]){1, 0}));
    wh_matrix_market_options options = {.symmetry = "symmetric"};
    WH_TRY(wh_write_matrix_market(packed, a, &options));
    world.result = wh_read_matrix_market_rows(packed, WH_AUTO, 2, 9, 200);
    CHECK(remove(packed) == 0);
    return world.result ? WH_OK : wh_error_status();
}

static const char *text;

static wh_status write_text(void)
{
    return wh_replace_file(path, text, (int64_t)strlen(text));
}

static wh_status read_edges(void)
{
    wh_tensor *ids = NULL;
    wh_edge_list_options options = {.undirected = true, .renumber = true};
    world.result = wh_read_edge_list(path, WH_FLOAT32, &options, &ids);
    CHECK(!ids == !world.result);
    return world.result ? WH_OK : wh_error_status();
}

static wh_status read_list(void)
{
    world.result = wh_read_index_list(path, 100);
    return world.result ? WH_OK : wh_error_status();
}

static wh_status read_samples(void)
{
    wh_tensor *labels = NULL;
    wh_tensor *queries = NULL;
    wh_libsvm_options options = {.multilabel = true};
    world.result = wh_read_libsvm(path, WH_FLOAT32, &options, &labels, &queries);
    CHECK(!labels == !world.result && !queries == !world.result);
    return world.result ? WH_OK : wh_error_status();
}

typedef wh_status job(void);

/* False once the job has asked for no more than `granted` blocks. */
static bool trial(job *prepare, job *attempt, int64_t granted, int64_t refused, uint64_t *outcome)
{
    int64_t blocks = wh_end_fault_injection().blocks;
    wh_begin_fault_injection(0, 0);
    wh_scope scope = wh_scope_begin();
    build_world();
    CHECK(!prepare || prepare() == WH_OK);
    uint64_t before = world_fingerprint();

    wh_seed(6);
    wh_begin_fault_injection(granted, refused);
    wh_status status = attempt();
    bool struck = wh_end_fault_injection().requests > granted;
    wh_begin_fault_injection(0, 0);
    if (struck) {
        CHECK(status == WH_ERR_MEMORY && failed_with(WH_ERR_MEMORY, ""));
        CHECK(wh_is_grad_enabled() && world_fingerprint() == before);
        wh_seed(6);
        status = attempt();
    }
    CHECK(status == WH_OK);
    *outcome = world_fingerprint();
    CHECK(*outcome != before);

    drop_world();
    wh_scope_end(scope, NULL);
    CHECK(wh_end_fault_injection().blocks == blocks);
    return struck;
}

static void refuse_in_turn(const char *name, job *prepare, job *attempt, int64_t first)
{
    int earlier = failures;
    uint64_t expected = 0;
    uint64_t found = 0;
    CHECK(!trial(prepare, attempt, INT64_MAX, 0, &expected));
    int64_t granted = first;
    for (; failures == earlier; granted++) {
        bool alone = granted % 2;
        if (!trial(prepare, attempt, granted, alone ? 1 : INT64_MAX, &found))
            break;
        CHECK(found == expected);
#ifndef __SANITIZE_ADDRESS__ /* which is slow, and gets the two kinds by turns */
        CHECK(trial(prepare, attempt, granted, alone ? INT64_MAX : 1, &found) && found == expected);
#endif
    }
    CHECK(granted > first);
    printf("%s: %s after %d allocations\n", name, failures == earlier ? "passed" : "FAILED",
           (int)granted);
}

/* How many blocks the eager step takes before it comes to the optimizer. */
static int64_t requests_for_gradients(void)
{
    wh_scope scope = wh_scope_begin();
    build_world();
    wh_begin_fault_injection(0, 0);
    CHECK(wh_backward(loss_on(world.adjacency)) == WH_OK);
    int64_t requests = wh_end_fault_injection().requests;
    drop_world();
    wh_scope_end(scope, NULL);
    return requests;
}

int main(void)
{
    char folder[] = "no-memory-XXXXXX";
    CHECK(mkdtemp(folder) != NULL);
    (void)snprintf(path, sizeof path, "%s/file", folder);

    refuse_in_turn("the first step", NULL, eager_step, 0);
    refuse_in_turn("the step that remembers patterns", eager_step, eager_step, 0);
    for (chosen = 1; chosen < PARAMETERS; chosen++)
        refuse_in_turn("another kind of update", NULL, eager_step, requests_for_gradients());
    refuse_in_turn("a traced step", NULL, trace_and_run, 0);
    refuse_in_turn("saving a program", trace_scoring, save_function, 0);
    refuse_in_turn("loading a program", trace_and_save, load_and_run, 0);
    refuse_in_turn("reading Matrix Market", NULL, read_matrix, 0);
    refuse_in_turn("writing it, and reading some rows", NULL, write_and_read_rows, 0);
    text = "1 2 1\n3 1 1\n4 5 2\n6 7 1\n8 name 3\n";
    refuse_in_turn("reading edges between names", write_text, read_edges, 0);
    text = "1 2 1\n3 1 1\n4 5 2\n6 7 1\n";
    refuse_in_turn("reading edges between integers", write_text, read_edges, 0);
    refuse_in_turn("reading a list", write_text, read_list, 0);
    text = "1,2 qid:1 1:0.5 3:2\n0 qid:2 2:1.5\n";
    refuse_in_turn("reading LIBSVM", write_text, read_samples, 0);

    /* No failed save has left a file of its own. */
    CHECK(remove(path) == 0 && rmdir(folder) == 0);
    return failures != 0;
}
