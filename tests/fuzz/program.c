/* Saved programs, which are loaded and, if they are small, run. The length and the checksum are
 * repaired, so that damage reaches the records. */
#include "fuzz.h"

#include "compiler/function.h"
#include "io/formats/program_format.h"
#include "tensor/tensor.h"

enum { MOST_ELEMENTS = 4096, MOST_PORTS = 8, UNKNOWN_SIZE = 2 };

static bool is_small(const wh_function *function)
{
    const wh_program *program = function->body.program;
    for (int v = 0; v < program->value_count; v++) {
        const wh_tensor *x = program->values[v];
        double elements = 1;
        for (int d = 0; d < x->rank; d++)
            elements *= (double)wh_max64(x->shape[d], UNKNOWN_SIZE);
        if (elements > MOST_ELEMENTS)
            return false;
    }
    return program->input_count <= MOST_PORTS && function->output_count <= MOST_PORTS;
}

static wh_tensor *ones_for(const wh_tensor *input)
{
    int64_t shape[WH_MAX_RANK];
    for (int d = 0; d < input->rank; d++)
        shape[d] = input->shape[d] < 0 ? UNKNOWN_SIZE : input->shape[d];
    wh_tensor *x = wh_full(wh_scalar_int(1), input->dtype, input->rank, shape);
    if (input->layout == WH_COO)
        return wh_to_coo(x, wh_sparse_rank(input));
    return input->layout == WH_CSR ? wh_to_csr(x) : x;
}

/* It may fail, in any orderly way. */
static void run(wh_function *function)
{
    wh_tensor *inputs[MOST_PORTS];
    wh_tensor *outputs[MOST_PORTS];
    int count = wh_function_input_count(function);
    wh_scope scope = wh_scope_begin();
    for (int i = 0; i < count; i++)
        inputs[i] = ones_for(wh_function_input(function, i));
    (void)wh_function_run(function, count, inputs, function->output_count, outputs);
    wh_scope_end(scope, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int64_t *words = malloc(size ? size : 1);
    REQUIRE(words);
    memcpy(words, data, size);
    size_t count = size / WH_WORD;
    if (count > WH_HEADER_WORDS) {
        size = count * WH_WORD;
        words[WH_LENGTH_AT] = (int64_t)size;
        words[count - 1] = wh_crc32(words, (int64_t)size - WH_WORD);
    }
    wh_function *function = wh_parse_function(words, (int64_t)size, "input");
    free(words);
    REQUIRE(function || is_refused("input"));
    if (function && is_small(function))
        run(function);
    wh_function_release(function);
    return 0;
}
