/* A program as text. */
#include "compiler/function.h"

#include <stdarg.h>
#include <stdio.h>

typedef struct {
    char *text;
    size_t size, length;
} text_buffer;

__attribute__((format(printf, 2, 3))) static void put(text_buffer *p, const char *format, ...)
{
    size_t room = p->length < p->size ? p->size - p->length : 0;
    va_list arguments;
    va_start(arguments, format);
    p->length += (size_t)vsnprintf(room ? p->text + p->length : NULL, room, format, arguments);
    va_end(arguments);
}

static void put_type(text_buffer *p, const wh_tensor *x)
{
    put(p, "%s%s", x->flags & WH_IS_PATTERN ? "pattern" : wh_dtype_name(x->dtype), WH_SHAPE(x));
}

static void put_operand(text_buffer *p, const wh_program *program, int value)
{
    const wh_tensor *x = program->values[value];
    if (x->identity) {
        put(p, "%%%d", value);
    } else if (x->flags & WH_IS_NUMBER && x->storage) {
        put(p, "%g", wh_first_double(x));
        if (x->dtype == WH_COMPLEX128)
            put(p, "%+gj", ((const double *)wh_data(x))[1]);
    } else {
        put(p, wh_is_fixed(x) ? "constant " : "held ");
        put_type(p, x);
    }
}

static void put_definition(text_buffer *p, const wh_program *program, int first, int last)
{
    put(p, "  ");
    for (int value = first; value <= last; value++) {
        put(p, "%%%d: ", value);
        put_type(p, program->values[value]);
        put(p, value < last ? ", " : " = ");
    }
}

size_t wh_program_text(const wh_program *program, char *text, size_t size)
{
    text_buffer p = {text, text ? size : 0, 0};
    put(&p, "program {\n");
    for (int i = 0; program && i < program->input_count; i++) {
        const wh_port *port = &program->inputs[i];
        put_definition(&p, program, port->structure < 0 ? port->values : port->structure,
                       port->values);
        put(&p, "input \"%s\"\n", port->name);
    }
    for (int i = 0; program && i < program->length; i++) {
        const wh_instruction *instruction = &program->code[i];
        put_definition(&p, program, instruction->out,
                       instruction->out + wh_output_count(instruction->prim) - 1);
        put(&p, "%s(", instruction->prim->name);
        for (int j = 0; j < instruction->in_count; j++) {
            put(&p, "%s", j ? ", " : "");
            put_operand(&p, program, instruction->in[j]);
        }
        put(&p, ")%s%s\n", instruction->attr_count ? " " : "",
            instruction->attr_count
                ? wh_numbers_text(instruction->attr_count, instruction->attr).text
                : "");
    }
    put(&p, "}");
    return p.length;
}
