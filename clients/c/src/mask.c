/* The decoder of docs/codecs/mask.md. */
#include "codec.h"
#include "floats.h"
#include "schema.h"

enum { CHANGE, REMOVE, CREATE };

typedef struct decoder {
    td_reader payload;
    td_cursor next;
    td_buffer *out;
    size_t limit;
    const uint8_t *copied; /* The baseline from here up to the next record is kept, and not yet copied. */
    td_key previous;
    bool has_previous;
} decoder;

TD_INLINE uint64_t read_lane(td_reader *payload, const td_lane_shape *lane, uint64_t old) {
    uint64_t v = td_read_varint(payload);
    if (lane->lane_class != TD_FLOAT) return v ? td_low_bits(old + (uint64_t)td_unzigzag(v), lane->bits) : 0;
    int64_t fixed = td_to_fixed(lane->bits, old, 36);
    bool whole = (fixed & 0xffffff) == 0 && td_from_fixed(lane->bits, fixed) == old;
    if (!whole) fixed = 0;
    if (v == 0) {
        whole = !whole;
        v = td_read_varint(payload);
    }
    if (whole) return td_from_fixed(lane->bits, td_add(fixed, td_shl(td_unzigzag(v), 24)));
    return td_low_bits(old + (uint64_t)td_unzigzag(v), lane->bits);
}

static void read_blob(decoder *d, td_bytes old) {
    uint64_t prefix = td_read_varint(&d->payload);
    uint64_t suffix = td_read_varint(&d->payload);
    td_bytes middle = td_read_blob(&d->payload);
    td_require(&d->payload, prefix <= old.size && suffix <= old.size - prefix);
    if (d->payload.failed) return;
    td_append_varint(d->out, prefix + middle.size + suffix);
    td_append(d->out, td_span(old.data, (size_t)prefix));
    td_append(d->out, middle);
    td_append(d->out, td_after(old, old.size - (size_t)suffix));
}

/* Writes a body from an old one. Blobs past the end of an old body read as empty, so the default body is no bytes. */
static void read_body(decoder *d, const td_layout *layout, td_bytes old) {
    td_extent size = layout->size;
    size_t start = d->out->size;
    uint8_t *lanes = (uint8_t *)td_push(d->out, size.fixed);
    if (!lanes) return;
    if (old.size == 0) td_zero(lanes, size.fixed);
    if (old.size > 0) td_copy(lanes, old.data, size.fixed);
    td_reader old_blobs = td_reader_on(td_after(old, TD_MIN(size.fixed, old.size)));
    uint32_t blob = 0;

    td_bytes groups = td_take(&d->payload, (size.lanes + size.blobs + 63) / 64);
    for (uint32_t word = 0; word < groups.size; word++) {
        for (unsigned left = groups.data[word]; left && !d->payload.failed; left &= left - 1) {
            uint32_t first = 64 * word + 8 * (uint32_t)td_lowest_bit(left);
            td_bytes group = td_take(&d->payload, 1);
            unsigned parts = group.size ? group.data[0] : 0;
            td_require(&d->payload, parts != 0 && first + (uint32_t)td_bitlen(parts) <= size.lanes + size.blobs);
            for (; parts && !d->payload.failed; parts &= parts - 1) {
                uint32_t part = first + (uint32_t)td_lowest_bit(parts);
                if (part < size.lanes) {
                    const td_lane_shape *lane = &layout->lanes[part];
                    td_store(lanes + lane->offset, lane->width, read_lane(&d->payload, lane, td_load_lane(lane, lanes)));
                    continue;
                }
                for (; blob < part - size.lanes; blob++) td_append_sized(d->out, td_read_blob(&old_blobs));
                read_blob(d, td_read_blob(&old_blobs));
                blob++;
            }
        }
    }
    for (; blob < size.blobs; blob++) td_append_sized(d->out, td_read_blob(&old_blobs));
    if (d->payload.failed || d->out->failed || d->out->size > d->limit) return;
    td_require(&d->payload, td_body_is_valid(layout, td_after(td_contents(d->out), start)));
}

static void copy_up_to(decoder *d, const uint8_t *end) {
    td_append(d->out, td_span(d->copied, (size_t)(end - d->copied)));
    d->copied = end;
}

TD_INLINE void pass_record(decoder *d) {
    d->previous = d->next.key;
    d->has_previous = true;
    td_cursor_next(&d->next);
}

static void create(decoder *d) {
    uint64_t type = td_read_varint(&d->payload);
    uint64_t id = td_read_varint(&d->payload);
    uint64_t generation = td_read_varint(&d->payload);
    td_key key = {id, (uint32_t)type, (uint32_t)generation};
    td_require(&d->payload, type < d->next.schema->type_count && generation <= UINT32_MAX);
    td_require(&d->payload, !d->has_previous || td_key_before(d->previous, key));
    td_require(&d->payload, d->next.record.size == 0 || td_key_before(key, d->next.key));
    if (d->payload.failed) return;
    copy_up_to(d, d->next.record.data);
    td_append_key(d->out, key);
    read_body(d, &d->next.schema->types[type], td_span(NULL, 0));
    d->previous = key;
    d->has_previous = true;
}

static void step(decoder *d) {
    uint64_t head = td_read_varint(&d->payload);
    uint64_t kept = head / 4;
    for (; kept > 0 && d->next.record.size > 0; kept--) pass_record(d);
    td_require(&d->payload, kept == 0 && head % 4 <= CREATE && (head % 4 == CREATE || d->next.record.size > 0));
    if (d->payload.failed) return;
    if (head % 4 == CREATE) {
        create(d);
    } else if (head % 4 == CHANGE) {
        copy_up_to(d, d->next.body.data);
        read_body(d, &d->next.schema->types[d->next.key.type], d->next.body);
        d->copied = d->next.rest.at;
        pass_record(d);
    } else {
        copy_up_to(d, d->next.record.data);
        d->copied = d->next.rest.at;
        td_cursor_next(&d->next);
    }
}

td_status td_decode_mask(const td_delta *delta, td_buffer *out, td_memo **memo) {
    decoder d;
    (void)memo;
    td_zero(&d, sizeof d);
    d.payload = td_reader_on(delta->payload);
    d.out = out;
    d.limit = delta->limit;
    d.copied = delta->base.data;
    td_cursor_open(&d.next, delta->schema, delta->base);
    td_reserve(out, delta->base.size + delta->base.size / 32);
    while (d.payload.left > 0 && out->size <= d.limit && !out->failed) step(&d);
    if (out->failed) return TD_MEMORY;
    if (d.payload.failed || d.next.rest.failed) return TD_MALFORMED;
    if (out->size <= d.limit) copy_up_to(&d, delta->base.data + delta->base.size);
    return out->failed ? TD_MEMORY : out->size > d.limit ? TD_TOO_LARGE : TD_OK;
}
