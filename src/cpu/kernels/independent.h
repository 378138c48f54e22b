/* Goes before a loop whose turns share no memory, so that it is vectorised without checks. */
#ifndef WH_CPU_INDEPENDENT_H
#define WH_CPU_INDEPENDENT_H

#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#endif
