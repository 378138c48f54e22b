/* The system's limits on memory and processor time. Linux overcommits memory, and kills the process
 * that touches too much, so the allocator asks first. */
#ifndef WH_BASE_SYSTEM_LIMITS_H
#define WH_BASE_SYSTEM_LIMITS_H

#include <stdint.h>

/* The bytes that the process can still fill: the machine's available memory and free swap, or what
 * a control group's limit leaves, if that is less. INT64_MAX if the system does not say, or under
 * WHERRY_OVERCOMMIT=1. Cost: a few small files are read. */
int64_t wh_available_memory(void);

/* The lowest limit of the process's control groups, or INT64_MAX. */
int64_t wh_cgroup_memory_limit(void);

/* The lowest CPU quota of those groups, in cores and rounded up, or INT64_MAX. */
int64_t wh_cgroup_cores(void);

#endif
