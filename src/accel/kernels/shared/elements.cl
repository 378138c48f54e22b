/* Elements of any dtype, to and from T, by the rules of a cast. */
#if IS_INTEGER
#define FROM_REALS(x, y) saturate((wh_wide)(x), SMALLEST, LARGEST)
#define TO_INTEGER(a, low, high) (a)
#else
#define FROM_REALS(x, y) pair((R)(x), (R)(y))
#define TO_INTEGER(a, low, high) saturate((wh_wide)REAL(a), low, high)
#endif

#if WH_HAS_DOUBLE && DTYPE != WH_FLOAT32
#define TO_FLOAT(a) wh_narrow_to_odd((double)REAL(a))
#else
#define TO_FLOAT(a) ((float)REAL(a))
#endif

typedef union {
    wh_bits bits;
    wh_wide parts[2];
} doubles;

WH_INLINE T decode(int dtype, wh_bits bits)
{
    doubles d;
    d.bits = bits;
    float single = wh_bits_float((uint32_t)bits.low);
    switch (dtype) {
    case WH_BOOL:
        return pair(bits.low != 0, 0);
    case WH_UINT8:
        return pair((uint8_t)bits.low, 0);
    case WH_INT8:
        return pair((int8_t)bits.low, 0);
    case WH_INT16:
        return pair((int16_t)bits.low, 0);
    case WH_INT32:
        return pair((int32_t)bits.low, 0);
    case WH_INT64:
        return pair((int64_t)bits.low, 0);
    case WH_FLOAT16:
        return FROM_REALS(wh_from_float16((uint16_t)bits.low), 0);
    case WH_BFLOAT16:
        return FROM_REALS(wh_from_bfloat16((uint16_t)bits.low), 0);
    case WH_FLOAT32:
        return FROM_REALS(single, 0);
    case WH_COMPLEX64:
        return FROM_REALS(single, wh_bits_float((uint32_t)(bits.low >> 32)));
    default:
        return FROM_REALS(d.parts[0], dtype == WH_FLOAT64 ? 0 : d.parts[1]);
    }
}

WH_INLINE wh_bits encode(int dtype, T a)
{
    doubles d;
    d.bits.high = 0;
    switch (dtype) {
    case WH_BOOL:
        d.bits.low = REAL(a) != 0 || IMAGINARY(a) != 0;
        break;
    case WH_UINT8:
        d.bits.low = TO_INTEGER(a, 0, 255);
        break;
    case WH_INT8:
        d.bits.low = TO_INTEGER(a, -128, 127);
        break;
    case WH_INT16:
        d.bits.low = TO_INTEGER(a, -32768, 32767);
        break;
    case WH_INT32:
        d.bits.low = TO_INTEGER(a, -2147483647 - 1, 2147483647);
        break;
    case WH_INT64:
        d.bits.low = TO_INTEGER(a, SMALLEST, LARGEST);
        break;
    case WH_FLOAT16:
        d.bits.low = wh_to_float16(TO_FLOAT(a));
        break;
    case WH_BFLOAT16:
        d.bits.low = wh_to_bfloat16(TO_FLOAT(a));
        break;
    case WH_FLOAT32:
    case WH_COMPLEX64:
        d.bits.low =
            (uint64_t)wh_float_bits((float)IMAGINARY(a)) << 32 | wh_float_bits((float)REAL(a));
        break;
    default:
        d.parts[0] = (wh_wide)REAL(a);
        d.parts[1] = (wh_wide)IMAGINARY(a);
    }
    return d.bits;
}

#define SIZE_OF(dtype) (1 << ((uint64_t)WH_SIZE_POWERS >> 4 * (dtype)&15))

WH_INLINE T load(int dtype, GLOBAL const char *data, int64_t i)
{
    wh_bits bits = {0, 0};
    if (SIZE_OF(dtype) == 4)
        bits.low = ((GLOBAL const uint32_t *)data)[i];
    else if (SIZE_OF(dtype) == 8)
        bits.low = ((GLOBAL const uint64_t *)data)[i];
    else if (SIZE_OF(dtype) == 1)
        bits.low = ((GLOBAL const uint8_t *)data)[i];
    else if (SIZE_OF(dtype) == 2)
        bits.low = ((GLOBAL const uint16_t *)data)[i];
    else
        bits = ((GLOBAL const wh_bits *)data)[i];
    return decode(dtype, bits);
}

WH_INLINE void store(int dtype, GLOBAL char *data, int64_t i, T value)
{
    wh_bits bits = encode(dtype, value);
    if (SIZE_OF(dtype) == 4)
        ((GLOBAL uint32_t *)data)[i] = (uint32_t)bits.low;
    else if (SIZE_OF(dtype) == 8)
        ((GLOBAL uint64_t *)data)[i] = bits.low;
    else if (SIZE_OF(dtype) == 1)
        ((GLOBAL uint8_t *)data)[i] = (uint8_t)bits.low;
    else if (SIZE_OF(dtype) == 2)
        ((GLOBAL uint16_t *)data)[i] = (uint16_t)bits.low;
    else
        ((GLOBAL wh_bits *)data)[i] = bits;
}

/* What storing `value` and loading it again would give. */
WH_INLINE T rounded(int dtype, T value)
{
    return dtype == DTYPE ? value : decode(dtype, encode(dtype, value));
}
