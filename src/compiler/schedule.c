/* Scheduling to save memory: an instruction is delayed while others still read its operands and
 * none needs its result. That shortens the result's lifetime, and lengthens no operand's. */
#include "compiler/function.h"

typedef struct {
    int *allocated; /* for each value, whether the run allocates its memory */
    int *last_read; /* of each value; -1 until the backward walk meets one */
    int *first_use;
    int *waiting, *next; /* for each instruction, a list of those that move to just after it */
} scheduler;

static void find_allocated(const scheduler *s, const wh_program *program)
{
    for (int number = 0; number < program->length; number++) {
        const wh_instruction *at = &program->code[number];
        for (int i = 0; i < wh_output_count(at->prim); i++)
            s->allocated[at->out + i] = !at->prim->view || s->allocated[at->in[0]];
    }
}

/* The last instruction that `number` may move after, up to `limit`. Random draws do not move. */
static int latest_place(const scheduler *s, const wh_instruction *instruction, int number,
                        int limit)
{
    const wh_prim *prim = instruction->prim;
    if (prim->writes || prim->random || prim->view)
        return number;
    for (int i = 0; i < wh_output_count(prim); i++)
        limit = (int)wh_min64(limit, s->first_use[instruction->out + i] - 1);
    for (int i = 0; i < instruction->in_count; i++)
        if (s->allocated[instruction->in[i]] && !wh_in_set(prim->meta, i))
            limit = (int)wh_min64(limit, s->last_read[instruction->in[i]]);
    return (int)wh_max64(limit, number);
}

static void find_places(const scheduler *s, const wh_program *program)
{
    for (int i = 0; i < program->length; i++)
        s->waiting[i] = -1;
    for (int i = program->length - 1, limit = i; i >= 0; i--) {
        const wh_instruction *instruction = &program->code[i];
        int place = latest_place(s, instruction, i, limit);
        /* Of those that share a place, the one that was there already goes first. */
        int *link = place == i ? &s->waiting[i] : &s->next[place];
        if (place > i && s->waiting[place] != place)
            link = &s->waiting[place];
        s->next[i] = *link;
        *link = i;
        limit = instruction->prim->writes ? i - 1 : limit;
        for (int j = 0; j < instruction->in_count; j++) {
            s->first_use[instruction->in[j]] = i;
            if (s->last_read[instruction->in[j]] < 0 && !wh_in_set(instruction->prim->meta, j))
                s->last_read[instruction->in[j]] = i;
        }
    }
}

wh_status wh_schedule(wh_body *body)
{
    wh_program *program = body->program;
    scheduler s = {wh_per_value(program, false), wh_per_value(program, -1),
                   wh_per_value(program, program->length), wh_scratch(program->length, sizeof(int)),
                   wh_scratch(program->length, sizeof(int))};
    wh_instruction *code = wh_scratch(program->length, sizeof *code);
    if (!s.allocated || !s.last_read || !s.first_use || !s.waiting || !s.next || !code)
        return WH_ERR_MEMORY;
    find_allocated(&s, program);
    find_places(&s, program);
    for (int place = 0, count = 0; place < program->length; place++)
        for (int i = s.waiting[place]; i >= 0; i = s.next[i])
            code[count++] = program->code[i];
    for (int i = 0; i < program->length; i++)
        program->code[i] = code[i];
    return WH_OK;
}
