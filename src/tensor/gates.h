/* The kernel `gate`, which lets some elements of a float32 tensor pass and notes which, a bit each.
 * The order of the bits is the kernel's own. */
#ifndef WH_TENSOR_GATES_H
#define WH_TENSOR_GATES_H

/* Its variants. The first two take x and give the result and the bits; the third takes both. */
enum { WH_GATE_POSITIVE, WH_GATE_AT_RANDOM, WH_GATE_AS_NOTED };

/* Its attributes, each a float64's bits: the factor of what passes, and the chance of not passing.
 */
enum { WH_GATE_SCALE, WH_GATE_P, WH_GATE_ATTRS };

/* The bits are int32 words, for a whole number of blocks of so many elements. */
enum { WH_GATE_BLOCK = 512 };

#endif
