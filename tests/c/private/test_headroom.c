/* Results that are too large for the memory that is left. The system's files are stand-ins, so the
 * test takes little memory itself. */
#include "../check.h"
#include "base/alloc.h"
#include "base/parallel.h"
#include "base/system_limits.h"

#include <stdlib.h>

#define MB ((int64_t)1 << 20)
#define MEMINFO(available, swap)                                                                   \
    "/proc/meminfo", "MemTotal: 99999999 kB\nMemFree: 1 kB\nMemAvailable:   " #available           \
                     " kB\nSwapTotal: 7 kB\nSwapFree: " #swap " kB\n"
#define FILES(...) (files = (const char *const[]){__VA_ARGS__, NULL})

static const char *const *files; /* paths and contents, in turn */

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
FILE *fopen(const char *restrict path, const char *restrict mode)
{
    (void)mode;
    for (const char *const *file = files; file && *file; file += 2)
        if (strcmp(file[0], path) == 0)
            return fmemopen((void *)file[1], strlen(file[1]), "r");
    return NULL;
}

static void the_machine_has_its_available_memory_and_its_swap(void)
{
    FILES(MEMINFO(3072, 1024), "/proc/self/cgroup", "0::/\n");
    CHECK(wh_available_memory() == 4 * MB && wh_cgroup_memory_limit() == INT64_MAX);
    CHECK(setenv("WHERRY_OVERCOMMIT", "1", 1) == 0 && wh_available_memory() == INT64_MAX);
    CHECK(unsetenv("WHERRY_OVERCOMMIT") == 0);
    FILES("/proc/meminfo", "MemTotal: 5 kB\nSwapFree: 0 kB\n");
    CHECK(wh_available_memory() == INT64_MAX);
    files = NULL;
    CHECK(wh_available_memory() == INT64_MAX);
}

static void the_tightest_group_above_the_process_counts(void)
{
    FILES(MEMINFO(999999, 0), "/proc/self/cgroup", "0::/pod/job/task\n",
          "/sys/fs/cgroup/pod/job/task/memory.max", "max\n", "/sys/fs/cgroup/pod/job/memory.max",
          "8000\n", "/sys/fs/cgroup/pod/job/memory.current", "1000\n",
          "/sys/fs/cgroup/pod/memory.max", "9000\n", "/sys/fs/cgroup/pod/memory.current", "8500\n",
          "/sys/fs/cgroup/pod/memory.stat", "anon 7\ninactive_file 20\nactive_file 3\n");
    CHECK(wh_available_memory() == 523 && wh_cgroup_memory_limit() == 8000);
    FILES("/proc/self/cgroup", "0::/\n", "/sys/fs/cgroup/memory.max", "4096\n");
    CHECK(wh_available_memory() == 4096);
    files = NULL;
}

static void the_tightest_cpu_quota_counts_in_either_version(void)
{
    FILES("/proc/self/cgroup", "0::/pod/job\n", "/sys/fs/cgroup/pod/job/cpu.max", "max 100000\n",
          "/sys/fs/cgroup/pod/cpu.max", "125000 50000\n", "/sys/fs/cgroup/cpu.max",
          "800000 100000\n");
    CHECK(wh_cgroup_cores() == 3);
    FILES("/proc/self/cgroup", "5:cpuset:/\n4:cpuacct,cpu:/docker/abc\n",
          "/sys/fs/cgroup/cpu/docker/cpu.cfs_quota_us", "-1\n",
          "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n", "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
          "100000\n");
    CHECK(wh_cgroup_cores() == 1);
    CHECK(unsetenv("WHERRY_OVERSUBSCRIBE") == 0 && wh_set_num_threads(8) == WH_OK);
    CHECK(wh_get_num_threads() == 8 && wh_running_threads() == 1);
    FILES("/proc/self/cgroup", "5:cpuset:/\n", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n",
          "/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    CHECK(wh_cgroup_cores() == INT64_MAX);
    files = NULL;
}

static void a_container_of_the_first_version_shows_its_group_at_the_top(void)
{
    FILES("/proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n0::/\n",
          "/sys/fs/cgroup/memory/docker/memory.limit_in_bytes", "9223372036854771712\n",
          "/sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n",
          "/sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n",
          "/sys/fs/cgroup/memory/memory.stat",
          "active_file 1\ntotal_inactive_file 200\ntotal_active_file 100\n");
    CHECK(wh_available_memory() == 2300 && wh_cgroup_memory_limit() == 5000);
    files = NULL;
}

static wh_tensor *dense_megabytes(int64_t count)
{
    return wh_to_dense(wh_sparse_coo(matrix(2, INDEX(0, 0)), FLOATS(1), 2,
                                     (int64_t[]){count, MB / (int64_t)sizeof(float)}));
}

static void a_result_that_does_not_fit_is_an_error(void)
{
    FILES(MEMINFO(61440, 0));
    CHECK(!dense_megabytes(64) && failed_with(WH_ERR_MEMORY, "to_dense: not enough memory"));
    CHECK(wh_need_room(64 * MB) && failed_with(WH_ERR_MEMORY, "67108864 bytes"));
    CHECK(HOLDS(wh_sum(dense_megabytes(20), 0, NULL, false), 1));
    files = NULL;
}

/* Under AddressSanitizer blocks are malloc's, and are not followed. */
static void blocks_count_before_they_are_written(void)
{
#ifndef __SANITIZE_ADDRESS__
    FILES(MEMINFO(81920, 0));
    char *first = wh_alloc(40, MB);
    CHECK(first && !wh_alloc(40, MB) && failed_with(WH_ERR_MEMORY, "cannot allocate"));
    if (first)
        memset(first, 1, 40 * MB);
    char *second = wh_alloc(40, MB); /* the stand-in's figure has not fallen */
    CHECK(second && first && first[40 * MB - 1] == 1);
    wh_free(first);
    wh_free(second);
    files = NULL;
#endif
}

int main(void)
{
    CHECK(unsetenv("WHERRY_OVERCOMMIT") == 0);
    run(the_machine_has_its_available_memory_and_its_swap);
    run(the_tightest_group_above_the_process_counts);
    run(a_container_of_the_first_version_shows_its_group_at_the_top);
    run(the_tightest_cpu_quota_counts_in_either_version);
    run(blocks_count_before_they_are_written);
    run(a_result_that_does_not_fit_is_an_error);
    return failures != 0;
}
