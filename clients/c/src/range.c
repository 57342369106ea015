#include "range.h"
#include "vector.h"

uint32_t td_range_last_word(const td_range *range) {
    uint32_t word = 0;
    for (size_t i = range->front; i < range->front + 4; i++) word = word << 8 | (i < range->size ? range->payload[i] : 0u);
    return word;
}

void td_range_start(td_range *range, td_bytes payload) {
    td_zero(range, sizeof *range);
    range->payload = payload.data;
    range->size = payload.size;
    range->back = payload.size;
    range->width = UINT64_MAX;
    for (; range->front < 8; range->front += 4) range->point = range->point << 32 | td_range_last_word(range);
}

void td_range_refill(td_range *range) {
    uint32_t word = 0;
    if (range->back >= 4) {
        range->back -= 4;
        word = td_load_big32(range->payload + range->back);
    } else {
        for (size_t i = 0; i < range->back; i++) word = word << 8 | range->payload[i];
        range->back = 0;
    }
    range->bits |= (uint64_t)word << range->bit_count;
    range->bit_count += 32;
}

uint32_t td_uniform(td_range *range, uint32_t count) {
    uint64_t unit = range->width / count;
    uint64_t value = TD_MIN(range->point / unit, count - 1);
    td_narrow(range, unit * value, unit);
    return (uint32_t)value;
}

enum { SYMBOLS_TOTAL = 32752 };

void td_symbols_init(td_symbols *symbols, unsigned seen, const uint8_t *weights, size_t count) {
    unsigned sums[17] = {0};
    for (size_t s = 0; s < 16; s++) sums[s + 1] = sums[s] + weights[TD_MIN(s, count - 1)];
    for (size_t s = 0; s <= 16; s++) symbols->below[s] = (int16_t)(sums[s] * SYMBOLS_TOTAL / sums[16]);
    symbols->seen = (uint16_t)seen;
}

unsigned td_symbol(td_range *range, td_symbols *symbols) {
    int16_t *below = symbols->below;
    unsigned seen = symbols->seen;
    int shift = seen >= 92 ? 7 : 2 + (seen >= 2) + (seen >= 8) + (seen >= 20) + (seen >= 44);
    uint64_t unit = range->width >> 15;
    unsigned target = (unsigned)TD_MIN(range->point / unit, 32767);
    symbols->seen = (uint16_t)(seen + (seen < 255));
#ifdef TD_VECTORS
    const td_lanes8 index = {0, 1, 2, 3, 4, 5, 6, 7};
    td_lanes8 low = td_lanes_load(below);
    td_lanes8 high = td_lanes_load(below + 8);
    td_lanes8 low_after = td_greater(low + index, td_splat(target));
    td_lanes8 high_after = td_greater(high + index + 8, td_splat(target));
    unsigned s = 15 - td_count_trailing(low_after, high_after);
    td_narrow(range, unit * ((unsigned)below[s] + s), unit * (unsigned)(below[s + 1] - below[s] + 1));
    td_lanes8 gain = td_splat((unsigned)SYMBOLS_TOTAL >> shift);
    td_lanes_store(below, low - (low >> shift) + (low_after & gain));
    td_lanes_store(below + 8, high - (high >> shift) + (high_after & gain));
#else
    unsigned s = 0;
    while (s < 15 && (unsigned)below[s + 1] + s + 1 <= target) s++;
    td_narrow(range, unit * ((unsigned)below[s] + s), unit * (unsigned)(below[s + 1] - below[s] + 1));
    for (unsigned i = 1; i < 16; i++) below[i] = (int16_t)(below[i] - (below[i] >> shift) + (i > s ? SYMBOLS_TOTAL >> shift : 0));
#endif
    return s;
}

void td_encoder_start(td_range_encoder *encoder, td_buffer *out) {
    td_zero(encoder, sizeof *encoder);
    encoder->width = UINT64_MAX;
    encoder->out = out;
    encoder->start = out->size;
    encoder->raw = td_buffer_on(out->heap);
}

static void raise_low(td_range_encoder *encoder, uint64_t offset) {
    encoder->low += offset;
    if (encoder->low >= offset) return;
    for (size_t i = encoder->out->size; i > encoder->start; i--) {
        encoder->out->data[i - 1]++;
        if (encoder->out->data[i - 1] != 0) return;
    }
}

static void write_top_bytes(td_range_encoder *encoder, size_t count) {
    for (size_t i = 0; i < count; i++) {
        td_append_fixed(encoder->out, 1, encoder->low >> 56);
        encoder->low <<= 8;
    }
}

void td_encode_interval(td_range_encoder *encoder, uint64_t offset, uint64_t size) {
    raise_low(encoder, offset);
    encoder->width = size;
    if (size >> 32) return;
    write_top_bytes(encoder, 4);
    encoder->width <<= 32;
}

void td_encode_raw(td_range_encoder *encoder, uint32_t value, int count) {
    encoder->bits |= (uint64_t)value << encoder->bit_count;
    for (encoder->bit_count += count; encoder->bit_count >= 8; encoder->bit_count -= 8) {
        td_append_fixed(&encoder->raw, 1, encoder->bits);
        encoder->bits >>= 8;
    }
}

/* Writes the fewest bytes that, with the raw bytes and then zeros after them, name a point of the interval. */
void td_encoder_finish(td_range_encoder *encoder) {
    td_buffer *raw = &encoder->raw;
    td_encode_raw(encoder, 0, 7);
    uint64_t following = 0;
    for (size_t i = 0; i < 8; i++) following = following << 8 | (i < raw->size ? raw->data[raw->size - 1 - i] : 0u);

    size_t count = 0;
    for (; count < 8; count++) {
        uint64_t offset = ((following >> 8 * count) - encoder->low) & UINT64_MAX >> 8 * count;
        if (offset >= encoder->width) continue;
        raise_low(encoder, offset);
        break;
    }
    write_top_bytes(encoder, count);
    for (size_t i = raw->size; i > 0; i--) td_append_fixed(encoder->out, 1, raw->data[i - 1]);
    encoder->out->failed |= raw->failed;
    td_buffer_free(raw);
}
