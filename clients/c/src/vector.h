/* Eight 16-bit lanes, on the processors that always have them: x86-64, arm64, and WebAssembly with SIMD. */
#ifndef TD_VECTOR_H
#define TD_VECTOR_H

#include "base.h"

#if defined(TD_BUILTINS) && (defined(__SSE2__) || defined(__wasm_simd128__) || (defined(__aarch64__) && defined(__AARCH64EL__)))
#define TD_VECTORS 1

typedef uint16_t td_lanes8 __attribute__((vector_size(16)));
typedef int16_t td_signed8 __attribute__((vector_size(16)));

TD_INLINE td_lanes8 td_lanes_load(const void *from) {
    td_lanes8 lanes;
    TD_MEMCPY(&lanes, from, sizeof lanes);
    return lanes;
}

TD_INLINE void td_lanes_store(void *to, td_lanes8 lanes) { TD_MEMCPY(to, &lanes, sizeof lanes); }

TD_INLINE td_lanes8 td_splat(unsigned value) {
    uint16_t v = (uint16_t)value;
    return (td_lanes8){v, v, v, v, v, v, v, v};
}

/* All ones where a is greater, as signed numbers. */
TD_INLINE td_lanes8 td_greater(td_lanes8 a, td_lanes8 b) { return (td_lanes8)((td_signed8)a > (td_signed8)b); }

TD_INLINE td_lanes8 td_choose(td_lanes8 mask, td_lanes8 yes, td_lanes8 no) { return (mask & yes) | (~mask & no); }

#if defined(__SSE2__)
#include <emmintrin.h>
#define TD_SHIFT_LANES_UP(v, n) ((td_lanes8)_mm_slli_si128((__m128i)(v), 2 * (n)))

/* Counts the lanes of two masks that are all ones. They come after all that are zero. */
TD_INLINE unsigned td_count_trailing(td_lanes8 low, td_lanes8 high) {
    return 16 - (unsigned)td_lowest_bit((unsigned)_mm_movemask_epi8(_mm_packs_epi16((__m128i)low, (__m128i)high)) | 0x10000u);
}

/* Shifts each lane, of at most 11 bits, by its own count of at most 64. */
TD_INLINE td_lanes8 td_shift_each(td_lanes8 value, td_lanes8 count) {
    /* The factor is 2 to the power of 11 less the count, made as the exponent of a float. */
    td_lanes8 exponent = (127 + 11 - count) << 7;
    __m128i low = _mm_cvttps_epi32((__m128)_mm_unpacklo_epi16(_mm_setzero_si128(), (__m128i)exponent));
    __m128i high = _mm_cvttps_epi32((__m128)_mm_unpackhi_epi16(_mm_setzero_si128(), (__m128i)exponent));
    return (td_lanes8)_mm_mulhi_epu16((__m128i)(value << 5), _mm_packs_epi32(low, high));
}
#elif defined(__wasm_simd128__)
#include <wasm_simd128.h>
#define TD_SHIFT_LANES_UP(v, n)                                                                                                  \
    ((td_lanes8)wasm_i16x8_shuffle((v128_t)td_splat(0), (v128_t)(v), 8 - (n), 9 - (n), 10 - (n), 11 - (n), 12 - (n), 13 - (n),   \
                                   14 - (n), 15 - (n)))

TD_INLINE unsigned td_count_trailing(td_lanes8 low, td_lanes8 high) {
    return 16 - (unsigned)td_lowest_bit(wasm_i8x16_bitmask(wasm_i8x16_narrow_i16x8((v128_t)low, (v128_t)high)) | 0x10000u);
}

TD_INLINE td_lanes8 td_shift_each(td_lanes8 value, td_lanes8 count) {
    /* The factor is 2 to the power of 11 less the count. Its two bytes come from one table, which gives 0 past its end. */
    const v128_t powers = wasm_u8x16_const(0, 0, 0, 0, 128, 64, 32, 16, 8, 4, 2, 1, 0, 0, 0, 0);
    v128_t factor = wasm_i8x16_swizzle(powers, (v128_t)((count | count << 8) + 0x0800));
    v128_t low = wasm_u32x4_shr(wasm_u32x4_extmul_low_u16x8((v128_t)value, factor), 11);
    v128_t high = wasm_u32x4_shr(wasm_u32x4_extmul_high_u16x8((v128_t)value, factor), 11);
    return (td_lanes8)wasm_u16x8_narrow_i32x4(low, high);
}
#else
#include <arm_neon.h>
#define TD_SHIFT_LANES_UP(v, n) ((td_lanes8)vextq_u16(vdupq_n_u16(0), (uint16x8_t)(v), 8 - (n)))

TD_INLINE unsigned td_count_trailing(td_lanes8 low, td_lanes8 high) { return vaddvq_u16((uint16x8_t)(0 - low - high)); }

TD_INLINE td_lanes8 td_shift_each(td_lanes8 value, td_lanes8 count) {
    return (td_lanes8)vshlq_u16((uint16x8_t)value, (int16x8_t)(0 - count));
}
#endif

#endif
#endif
