/* Which nodes a pass visits, and in what order. */
#include "autograd/pass.h"

#include "base/alloc.h"
#include "ops/ops.h"

static wh_status push(wh_pass *p, wh_node *node)
{
    WH_TRY(wh_reserve(&p->heap, &p->heap_capacity, p->heap_count + 1, sizeof(wh_node *)));
    int64_t i = p->heap_count++;
    for (; i > 0 && p->heap[(i - 1) / 2]->order < node->order; i = (i - 1) / 2)
        p->heap[i] = p->heap[(i - 1) / 2];
    p->heap[i] = node;
    return WH_OK;
}

static wh_node *pop(wh_pass *p)
{
    wh_node *top = p->heap[0];
    wh_node *moved = p->heap[--p->heap_count];
    int64_t i = 0;
    for (int64_t child = 1; child < p->heap_count; i = child, child = 2 * i + 1) {
        child += child + 1 < p->heap_count && p->heap[child + 1]->order > p->heap[child]->order;
        if (p->heap[child]->order <= moved->order)
            break;
        p->heap[i] = p->heap[child];
    }
    p->heap[i] = moved;
    return top;
}

static wh_node *operand_node(const wh_node *node, int i)
{
    return node->saved[i].tensor->node;
}

static wh_status collect(wh_pass *p)
{
    while (p->heap_count > 0) {
        wh_node *node = pop(p);
        if (p->count > 0 && p->visits[p->count - 1].node == node) {
            p->visits[p->count - 1].terms.uses++;
            continue;
        }
        WH_TRY(wh_reserve(&p->visits, &p->capacity, p->count + 1, sizeof(wh_visit)));
        p->visits[p->count++] = (wh_visit){.node = wh_object_retain(node), .terms.uses = 1};
        for (int i = 0; i < node->in_count; i++)
            if (operand_node(node, i))
                WH_TRY(push(p, operand_node(node, i)));
    }
    p->collected = true;
    return WH_OK;
}

wh_visit *wh_find_visit(const wh_pass *p, const wh_node *node)
{
    for (int64_t low = 0, high = p->count; node && low < high;) {
        wh_visit *v = &p->visits[(low + high) / 2];
        if (v->node == node)
            return v;
        if (v->node->order > node->order)
            low = v - p->visits + 1;
        else
            high = v - p->visits;
    }
    return NULL;
}

wh_visit *wh_needed_operand(const wh_pass *p, const wh_node *node, int i)
{
    wh_visit *v = wh_find_visit(p, operand_node(node, i));
    return v && v->needed ? v : NULL;
}

bool wh_node_runs(const wh_pass *p, const wh_node *node)
{
    for (int i = 0; i < node->in_count; i++)
        if (wh_needed_operand(p, node, i))
            return true;
    return false;
}

wh_status wh_start_pass(wh_pass *p, int count, wh_tensor *const *outputs)
{
    static _Atomic uint64_t passes;
    p->number = ++passes;
    WH_TRY(wh_need_list(count, outputs, "outputs"));
    for (int i = 0; i < count; i++) {
        if (!outputs[i])
            return wh_failure();
        const wh_tensor *y = wh_tracked(outputs[i]);
        if (wh_needs_grad(y))
            WH_TRY(push(p, y->node));
    }
    return collect(p);
}

void wh_finish_pass(wh_pass *p)
{
    for (int64_t i = 0; i < p->count; i++) {
        wh_free_terms(&p->visits[i].terms);
        wh_object_release(p->visits[i].node);
    }
    wh_free(p->visits);
    wh_free(p->heap);
}
