/* The range coder of docs/codecs/range-coder.md. */
#ifndef TD_RANGE_H
#define TD_RANGE_H

#include "buffer.h"

typedef struct td_range {
    uint64_t point, width;
    const uint8_t *payload;
    size_t size;
    size_t front; /* The count of bytes read from the front, which may pass size. */
    size_t back;  /* The count of bytes that raw bits have yet to use. */
    uint64_t bits;
    int bit_count;
    unsigned dither;
} td_range;

void td_range_start(td_range *range, td_bytes payload);
uint32_t td_range_last_word(const td_range *range);
void td_range_refill(td_range *range);

TD_INLINE void td_narrow(td_range *range, uint64_t offset, uint64_t size) {
    range->point -= offset;
    range->width = size;
    if (size >> 32) return;
    uint32_t word = range->front + 4 <= range->size ? td_load_big32(range->payload + range->front) : td_range_last_word(range);
    range->front += 4;
    range->point = range->point << 32 | word;
    range->width = size << 32;
}

/* Takes 0 to 32 raw bits. */
TD_INLINE uint32_t td_raw(td_range *range, int count) {
    if (range->bit_count < count) td_range_refill(range);
    uint32_t value = (uint32_t)(range->bits & (((uint64_t)1 << count) - 1));
    range->bits >>= count;
    range->bit_count -= count;
    return value;
}

/* Takes 0 to 64. */
TD_INLINE uint64_t td_raw_wide(td_range *range, int count) {
    if (count <= 32) return td_raw(range, count);
    uint64_t low = td_raw(range, 32);
    return low | (uint64_t)td_raw(range, count - 32) << 32;
}

uint32_t td_uniform(td_range *range, uint32_t count);

/* The chance of a 1 in the high twelve bits, and the count in the low four. */
typedef uint16_t td_prob;

#define TD_PROB(chance, seen) ((td_prob)((chance) << 4 | (seen)))

TD_INLINE bool td_bit(td_range *range, td_prob *prob) {
    static const uint8_t rates[16] = {128, 85, 64, 51, 43, 37, 32, 28, 25, 22, 19, 16, 14, 12, 10, 8};
    unsigned chance = *prob >> 4;
    unsigned count = *prob & 15u;
    uint64_t zero = (range->width >> 12) * (4096 - chance);
    bool one = range->point >= zero;
    if (one) {
        td_narrow(range, zero, range->width - zero);
        chance += ((4095 - chance) * rates[count] + 255) >> 8;
    } else {
        td_narrow(range, 0, zero);
        chance -= ((chance - 1) * rates[count] + 255) >> 8;
    }
    *prob = TD_PROB(chance, count + (count < 15));
    return one;
}

typedef struct td_symbols {
    int16_t below[17];
    uint16_t seen;
} td_symbols;

/* The last of the count weights fills the sixteen. */
void td_symbols_init(td_symbols *symbols, unsigned seen, const uint8_t *weights, size_t count);
unsigned td_symbol(td_range *range, td_symbols *symbols);

typedef struct td_row {
    int16_t votes[16];
} td_row;

unsigned td_mixed4(td_range *range, td_row *const rows[4], unsigned rate);
unsigned td_mixed8(td_range *range, td_row *const rows[8], unsigned rate);

/* The encoder appends modelled data to out, and keeps the raw bits apart until it finishes. */
typedef struct td_range_encoder {
    uint64_t low, width;
    td_buffer *out;
    size_t start;
    td_buffer raw;
    uint64_t bits;
    int bit_count;
    unsigned dither;
} td_range_encoder;

void td_encoder_start(td_range_encoder *encoder, td_buffer *out);
void td_encode_interval(td_range_encoder *encoder, uint64_t offset, uint64_t size);
void td_encode_raw(td_range_encoder *encoder, uint32_t value, int count);
void td_encode_mixed(td_range_encoder *encoder, td_row *const *rows, int row_count, unsigned rate, unsigned symbol);
void td_encoder_finish(td_range_encoder *encoder);

#endif
