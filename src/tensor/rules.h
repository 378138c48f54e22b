/* What the kernel `descend` takes. Each rule is the `update` of the optimizer of its name. */
#ifndef WH_TENSOR_RULES_H
#define WH_TENSOR_RULES_H

#include "base/util.h"

/* clang-format off */
/* A rule's name, the tensors of its state, and whether a count of steps follows them. */
#define WH_RULES(X)                                                                                \
    X(sgd, 0, false)                                                                               \
    X(momentum, 1, false) /* settings: momentum, rescale_grad, use_nesterov */                     \
    X(adagrad, 1, false)  /* epsilon */                                                            \
    X(rowwise, 1, false)  /* epsilon; its state has one element for each row */                    \
    X(rmsprop, 3, false)  /* rho, epsilon, momentum, centered */                                   \
    X(adadelta, 2, false) /* rho, epsilon */                                                       \
    X(adamax, 2, true)    /* beta1, beta2, epsilon */                                              \
    X(adam, 2, true)      /* likewise */                                                           \
    X(amsgrad, 3, true)   /* likewise */                                                           \
    X(lamb, 2, true)      /* likewise, and its own decay */
/* clang-format on */

#define WH_RULE_NAME(name, tensors, counts) WH_RULE_##name,
enum { WH_RULES(WH_RULE_NAME) WH_RULE_COUNT };

/* The attributes, bit for bit. `decay` times a value joins its gradient; `shrink` then scales it.
 */
typedef struct {
    int64_t rule;
    double rate, decay, shrink, settings[4];
} wh_descent;

/* The operands. The values stand in for absent master weights, and the gradient for absent rows. */
enum { WH_DESCENT_VALUES, WH_DESCENT_MASTER, WH_DESCENT_GRAD, WH_DESCENT_ROWS, WH_DESCENT_STATE };

#endif
