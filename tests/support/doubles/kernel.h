/* Between the driver's double and a kernel that was compiled for the host. A kernel's text defines
 * the fixed-width types itself, so this includes nothing. */
#ifndef DOUBLES_KERNEL_H
#define DOUBLES_KERNEL_H

enum { WARP = 32 };

typedef struct {
    unsigned group, thread;
    void (*barrier)(void);

    /* Waits for the lanes of `mask`, and returns the value that lane `from` gave. */
    unsigned long long (*shuffle)(unsigned mask, unsigned long long value, unsigned from);
} processor;

typedef struct {
    int parameters;
    unsigned long long pointers; /* a bit for each parameter that is one */
    void (*run)(const processor *on, void **parameters);
} kernel_entry;

#endif
