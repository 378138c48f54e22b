/* One copy of TEMPLATE; see each_dtype.inc. */
#include TEMPLATE /* NOLINT(bugprone-suspicious-include): a kernel may be its own template */

#undef SUFFIX
#undef T
#undef U
#undef ACC
#undef M
#undef IS_INTEGER
#undef IS_REAL
#undef IS_COMPLEX
