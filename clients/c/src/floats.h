/* Floats as fixed-point numbers with 24 bits after the point, by shifts alone. A float has 32 or 64 bits. */
#ifndef TD_FLOATS_H
#define TD_FLOATS_H

#include "base.h"

TD_INLINE int td_mantissa_bits(int bits) { return bits == 32 ? 23 : 52; }

TD_INLINE int td_exponent_bias(int bits) { return bits == 32 ? 127 : 1023; }

TD_INLINE int td_power(int bits, uint64_t value) {
    return (int)(value >> td_mantissa_bits(bits) & (uint64_t)(2 * td_exponent_bias(bits) + 1)) - td_exponent_bias(bits);
}

/* Cuts towards zero. A float of 2^too_large or more, or one that is no number, gives zero. */
TD_INLINE int64_t td_to_fixed(int bits, uint64_t value, int too_large) {
    int power = td_power(bits, value);
    if (power < -24 || power >= too_large) return 0;
    int64_t size = (int64_t)((value << (63 - td_mantissa_bits(bits)) | (uint64_t)1 << 63) >> (39 - power));
    return value >> (bits - 1) & 1 ? -size : size;
}

TD_INLINE uint64_t td_from_fixed(int bits, int64_t x) {
    if (x == 0) return 0;
    int length = td_abs_bitlen(x);
    uint64_t fraction = td_abs(x) << (64 - length) << 1 >> (64 - td_mantissa_bits(bits));
    return (uint64_t)(x < 0) << (bits - 1) | (uint64_t)(length - 25 + td_exponent_bias(bits)) << td_mantissa_bits(bits) |
           fraction;
}

#endif
