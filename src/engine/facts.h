/* What an operation has derived from a tensor's elements, kept with the tensor's storage until the
 * next write to it. A storage keeps a few facts, and drops the one that was used least lately.
 * Memory that can change unseen keeps none. A result must not depend on whether a fact was kept. */
#ifndef WH_ENGINE_FACTS_H
#define WH_ENGINE_FACTS_H

#include "tensor/tensor.h"

/* Names the present content of a 1-D tensor. Two names with the same bytes mean equal elements,
 * unless `serial` is 0, which is for a tensor that keeps no facts. */
typedef struct {
    int64_t serial, dtype, offset, stride, length;
} wh_content;

wh_status wh_content_of(const wh_tensor *x, wh_content *content);

/* The start of a fact: a wh_object, and what it is about. Unused words of the key are 0. */
typedef struct {
    wh_object object;
    struct wh_fact_key {
        const void *kind; /* an address of its owner's */
        wh_content contents[2];
        int64_t numbers[2];
    } key;
} wh_fact;

/* Removes the fact with that key from `x` and returns it, or NULL. So a thread has a fact to
 * itself, and may change it; meanwhile another thread makes its own. */
void *wh_take_fact(const wh_tensor *x, const struct wh_fact_key *key);

/* Takes over a fact, or NULL, whose first content is that of `x`. */
void wh_keep_fact(const wh_tensor *x, wh_fact *fact);

#endif
