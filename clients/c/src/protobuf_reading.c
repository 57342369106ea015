/* What all parts of a payload of records read with, and the bounds on their work. */
#include "protobuf.h"

enum { HEAVIEST = 1 << 17 };

/* The table only grows within a payload, so its weight is checked where it does, and at the end. */
bool td_pb_spend_and_weigh(pb_decoder *d, size_t work) {
    return td_pb_spend(d, work) && td_pb_require(d, td_pb_weight(d->table) <= HEAVIEST);
}

void *td_pb_add_zeros(pb_decoder *d, td_buffer *array, size_t size) {
    void *room = td_push_zeros(array, size);
    td_pb_expect(d, room != NULL, TD_MEMORY);
    return room;
}

unsigned td_pb_mixed(pb_decoder *d, unsigned rate, uint32_t topic, uint32_t subject, uint32_t a, uint32_t b, uint32_t c,
                     uint32_t shared) {
    return td_pb_symbol(d, rate, topic, subject, a, b, c, shared);
}

unsigned td_pb_plain(pb_decoder *d, unsigned topic, uint32_t context) {
    return td_pb_mixed(d, td_pb_pace(&d->table->plain_uses), topic, 0, context, context, 0, 0);
}

uint64_t td_pb_count(pb_decoder *d, unsigned topic, uint32_t context) {
    unsigned bits = 0;
    for (unsigned part = 15; part == 15 && bits < 75; bits += part) part = td_pb_plain(d, topic, context << 7 | bits);
    if (!td_pb_require(d, bits <= 64)) return 0;
    if (bits < 2) return bits;
    unsigned top = TD_MIN(bits - 1, 4);
    uint64_t high = 1u << top | (td_pb_plain(d, topic, context << 7 | bits | 1 << 20) & ((1u << top) - 1));
    return high << (bits - 1 - top) | td_raw_wide(&d->range, (int)(bits - 1 - top));
}
