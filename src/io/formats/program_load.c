/* Loading a function. The checksum catches damage, but nothing else in the file is trusted: the
 * program is built again through wh_apply, which checks it as it would a user's. No count is
 * believed beyond the bytes that are left. */
#include "base/alloc.h"
#include "compiler/function.h"
#include "engine/place.h"
#include "io/bytes.h"
#include "io/formats/program_format.h"
#include "ops/sparse/sparse.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const int64_t *at, *end;
    wh_tensor **values; /* the scope owns them */
    int64_t count, capacity;
} reader;

static wh_status take_words(reader *r, int64_t count, const int64_t **words)
{
    if (count < 0 || count > r->end - r->at)
        return wh_fail(WH_ERR_VALUE, "a field of %" PRId64 " words runs past the end", count);
    *words = r->at;
    r->at += count;
    return WH_OK;
}

static wh_status take(reader *r, int64_t low, int64_t high, const char *what, int64_t *word)
{
    const int64_t *words = NULL;
    WH_TRY(take_words(r, 1, &words));
    *word = *words;
    return *word >= low && *word <= high
               ? WH_OK
               : wh_fail(WH_ERR_VALUE, "%s cannot be %" PRId64, what, *word);
}

static wh_status take_count(reader *r, int *count)
{
    int64_t word = 0;
    WH_TRY(take(r, 0, wh_min64(r->end - r->at, INT_MAX / 2), "a count", &word));
    *count = (int)word;
    return WH_OK;
}

static wh_status take_list(reader *r, int *count, const int64_t **words)
{
    WH_TRY(take_count(r, count));
    return take_words(r, *count, words);
}

static wh_status take_text(reader *r, const char **text)
{
    int64_t size = 0;
    const int64_t *words = NULL;
    WH_TRY(take(r, 1, INT64_MAX, "a text's length", &size));
    WH_TRY(take_words(r, wh_ceil_div(size, WH_WORD), &words));
    *text = (const char *)words;
    return (*text)[size - 1] == '\0' ? WH_OK : wh_fail(WH_ERR_VALUE, "a text has no end");
}

static wh_status take_value(reader *r, wh_tensor **x)
{
    int64_t number = 0;
    WH_TRY(take(r, 0, r->count - 1, "a value's number", &number));
    *x = r->values[number];
    return WH_OK;
}

static wh_status take_layout(reader *r, wh_port *port)
{
    int64_t layout = 0;
    int64_t index_dtype = 0;
    WH_TRY(take(r, WH_DENSE, WH_CSR, "a layout", &layout));
    WH_TRY(take(r, WH_INT32, WH_INT64, "an index dtype", &index_dtype));
    *port = (wh_port){.layout = (wh_layout)layout, .index_dtype = (wh_dtype)index_dtype};
    return WH_OK;
}

static wh_status define(reader *r, wh_tensor *x)
{
    if (!x)
        return wh_failure();
    WH_TRY(wh_reserve(&r->values, &r->capacity, r->count + 1, sizeof(wh_tensor *)));
    r->values[r->count++] = x;
    return WH_OK;
}

static wh_status read_input(reader *r, const char **name)
{
    wh_port port;
    int64_t sparse_rank = 0;
    int64_t dtype = 0;
    int rank = 0;
    const int64_t *shape = NULL;
    WH_TRY(take_text(r, name));
    WH_TRY(take_layout(r, &port));
    WH_TRY(take(r, 0, WH_MAX_RANK, "a sparse rank", &sparse_rank));
    WH_TRY(take(r, 0, WH_DTYPE_COUNT - 1, "a dtype", &dtype));
    WH_TRY(take_list(r, &rank, &shape));
    if (port.layout == WH_DENSE)
        return define(r, wh_input(*name, (wh_dtype)dtype, rank, shape));
    wh_tensor *x = wh_sparse_input(*name, port.layout, (wh_dtype)dtype, port.index_dtype,
                                   (int)sparse_rank, rank, shape);
    WH_TRY(x ? define(r, x->structure) : wh_failure());
    return define(r, x->values);
}

/* Constants and parameters are created outside the program. */
static wh_status take_tensor(reader *r, wh_dtype dtype, int rank, const int64_t *shape,
                             wh_tensor **x)
{
    const int64_t *data = NULL;
    WH_TRY(wh_check_shape(rank, shape));
    WH_TRY(wh_check_dense_size(rank, shape));
    WH_TRY(take_words(
        r, wh_ceil_div(wh_product(rank, shape) * (int64_t)wh_dtype_size(dtype), WH_WORD), &data));
    wh_program *program = wh_set_program(NULL);
    const wh_device *ambient = wh_set_ambient_place(NULL);
    *x = wh_from_data(data, dtype, rank, shape);
    wh_set_ambient_place(ambient);
    wh_set_program(program);
    return *x ? WH_OK : wh_failure();
}

static wh_status read_tensor(reader *r)
{
    int64_t role = 0;
    int64_t dtype = 0;
    int rank = 0;
    const int64_t *shape = NULL;
    wh_tensor *x = NULL;
    WH_TRY(take(r, WH_ROLE_DATA, WH_ROLE_NUMBER, "a tensor's role", &role));
    WH_TRY(take(r, 0, WH_DTYPE_COUNT - 1, "a dtype", &dtype));
    WH_TRY(take_list(r, &rank, &shape));
    WH_TRY(take_tensor(r, (wh_dtype)dtype, rank, shape, &x));
    if (role == WH_ROLE_NUMBER && (rank > 0 || !(dtype == WH_BOOL || dtype == WH_INT64 ||
                                                 dtype == WH_FLOAT64 || dtype == WH_COMPLEX128)))
        return wh_fail(WH_ERR_VALUE, "a number cannot be %s of shape %s", wh_dtype_name(x->dtype),
                       WH_SHAPE(x));
    if (role != WH_ROLE_PARAMETER) {
        x->flags |= role == WH_ROLE_NUMBER ? WH_IS_NUMBER : WH_IS_CONSTANT;
        return define(r, x);
    }
    WH_TRY(wh_move_to_place(x, wh_get_place()));
    WH_TRY(wh_set_requires_grad(x, true));
    return define(r, x);
}

static wh_status read_pattern(reader *r)
{
    int rank = 0;
    int64_t entries = 0;
    const int64_t *shape = NULL;
    wh_tensor *indices = NULL;
    WH_TRY(take_list(r, &rank, &shape));
    WH_TRY(wh_check_shape(rank, shape));
    WH_TRY(take(r, 0, INT64_MAX, "an entry count", &entries));
    WH_TRY(take_tensor(r, WH_INT64, 2, (int64_t[]){rank, entries}, &indices));
    wh_program *program = wh_set_program(NULL);
    wh_tensor *structure = WH_APPLY(pattern_coo, WH_IN(indices), shape, rank);
    wh_set_program(program);
    return define(r, structure);
}

static wh_status read_operation(reader *r)
{
    const char *name = NULL;
    int64_t recorded = 0;
    wh_op op;
    WH_TRY(take_text(r, &name));
    op.prim = wh_find_prim(name);
    if (!op.prim || op.prim->writes)
        return wh_fail(
            WH_ERR_VALUE,
            "it has the operation '%.40s', which this release cannot load; a newer one may", name);
    WH_TRY(take(r, 0, 1, "a flag", &recorded));
    WH_TRY(take_count(r, &op.in_count));
    wh_tensor **in = wh_scratch(op.in_count, sizeof(wh_tensor *));
    for (int i = 0; in && i < op.in_count; i++)
        WH_TRY(take_value(r, &in[i]));
    WH_TRY(in ? take_list(r, &op.attr_count, &op.attr) : WH_ERR_MEMORY);
    op.in = in;
    wh_tensor *out[WH_MAX_OUTPUTS];
    wh_set_grad_enabled(recorded);
    WH_TRY(wh_apply_all(&op, out));
    for (int i = 0; i < wh_output_count(op.prim); i++)
        WH_TRY(define(r, out[i]));
    return WH_OK;
}

static wh_status read_output(reader *r, wh_tensor **y)
{
    wh_port port;
    int64_t none = 0;
    wh_tensor *structure = NULL;
    WH_TRY(take_layout(r, &port));
    WH_TRY(port.layout == WH_DENSE ? take(r, -1, -1, "a dense output's pattern", &none)
                                   : take_value(r, &structure));
    WH_TRY(take_value(r, y));
    if ((*y)->flags & WH_IS_PATTERN ||
        (structure && (!(structure->flags & WH_IS_PATTERN) ||
                       (port.layout == WH_CSR && structure->rank != 2 && structure->rank != 3))))
        return wh_fail(WH_ERR_VALUE, "an output is made of the wrong values");
    if (!structure)
        return WH_OK;
    WH_TRY(wh_check_entries(*y, structure));
    *y = wh_adopt(wh_tensor_sparse(structure, *y, port.layout, port.index_dtype));
    return *y ? WH_OK : wh_failure();
}

static wh_status read_records(reader *r)
{
    static wh_status (*const readers[])(reader *) = {NULL, read_tensor, read_pattern,
                                                     read_operation};
    for (;;) {
        int64_t kind = 0;
        WH_TRY(take(r, WH_RECORD_END, WH_RECORD_OPERATION, "a record's kind", &kind));
        if (kind == WH_RECORD_END)
            return WH_OK;
        WH_TRY(readers[kind](r));
    }
}

static wh_status read_function(reader *r, wh_function **function)
{
    const char *notes = NULL;
    int input_count = 0;
    int output_count = 0;
    WH_TRY(take_text(r, &notes));
    WH_TRY(take_count(r, &input_count));
    const char **names = wh_scratch(input_count, sizeof(char *));
    for (int i = 0; names && i < input_count; i++)
        WH_TRY(read_input(r, &names[i]));
    WH_TRY(names ? read_records(r) : WH_ERR_MEMORY);
    WH_TRY(take_count(r, &output_count));
    wh_tensor **outputs = wh_scratch(output_count, sizeof(wh_tensor *));
    if (!outputs)
        return WH_ERR_MEMORY;
    for (int i = 0; i < output_count; i++)
        WH_TRY(read_output(r, &outputs[i]));
    if (r->at != r->end)
        return wh_fail(WH_ERR_VALUE, "something follows the outputs");
    *function = wh_compile(wh_current_program(), input_count, names, output_count, outputs, 0);
    if (*function)
        (*function)->notes = wh_copy_text(notes);
    return *function && (*function)->notes ? WH_OK : wh_failure();
}

static wh_status check_envelope(const int64_t *words, int64_t size, const char *name)
{
    if (size == 0 || memcmp(words, WH_PROGRAM_MAGIC, (size_t)wh_min64(size, WH_WORD)) != 0)
        return wh_fail(WH_ERR_VALUE, "'%s' is not a Wherry program", name);
    if (size < (int64_t)(WH_HEADER_WORDS + 1) * WH_WORD)
        return wh_fail(WH_ERR_VALUE, "'%s' is truncated: it has only %" PRId64 " bytes", name,
                       size);
    if (words[WH_VERSION_AT] != WH_PROGRAM_VERSION)
        return wh_fail(
            WH_ERR_VALUE,
            "'%s' has format version %" PRId64 ", and this release reads up to %d; it is %s", name,
            words[WH_VERSION_AT], WH_PROGRAM_VERSION,
            words[WH_VERSION_AT] > WH_PROGRAM_VERSION ? "from a newer release, or damaged"
                                                      : "damaged");
    if (words[WH_LENGTH_AT] != size || size % WH_WORD)
        return wh_fail(
            WH_ERR_VALUE, "'%s' is %s: it has %" PRId64 " bytes, and should have %" PRId64, name,
            words[WH_LENGTH_AT] > size ? "truncated" : "damaged", size, words[WH_LENGTH_AT]);
    if (words[size / WH_WORD - 1] != wh_crc32(words, size - WH_WORD))
        return wh_fail(WH_ERR_VALUE, "'%s' is damaged: its checksum does not match", name);
    return WH_OK;
}

wh_function *wh_parse_function(const void *data, int64_t size, const char *name)
{
    const int64_t *words = data;
    wh_program *program = check_envelope(words, size, name) ? NULL : wh_program_new();
    if (!program)
        return NULL;
    reader r = {.at = words + WH_HEADER_WORDS, .end = words + size / WH_WORD - 1};
    wh_function *function = NULL;
    wh_scope scope = wh_enter("load");
    wh_program *outer = wh_set_program(program);
    bool recording = wh_is_grad_enabled();
    wh_status status = read_function(&r, &function);
    wh_set_grad_enabled(recording);
    wh_set_program(outer);
    if (status != WH_OK) {
        const char *cause = strstr(wh_error_message(), ": ");
        wh_set_error(status == WH_ERR_MEMORY ? status : WH_ERR_VALUE, "cannot use '%s': %s", name,
                     cause ? cause + 2 : wh_error_message());
        wh_function_release(function);
    }
    wh_leave(scope, status);
    wh_program_release(program);
    wh_free(r.values);
    return status == WH_OK ? function : NULL;
}

static bool holds_a_program(const char *path)
{
    char magic[WH_WORD];
    struct stat about;
    FILE *file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    const bool holds =
        fread(magic, WH_WORD, 1, file) == 1 && memcmp(magic, WH_PROGRAM_MAGIC, WH_WORD) == 0;
    (void)fclose(file);
    return holds;
}

wh_function *wh_function_load(const char *path)
{
    wh_scope scope = wh_enter("load");
    /* Python adds the suffix to the name that it is given. A folder or an executable may well have
     * the bare name. */
    char suffixed[PATH_MAX];
    if (path && snprintf(suffixed, sizeof suffixed, "%s.wherry", path) < PATH_MAX &&
        access(suffixed, F_OK) == 0 && !holds_a_program(path))
        path = suffixed;
    wh_bytes bytes = {NULL, 0, 0};
    wh_status status = path ? wh_read_file(path, &bytes) : wh_fail(WH_ERR_VALUE, "path is NULL");
    wh_function *function =
        status == WH_OK ? wh_parse_function(bytes.data, bytes.size, path) : NULL;
    wh_free(bytes.data);
    wh_leave(scope, status);
    return function;
}
