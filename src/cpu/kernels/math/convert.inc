/* Conversions between T and every dtype. */
#define LOOP(name, To, From, expression)                                                           \
    static void FN(name)(void *restrict to, const void *restrict from, int64_t count)              \
    {                                                                                              \
        for (int64_t i = 0; i < count; i++) {                                                      \
            From v = ((const From *)from)[i];                                                      \
            ((To *)to)[i] = (To)(expression);                                                      \
        }                                                                                          \
    }

#ifdef IS_INTEGER
#define TO_INTEGER(v, low, high) (v)
#else
#define TO_INTEGER(v, low, high) saturate((double)(v), low, high)
#endif
#define TO_FLOAT(v) (sizeof(T) == sizeof(float) ? (float)(v) : wh_narrow_to_odd((double)(v)))

/* clang-format off */
LOOP(from_bool, T, uint8_t, v != 0)      LOOP(to_bool, uint8_t, T, v != 0)
LOOP(from_u8, T, uint8_t, v)             LOOP(to_u8, uint8_t, T, TO_INTEGER(v, 0, UINT8_MAX))
LOOP(from_i8, T, int8_t, v)              LOOP(to_i8, int8_t, T, TO_INTEGER(v, INT8_MIN, INT8_MAX))
LOOP(from_i16, T, int16_t, v)            LOOP(to_i16, int16_t, T, TO_INTEGER(v, INT16_MIN, INT16_MAX))
LOOP(from_i32, T, int32_t, v)            LOOP(to_i32, int32_t, T, TO_INTEGER(v, INT32_MIN, INT32_MAX))
                                         LOOP(to_i64, int64_t, T, TO_INTEGER(v, INT64_MIN, INT64_MAX))
LOOP(from_f16, T, uint16_t, wh_from_float16(v))   LOOP(to_f16, uint16_t, T, wh_to_float16(TO_FLOAT(v)))
LOOP(from_bf16, T, uint16_t, wh_from_bfloat16(v)) LOOP(to_bf16, uint16_t, T, wh_to_bfloat16(TO_FLOAT(v)))
LOOP(to_f32, float, T, v)                LOOP(to_f64, double, T, v)
LOOP(to_c64, float _Complex, T, v)       LOOP(to_c128, double _Complex, T, v)

static const conversions FN(table)[] = {{
    .from = {FN(from_bool), FN(from_u8), FN(from_i8), FN(from_i16), FN(from_i32), NULL,
             FN(from_f16), FN(from_bf16)},
    .to = {FN(to_bool), FN(to_u8), FN(to_i8), FN(to_i16), FN(to_i32), FN(to_i64),
           FN(to_f16), FN(to_bf16), FN(to_f32), FN(to_f64), FN(to_c64), FN(to_c128)},
}};
/* clang-format on */

#undef LOOP
#undef TO_INTEGER
#undef TO_FLOAT
