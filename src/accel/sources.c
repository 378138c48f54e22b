#include "accel/sources.h"

#include "base/alloc.h"
#include "tensor/device.h"

#include <stdarg.h>
#include <stdio.h>

/* The build embeds each file as wh_text_<its stem>. */
#define DECLARE(name, variants) extern const char wh_text_##name[];
WH_SOURCES(DECLARE)
extern const char wh_text_prelude[], wh_text_arguments[], wh_text_elementwise[], wh_text_numbers[],
    wh_text_half[], wh_text_scalars[], wh_text_threefry[], wh_text_elements[], wh_text_complex[],
    wh_text_layers[], wh_text_teams[];

_Static_assert(WH_FORMULA_COUNT <= 256, "a form has a byte for a formula");
_Static_assert(WH_MAP_OPERANDS == WH_MAX_FUSED_INPUTS + 1 && WH_MAP_STEPS == WH_MAX_FUSED_STEPS,
               "a form holds any fused chain");

typedef struct {
    char *data;
    int64_t length, capacity;
    bool failed;
} text;

__attribute__((format(printf, 2, 3))) static void put(text *t, const char *format, ...)
{
    for (int needed = 0, tries = 0; !t->failed && tries < 2; tries++) {
        t->failed = wh_reserve(&t->data, &t->capacity, t->length + needed + 1, 1) != WH_OK;
        if (t->failed)
            return;
        va_list arguments;
        va_start(arguments, format);
        needed =
            vsnprintf(t->data + t->length, (size_t)(t->capacity - t->length), format, arguments);
        va_end(arguments);
        t->length += tries ? needed : 0;
    }
}

#define CONSTANT(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }

static void put_constants(text *t)
{
    static const struct {
        const char *name;
        int value;
    } constants[] = {CONSTANT(WH_BOOL),    CONSTANT(WH_UINT8),     CONSTANT(WH_INT8),
                     CONSTANT(WH_INT16),   CONSTANT(WH_INT32),     CONSTANT(WH_INT64),
                     CONSTANT(WH_FLOAT16), CONSTANT(WH_BFLOAT16),  CONSTANT(WH_FLOAT32),
                     CONSTANT(WH_FLOAT64), CONSTANT(WH_COMPLEX64), CONSTANT(WH_COMPLEX128),
                     CONSTANT(WH_SUM),     CONSTANT(WH_MAX),       CONSTANT(WH_MIN),
                     CONSTANT(WH_PRODUCT), CONSTANT(WH_ARGMAX),    CONSTANT(WH_UNIFORM),
                     CONSTANT(WH_NORMAL),  CONSTANT(WH_INTEGERS),  CONSTANT(WH_KEEP)};
    for (int i = 0; i < WH_COUNT(constants); i++)
        put(t, "#define %s %d\n", constants[i].name, constants[i].value);
    uint64_t powers = 0;
    for (int dtype = 0; dtype < WH_DTYPE_COUNT; dtype++)
        powers |= (uint64_t)wh_bits_below((int64_t)wh_dtype_size((wh_dtype)dtype)) << 4 * dtype;
    put(t, "#define WH_SIZE_POWERS 0x%" PRIx64 "\n", powers);
}

static void put_form(text *t, const wh_map_form *form)
{
    put(t, "#define IS_USED(formula) (0");
    for (int s = 0; s < form->step_count; s++)
        put(t, " | ((formula) == %d)", form->steps[s][0]);
    put(t, ")\n#define FIXED_FORM ");
    for (size_t i = 0; i < sizeof *form; i++)
        put(t, "%d,", ((const uint8_t *)form)[i]);
    put(t, "\n");
}

#define NAME(name, variants) "wherry_" #name,
#define TEXT(name, variants) wh_text_##name,

const char *wh_kernel_name(wh_source source)
{
    static const char *const names[] = {WH_SOURCES(NAME)};
    return names[source];
}

char *wh_kernel_text(const wh_variant *variant, wh_device_kind kind, bool has_float64)
{
    static const char *const bodies[] = {WH_SOURCES(TEXT)};
    text t = {0};
    put(&t,
        "#define %s\n#define WH_HAS_DOUBLE %d\n#define NAME %s\n#define DTYPE %d\n#define VECTOR "
        "%d\n",
        kind == WH_CUDA ? "WH_CUDA" : "WH_OPENCL", has_float64, wh_kernel_name(variant->source),
        variant->dtype, variant->vector);
    put_constants(&t);
    if (variant->form)
        put_form(&t, variant->form);
    put(&t, "%s%s%s%s", wh_text_prelude, wh_text_arguments, wh_text_elementwise, wh_text_numbers);
    if (variant->source == WH_SOURCE_map || variant->source == WH_SOURCE_generate)
        put(&t, "%s%s%s%s", wh_text_half, wh_text_scalars, wh_text_elements,
            variant->source == WH_SOURCE_map ? wh_text_complex : wh_text_threefry);
    if (variant->source >= WH_SOURCE_softmax)
        put(&t, "%s%s", wh_text_layers, wh_text_teams);
    put(&t, "%s", bodies[variant->source]);
    if (t.failed)
        wh_free(t.data);
    return t.failed ? NULL : t.data;
}
