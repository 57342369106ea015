/* Mixed symbols, in three forms that give the same results: plain, on eight lanes, and on AVX2. */
#include "range.h"
#include "vector.h"

/* Scales a sum of shares, so that their total becomes 65536. */
TD_INLINE uint32_t scaled(uint32_t sum, uint32_t total) { return (sum * 65536 + total - 1) / total; }

TD_INLINE unsigned next_dither(unsigned *dither) {
    *dither = (*dither + 7) & 15;
    return *dither;
}

TD_INLINE uint32_t position_of(const td_range *range) { return (uint32_t)TD_MIN(range->point / (range->width >> 16), 65535); }

TD_INLINE void narrow_to(td_range *range, uint32_t before, uint32_t after, uint32_t total) {
    uint64_t unit = range->width >> 16;
    uint32_t from = scaled(before, total);
    td_narrow(range, unit * from, unit * (scaled(after, total) - from));
}

static void sum_shares(td_row *const *rows, int row_count, uint32_t sums[17]) {
    sums[0] = 0;
    for (int s = 0; s < 16; s++) {
        int votes = -2048;
        for (int i = 0; i < row_count; i++) votes += rows[i]->votes[s];
        int x = (int16_t)votes;
        int size = x < 0 ? -x : x;
        int doubt = (2047 - 2 * (size & 511)) >> TD_MIN(size >> 9, 11);
        sums[s + 1] = sums[s] + (uint32_t)(x < 0 ? doubt + 1 : 4095 - doubt);
    }
}

static void learn(td_row *const *rows, int row_count, const uint32_t sums[17], unsigned symbol, unsigned rate, unsigned dither) {
    for (unsigned s = 0; s < 16; s++) {
        int error = (s == symbol ? 4095 : 1) - (int)(sums[s + 1] - sums[s]);
        int update = (error * (int)rate + (int)dither * 256) >> 12;
        for (int i = 0; i < row_count; i++) rows[i]->votes[s] = (int16_t)(rows[i]->votes[s] + update);
    }
}

void td_encode_mixed(td_range_encoder *encoder, td_row *const *rows, int row_count, unsigned rate, unsigned symbol) {
    uint32_t sums[17];
    sum_shares(rows, row_count, sums);
    uint64_t unit = encoder->width >> 16;
    uint32_t from = scaled(sums[symbol], sums[16]);
    td_encode_interval(encoder, unit * from, unit * (scaled(sums[symbol + 1], sums[16]) - from));
    learn(rows, row_count, sums, symbol, rate, next_dither(&encoder->dither));
}

#ifdef TD_VECTORS
TD_INLINE td_lanes8 shares_of(td_lanes8 votes) {
    td_lanes8 negative = (td_lanes8)((td_signed8)votes >> 15);
    td_lanes8 size = (votes ^ negative) - negative;
    td_lanes8 doubt = td_shift_each(2047 - ((size & 511) << 1), size >> 9);
    return td_choose(negative, doubt + 1, 4095 - doubt);
}

TD_INLINE td_lanes8 running_sums(td_lanes8 v) {
    v += TD_SHIFT_LANES_UP(v, 1);
    v += TD_SHIFT_LANES_UP(v, 2);
    return v + TD_SHIFT_LANES_UP(v, 4);
}

/* error * rate takes 21 bits, so the low five bits of the error are multiplied apart. */
TD_INLINE td_lanes8 updates_of(td_lanes8 shares, td_lanes8 chosen, td_lanes8 rate, td_lanes8 dither) {
    td_lanes8 error = (chosen & 4094) + 1 - shares;
    td_lanes8 high = (td_lanes8)((td_signed8)error >> 5) * rate;
    td_lanes8 low = ((error & 31) * rate + dither) >> 5;
    return (td_lanes8)((td_signed8)(high + low) >> 7);
}

TD_INLINE unsigned mixed_by_default(td_range *range, td_row *const *rows, int row_count, unsigned rate) {
    uint32_t position = position_of(range);
    td_lanes8 low = td_splat(0x10000 - 2048);
    td_lanes8 high = low;
#pragma GCC unroll 8
    for (int i = 0; i < row_count; i++) {
        low += td_lanes_load(rows[i]->votes);
        high += td_lanes_load(rows[i]->votes + 8);
    }
    low = shares_of(low);
    high = shares_of(high);
    td_lanes8 low_sums = running_sums(low);
    td_lanes8 high_sums = running_sums(high) + td_splat(low_sums[7]);
    uint32_t total = high_sums[7];

    td_lanes8 target = td_splat((position * total >> 16) ^ 0x8000);
    unsigned symbol = 16 - td_count_trailing(td_greater(low_sums ^ 0x8000, target), td_greater(high_sums ^ 0x8000, target));
    uint16_t sums[17];
    sums[0] = 0;
    td_lanes_store(sums + 1, low_sums);
    td_lanes_store(sums + 9, high_sums);
    narrow_to(range, sums[symbol], sums[symbol + 1], total);

    const td_lanes8 index = {0, 1, 2, 3, 4, 5, 6, 7};
    td_lanes8 dither = td_splat(next_dither(&range->dither) * 256);
    low = updates_of(low, (td_lanes8)(index == td_splat(symbol)), td_splat(rate), dither);
    high = updates_of(high, (td_lanes8)(index + 8 == td_splat(symbol)), td_splat(rate), dither);
#pragma GCC unroll 8
    for (int i = 0; i < row_count; i++) {
        int16_t *votes = rows[i]->votes;
        td_lanes_store(votes, td_lanes_load(votes) + low);
        td_lanes_store(votes + 8, td_lanes_load(votes + 8) + high);
    }
    return symbol;
}
#else
static unsigned mixed_by_default(td_range *range, td_row *const *rows, int row_count, unsigned rate) {
    uint32_t sums[17];
    sum_shares(rows, row_count, sums);
    uint32_t target = position_of(range) * sums[16] >> 16;
    unsigned symbol = 0;
    while (sums[symbol + 1] <= target) symbol++;
    narrow_to(range, sums[symbol], sums[symbol + 1], sums[16]);
    learn(rows, row_count, sums, symbol, rate, next_dither(&range->dither));
    return symbol;
}
#endif

#ifdef TD_X86_DISPATCH
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2")))

typedef uint16_t lanes16 __attribute__((vector_size(32), aligned(2), may_alias));
typedef int16_t signed16 __attribute__((vector_size(32)));

AVX2 TD_INLINE unsigned mixed_on_avx2(td_range *range, td_row *const *rows, int row_count, unsigned rate) {
    uint32_t position = position_of(range);
    lanes16 votes = *(const lanes16 *)rows[0] - 2048;
#pragma GCC unroll 8
    for (int i = 1; i < row_count; i++) votes += *(const lanes16 *)rows[i];

    /* A shift by each lane's own count is a product with 2 to the power of 11 less the count, whose bytes come from a table. */
    const __m256i powers = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 0, 0, 0, -128, 64, 32, 16, 8, 4, 2, 1, 0, 0, 0, 0));
    lanes16 size = (lanes16)_mm256_abs_epi16((__m256i)votes);
    lanes16 count = size >> 9;
    __m256i places = _mm256_adds_epu8((__m256i)(count | count << 8), _mm256_set1_epi16(0x7870));
    lanes16 doubt =
        (lanes16)_mm256_mulhi_epu16((__m256i)((2047 << 5) - ((size & 511) << 6)), _mm256_shuffle_epi8(powers, places));
    lanes16 negative = (lanes16)((signed16)votes >> 15);
    lanes16 shares = (doubt ^ ~negative) + (negative & 1) + (~negative & 4096);

    __m256i v = (__m256i)shares;
    v = _mm256_add_epi16(v, _mm256_slli_epi64(v, 16));
    v = _mm256_add_epi16(v, _mm256_slli_epi64(v, 32));
    v = _mm256_add_epi16(v, _mm256_shuffle_epi8(v, _mm256_setr_epi64x(-1, 0x0706070607060706, -1, 0x0706070607060706)));
    __m256i half_totals = _mm256_shuffle_epi8(v, _mm256_set1_epi16(0x0f0e));
    __m256i swapped = _mm256_permute2x128_si256(half_totals, half_totals, 0x01);
    v = _mm256_add_epi16(v, _mm256_blend_epi32(_mm256_setzero_si256(), swapped, 0xf0));
    __m256i totals = _mm256_add_epi16(half_totals, swapped);

    __m256i target = _mm256_mulhi_epu16(totals, _mm256_set1_epi16((short)position));
    __m256i passed = _mm256_cmpeq_epi16(_mm256_min_epu16(v, target), v);
    __m256i before = _mm256_sub_epi16(v, (__m256i)shares);
    __m256i reached = _mm256_cmpeq_epi16(_mm256_min_epu16(before, target), before);
    unsigned symbol = (unsigned)__builtin_ctz(~(unsigned)_mm256_movemask_epi8(passed)) / 2;
    uint16_t sums[2][16];
    _mm256_storeu_si256((__m256i *)(void *)sums[0], before);
    _mm256_storeu_si256((__m256i *)(void *)sums[1], v);
    narrow_to(range, sums[0][symbol], sums[1][symbol], (uint16_t)_mm256_cvtsi256_si32(totals));

    lanes16 error = ((lanes16)_mm256_andnot_si256(passed, reached) & 4094) + 1 - shares;
    lanes16 sixteenths = (lanes16)_mm256_mulhi_epi16((__m256i)(error << 3), _mm256_set1_epi16((short)(rate << 5)));
    lanes16 updates = (lanes16)((signed16)(sixteenths + (uint16_t)next_dither(&range->dither)) >> 4);
#pragma GCC unroll 8
    for (int i = 0; i < row_count; i++) *(lanes16 *)rows[i] += updates;
    return symbol;
}

AVX2 static unsigned mixed4_on_avx2(td_range *range, td_row *const *rows, unsigned rate) {
    return mixed_on_avx2(range, rows, 4, rate);
}

AVX2 static unsigned mixed8_on_avx2(td_range *range, td_row *const *rows, unsigned rate) {
    return mixed_on_avx2(range, rows, 8, rate);
}

static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"); }
#endif

unsigned td_mixed4(td_range *range, td_row *const rows[4], unsigned rate) {
#ifdef TD_X86_DISPATCH
    if (has_avx2()) return mixed4_on_avx2(range, rows, rate);
#endif
    return mixed_by_default(range, rows, 4, rate);
}

unsigned td_mixed8(td_range *range, td_row *const rows[8], unsigned rate) {
#ifdef TD_X86_DISPATCH
    if (has_avx2()) return mixed8_on_avx2(range, rows, rate);
#endif
    return mixed_by_default(range, rows, 8, rate);
}
