/* Runs the model that save_gcn.py saved on a graph of any size, and prints a node's scores a line.
 *
 *     score_gcn MODEL ADJACENCY.mtx FEATURES.mtx
 *
 * A failed call yields NULL and so does every call that is given it, so one check serves. */
#include <wherry/wherry.h>

#include <stdio.h>
#include <stdlib.h>

static bool print_rows(wh_tensor *scores)
{
    size_t count = (size_t)wh_numel(scores);
    size_t classes = (size_t)wh_size(scores, -1);
    float *numbers = calloc(count, sizeof *numbers);
    bool ok = numbers && wh_to_data(scores, numbers, count * sizeof *numbers) == WH_OK;
    for (size_t i = 0; ok && i < count; i++)
        printf("%.9g%c", numbers[i], (i + 1) % classes ? ' ' : '\n');
    free(numbers);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: score_gcn MODEL ADJACENCY.mtx FEATURES.mtx\n");
        return EXIT_FAILURE;
    }
    wh_scope scope = wh_scope_begin();
    wh_set_grad_enabled(false);
    wh_function *model = wh_function_load(argv[1]);
    wh_tensor *graph[] = {wh_read_matrix_market(argv[2], WH_FLOAT32),
                          wh_read_matrix_market(argv[3], WH_FLOAT32)};
    wh_tensor *scores = NULL;
    bool ok = wh_function_run(model, 2, graph, 1, &scores) == WH_OK && print_rows(scores);
    if (!ok)
        fprintf(stderr, "score_gcn: %s\n",
                wh_error_status() ? wh_error_message() : "out of memory");
    wh_function_release(model);
    wh_scope_end(scope, NULL);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
