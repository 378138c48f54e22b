/* Primitives, and wh_apply, which they all go through.
 *
 * wh_apply checks a call with the shape rule, then runs it or, while the thread has a current
 * program, appends it there; and records it on the tape if an operand needs a gradient. The shape
 * rule must check everything that the kernel trusts, attributes too, since a program may come
 * from a file. A primitive's name and attributes are part of the saved format. */
#ifndef WH_ENGINE_PRIMITIVE_H
#define WH_ENGINE_PRIMITIVE_H

#include "tensor/device.h"
#include "tensor/scope.h"

enum { WH_ANY = -1, WH_MAX_OUTPUTS = 4 };

/* Sets of operands, as bit masks. Bit 15 stands for operand 15 and all later ones. */
enum {
    WH_0 = 1,
    WH_1 = 2,
    WH_2 = 4,
    WH_3 = 8,
    WH_4 = 16,
    WH_ALL = 0xffff,
    WH_OUT = 1 << 16,
    WH_OUT_1 = 1 << 17
};

static inline bool wh_in_set(unsigned set, int operand)
{
    return set >> (operand < 15 ? operand : 15) & 1;
}

struct wh_op;

typedef struct wh_prim {
    const char *name;
    int inputs, attrs; /* how many, or WH_ANY */
    int extra_outputs; /* only the first output has a gradient */

    unsigned patterns; /* these are patterns; the others are dense */
    unsigned meta;     /* only their shapes are read */
    unsigned strided;  /* accepted with any strides; the others are made contiguous first */
    unsigned uniform;  /* taken contiguous, or with all strides 0 */
    unsigned widened;  /* cast to their compute dtype; the result is cast back */
    unsigned reuses;   /* the result may take the memory of one of these */
    unsigned writes;   /* changed in place; such a primitive has no output */
    bool view;         /* the result shares the memory of operand 0 */
    bool alias;        /* likewise, but they do not share a history */
    bool random;
    bool unshared;   /* a host step whose result reaches users, and so is never memoized */
    bool compressed; /* a host step that does not need its patterns' `axes` filled */

    /* Whether the CPU's kernel takes the `widened` operands of this call as they are. May be NULL.
     */
    bool (*takes_narrow)(const wh_call *call);

    /* Sets each output's dtype and shape, with WH_UNKNOWN for a size that depends on data. It
     * may also choose the call's `variant`. */
    wh_status (*infer)(wh_call *call);

    /* The ways to compute. `kernel` is a device's.
     * `host` reads its operands on the host, wherever they are, and gives the outputs their data.
     * `run` touches no element itself. */
    wh_kernel kernel;
    int variant;
    wh_status (*host)(const wh_call *call);
    wh_status (*run)(const wh_call *call);

    /* The composition calls other operations, which are not recorded, and may read every size. It
     * returns the first output, and gives any other its data with wh_tensor_share.
     *
     * Beside a `kernel` it is the fallback, and so the kernel's oracle. The kernel runs where the
     * place has it and `accepts`, if there is one, is true of the call. Beside `host` it serves
     * accelerators. It gets its operands in their own dtypes. */
    wh_tensor *(*compose)(const wh_call *call);
    bool (*accepts)(const wh_call *call);

    /* The gradient in operand `arg`, one of `grads`, from that of the result. The tape sums it down
     * to the operand's shape and casts it. The rule calls operations, and reads no data and no
     * size, so it serves every device and mode. Only those in saves[arg] still have data. */
    unsigned grads;
    unsigned saves[3];
    unsigned (*saved_for)(const struct wh_op *op, int arg); /* instead, if that varies */
    bool reads_once; /* the rule passes `g` to one operation, which may then overwrite it */
    bool overwrites; /* the same, for operand 0 alone, whose turn is then the last */
    wh_tensor *(*grad)(const wh_call *call, wh_tensor *g, int arg);

    /* Instead of `grad`, for gradients that share work: sets grads[i] for each operand in the set
     * `needed`, and perhaps for others. */
    wh_status (*all_grads)(const wh_call *call, wh_tensor *g, unsigned needed, wh_tensor **grads);

    /* For a result that is a small part of operand 0: adds `g` to that operand's gradient so far,
     * `total`, in place. That has any strides and the dtype of `g`. Used only when the backward
     * pass is not recorded. May be NULL. */
    wh_status (*add_grad)(const wh_call *call, wh_tensor *g, wh_tensor *total);
} wh_prim;

typedef struct wh_prim_entry {
    const wh_prim *prim;
    struct wh_prim_entry *next;
} wh_prim_entry;

void wh_register_prim(wh_prim_entry *entry);
const wh_prim *wh_find_prim(const char *name);
const wh_prim_entry *wh_registered_prims(void);

/* Makes every primitive that has a composition run it, in all threads, and returns the previous
 * setting. WHERRY_COMPOSE=1 starts with it on. */
bool wh_force_composition(bool forced);

/* Defines wh_prim_<id>, and makes its name known to wh_find_prim. */
#define WH_PRIMITIVE(id, ...)                                                                      \
    const wh_prim wh_prim_##id = {.name = #id, __VA_ARGS__};                                       \
    __attribute__((constructor)) static void register_##id(void)                                   \
    {                                                                                              \
        static wh_prim_entry entry = {&wh_prim_##id, NULL};                                        \
        wh_register_prim(&entry);                                                                  \
    }                                                                                              \
    extern const wh_prim wh_prim_##id

/* The same, but not registered, as for a step inside a composition or a `run`. No file can name it,
 * so its shape rule may trust its caller. */
#define WH_PRIVATE_PRIMITIVE(id, ...) static const wh_prim wh_prim_##id = {.name = #id, __VA_ARGS__}

static inline int wh_output_count(const wh_prim *prim)
{
    return prim->writes ? 0 : 1 + prim->extra_outputs;
}

typedef struct wh_op {
    const wh_prim *prim;
    wh_tensor *const *in;
    int in_count;
    const int64_t *attr;
    int attr_count;
} wh_op;

/* WH_OP(sum, WH_IN(x), WH_ATTR(0, 1)) is a pointer to an operation. */
#define WH_LIST(type, ...)                                                                         \
    (type[]){__VA_ARGS__}, (int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define WH_IN(...) WH_LIST(wh_tensor *, __VA_ARGS__)
#define WH_ATTR(...) WH_LIST(int64_t, __VA_ARGS__)
#define WH_NO_ATTR NULL, 0
#define WH_OP(id, ...) (&(wh_op){&wh_prim_##id, __VA_ARGS__})
#define WH_APPLY(id, ...) wh_apply(WH_OP(id, __VA_ARGS__))

/* The only output. Like every operation's result, it belongs to the open scope. */
wh_tensor *wh_apply(const wh_op *op);

/* All the outputs, likewise. They are NULL after a failure. */
wh_status wh_apply_all(const wh_op *op, wh_tensor **out);

/* The same, but the outputs are owned. The first may take the memory of `donated`, an operand. */
wh_status wh_apply_owned(const wh_op *op, const wh_tensor *donated, wh_tensor **out);

/* Runs only the shape rule of a one-output operation, into `out`. */
wh_status wh_infer(const wh_op *op, wh_tensor *out);

/* The dtype that an elementwise operation computes in; WH_AUTO for any other. */
wh_dtype wh_compute_dtype_of(const wh_op *op);

/* The shape rule of a result like operand 0, and that of a write which needs no check. */
wh_status wh_infer_same(wh_call *call);
wh_status wh_infer_nothing(wh_call *call);

/* The `run` of a primitive whose result is operand 0. */
wh_status wh_share_operand(const wh_call *call);

/* The gradient rule that leaves summing and casting to the tape. */
wh_tensor *wh_pass_grad(const wh_call *call, wh_tensor *g, int arg);

#endif
