/* Bits and bytes, in place of the C library. */
#ifndef TD_BASE_H
#define TD_BASE_H

#include "tickdelta.h"

#if defined(__GNUC__) && !defined(TD_PORTABLE)
#define TD_BUILTINS 1
#define TD_INLINE static inline __attribute__((always_inline))
#define TD_MEMCPY __builtin_memcpy
#define TD_MEMMOVE __builtin_memmove
#define TD_MEMSET __builtin_memset
#else
#include <string.h>
#define TD_INLINE static inline
#define TD_MEMCPY memcpy
#define TD_MEMMOVE memmove
#define TD_MEMSET memset
#endif

/* On x86-64 the mixer and the checksum ask the processor what it has. */
#if defined(TD_BUILTINS) && defined(__x86_64__) && !defined(_MSC_VER) && !defined(TD_NO_DISPATCH)
#define TD_X86_DISPATCH 1
#endif

#define TD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TD_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline int64_t td_clamp(int64_t x, int64_t low, int64_t high) { return x < low ? low : x > high ? high : x; }

/* These three take a null pointer with a size of zero. */
static inline void td_copy(void *to, const void *from, size_t size) {
    if (size > 0) TD_MEMCPY(to, from, size);
}

static inline void td_move(void *to, const void *from, size_t size) {
    if (size > 0) TD_MEMMOVE(to, from, size);
}

static inline void td_zero(void *to, size_t size) {
    if (size > 0) TD_MEMSET(to, 0, size);
}

/* The result never has a null pointer, so it is safe to count from. */
static inline td_bytes td_span(const void *data, size_t size) {
    td_bytes bytes = {data ? (const uint8_t *)data : (const uint8_t *)"", size};
    return bytes;
}

static inline td_bytes td_after(td_bytes bytes, size_t count) { return td_span(bytes.data + count, bytes.size - count); }

static inline td_bytes td_text(const char *text, size_t most) {
    size_t size = 0;
    while (size < most && text[size]) size++;
    return td_span(text, size);
}

/* Numbers in memory are little-endian unless the name says otherwise. */
TD_INLINE uint64_t td_load(const uint8_t *at, size_t width) {
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && defined(TD_BUILTINS)
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (width) {
    case 1: return *at;
    case 2: TD_MEMCPY(&two, at, 2); return two;
    case 4: TD_MEMCPY(&four, at, 4); return four;
    case 8: TD_MEMCPY(&eight, at, 8); return eight;
    default: break;
    }
#endif
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++) value |= (uint64_t)at[i] << 8 * i;
    return value;
}

TD_INLINE void td_store(uint8_t *at, size_t width, uint64_t value) {
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && defined(TD_BUILTINS)
    switch (width) {
    case 1: *at = (uint8_t)value; return;
    case 2: TD_MEMCPY(at, &value, 2); return;
    case 4: TD_MEMCPY(at, &value, 4); return;
    case 8: TD_MEMCPY(at, &value, 8); return;
    default: break;
    }
#endif
    for (size_t i = 0; i < width; i++) at[i] = (uint8_t)(value >> 8 * i);
}

static inline uint32_t td_load_big32(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static inline void td_store_big(uint8_t *at, size_t width, uint64_t value) {
    for (size_t i = 0; i < width; i++) at[i] = (uint8_t)(value >> 8 * (width - 1 - i));
}

static inline bool td_equal(td_bytes a, td_bytes b) {
    if (a.size != b.size) return false;
    size_t i = 0;
    while (i + 8 <= a.size && td_load(a.data + i, 8) == td_load(b.data + i, 8)) i += 8;
    while (i < a.size && a.data[i] == b.data[i]) i++;
    return i == a.size;
}

/* The number of bits in x, and 0 for 0. */
TD_INLINE int td_bitlen(uint64_t x) {
#ifdef TD_BUILTINS
    return x ? 64 - __builtin_clzll(x) : 0;
#else
    int length = 0;
    for (int shift = 32; shift > 0; shift /= 2) {
        if (x >> shift == 0) continue;
        x >>= shift;
        length += shift;
    }
    return length + (int)x;
#endif
}

/* The index of the lowest bit that is set. There must be one. */
TD_INLINE int td_lowest_bit(uint64_t x) {
#ifdef TD_BUILTINS
    return __builtin_ctzll(x);
#else
    return td_bitlen(x & (0 - x)) - 1;
#endif
}

/* Compilers turn this into one instruction where there is one, and the builtin into a call where there is none. */
TD_INLINE int td_count_bits(uint64_t x) {
    x -= x >> 1 & 0x5555555555555555u;
    x = (x & 0x3333333333333333u) + (x >> 2 & 0x3333333333333333u);
    return (int)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56);
}

/* Signed arithmetic that wraps, as the formats have it. */
TD_INLINE int64_t td_add(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
TD_INLINE int64_t td_sub(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }
TD_INLINE int64_t td_mul(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }
TD_INLINE int64_t td_shl(int64_t a, int bits) { return (int64_t)((uint64_t)a << bits); }
TD_INLINE uint64_t td_abs(int64_t x) { return x < 0 ? 0 - (uint64_t)x : (uint64_t)x; }
TD_INLINE int td_abs_bitlen(int64_t x) { return td_bitlen(td_abs(x)); }
TD_INLINE int64_t td_unzigzag(uint64_t x) { return (int64_t)(x >> 1 ^ (0 - (x & 1))); }
TD_INLINE uint64_t td_zigzag(int64_t x) { return (uint64_t)x << 1 ^ (0 - (uint64_t)(x < 0)); }

/* These take 1 to 64 bits. */
TD_INLINE uint64_t td_low_bits(uint64_t x, int bits) { return x & UINT64_MAX >> (64 - bits); }
TD_INLINE int64_t td_extend(uint64_t x, int bits) { return (int64_t)(x << (64 - bits)) >> (64 - bits); }

static inline size_t td_varint_size(uint64_t value) { return (size_t)(td_bitlen(value | 1) + 6) / 7; }

/* Writes at most ten bytes, and returns their number. */
TD_INLINE size_t td_store_varint(uint8_t *at, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) at[size++] = (uint8_t)(value | 0x80);
    at[size] = (uint8_t)value;
    return size + 1;
}

#endif
