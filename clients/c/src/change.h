/* What the two forms of learned share: how the change of one byte is predicted. */
#ifndef TD_CHANGE_H
#define TD_CHANGE_H

#include "range.h"

TD_INLINE uint32_t td_hash(uint32_t x) { return x * 0x9e3779b1u; }

TD_INLINE unsigned td_step_size(unsigned step) { return (unsigned)((int8_t)step < 0 ? -(int8_t)step : (int8_t)step); }

#define TD_TIMES2(x) x, x
#define TD_TIMES6(x) TD_TIMES2(x), TD_TIMES2(x), TD_TIMES2(x)
#define TD_TIMES24(x) TD_TIMES6(x), TD_TIMES6(x), TD_TIMES6(x), TD_TIMES6(x)
#define TD_TIMES96(x) TD_TIMES24(x), TD_TIMES24(x), TD_TIMES24(x), TD_TIMES24(x)

TD_INLINE unsigned td_motion(unsigned step) {
    static const uint8_t motions[256] = {
        0, 1, TD_TIMES6(3), TD_TIMES24(5), TD_TIMES96(6), 7, TD_TIMES96(6), TD_TIMES24(5), TD_TIMES6(4), 2};
    return motions[step];
}

TD_INLINE unsigned td_carry(unsigned old, unsigned moved) {
    int sum = (int)old + (int8_t)moved;
    return 1u + (sum > 255) + 2u * (sum < 0);
}

/*
 * The ten symbols that name a distance from the prediction, numbered from 0. Six have the sign in the symbol, and the
 * rest in the lowest raw bit.
 */
TD_INLINE int td_distance_bits(unsigned index) {
    static const uint8_t bits[10] = {0, 0, 1, 1, 2, 2, 4, 5, 6, 7};
    return bits[index];
}

TD_INLINE unsigned td_distance(unsigned index, uint32_t raw) {
    static const uint8_t least[10] = {1, 1, 2, 2, 4, 4, 8, 16, 32, 64};
    unsigned wide = index >= 6;
    unsigned negative = (wide ? raw : index) & 1;
    return ((least[index] + (raw >> wide)) ^ (0 - negative)) + negative;
}

#endif
