/* Checks and converts canonical snapshots. */
#include "schema.h"

TD_INLINE bool lane_holds(const td_lane_shape *lane, const uint8_t *body) {
    uint64_t value = td_load_lane(lane, body);
    if (td_low_bits(value, lane->bits) != value) return false;
    return !lane->bounded || (td_extend(value, lane->bits) >= lane->low && td_extend(value, lane->bits) <= lane->high);
}

/* Returns the blobs of a body from one index up to another, with their lengths. */
static td_bytes blobs_between(const td_layout *layout, td_bytes body, uint32_t first, uint32_t end) {
    td_reader reader = td_reader_on(td_after(body, layout->size.fixed));
    for (uint32_t i = 0; i < first; i++) td_read_blob(&reader);
    const uint8_t *start = reader.at;
    for (uint32_t i = first; i < end; i++) td_read_blob(&reader);
    return td_span(start, (size_t)(reader.at - start));
}

static bool all_zero(const uint8_t *bytes, size_t size) {
    unsigned any = 0;
    for (size_t i = 0; i < size; i++) any |= bytes[i];
    return any == 0;
}

static bool status_holds(const td_layout *layout, const td_status_shape *shape, td_bytes body) {
    unsigned status = body.data[shape->start.fixed];
    if (status == (unsigned)shape->optional) return true;
    if (status != 0 && !(status == 2 && shape->restricted)) return false;
    if (!all_zero(body.data + shape->start.fixed + 1, shape->end.fixed - shape->start.fixed - 1)) return false;
    uint32_t blobs = shape->end.blobs - shape->start.blobs;
    return blobs == 0 || blobs_between(layout, body, shape->start.blobs, shape->end.blobs).size == blobs;
}

static bool keys_ascend(const td_blob_shape *map, td_bytes first, td_bytes second) {
    if (map->value_lanes) {
        const td_lane_shape *key = &map->row->lanes[0];
        uint64_t sign = key->lane_class == TD_SIGNED ? (uint64_t)1 << (key->bits - 1) : 0;
        return (td_load_lane(key, first.data) ^ sign) < (td_load_lane(key, second.data) ^ sign);
    }
    td_reader readers[2] = {td_reader_on(td_after(first, map->row->size.fixed)),
                            td_reader_on(td_after(second, map->row->size.fixed))};
    td_bytes a = td_read_blob(&readers[0]);
    td_bytes b = td_read_blob(&readers[1]);
    size_t i = 0;
    while (i < a.size && i < b.size && a.data[i] == b.data[i]) i++;
    return i < b.size && (i == a.size || a.data[i] < b.data[i]);
}

static bool numbers_hold(const td_blob_shape *shape, td_bytes list) {
    size_t value_size = (size_t)shape->value_lanes * shape->value[0].width;
    if (list.size % (value_size * shape->len) != 0) return false;
    for (const td_lane_shape *lane = shape->value; lane < shape->value + shape->value_lanes; lane++) {
        if (!lane->bounded && lane->bits == 8 * lane->width) continue;
        for (size_t at = 0; at < list.size; at += value_size) {
            if (!lane_holds(lane, list.data + at)) return false;
        }
    }
    return true;
}

static bool rows_hold(const td_blob_shape *shape, td_bytes list) {
    td_reader rows = td_reader_on(list);
    td_bytes previous = list;
    size_t count = 0;
    for (; rows.left > 0; count++) {
        td_bytes row = td_read_body(&rows, shape->row);
        if (rows.failed || !td_body_is_valid(shape->row, row)) return false;
        if (shape->kind == TD_MAP && count > 0 && !keys_ascend(shape, previous, row)) return false;
        previous = row;
    }
    return shape->kind != TD_STRINGS || count % shape->len == 0;
}

bool td_body_is_valid(const td_layout *layout, td_bytes body) {
    if (!layout->constrained) return true;
    for (uint32_t i = 0; i < layout->size.lanes; i++) {
        const td_lane_shape *lane = &layout->lanes[i];
        if ((lane->bounded || lane->bits < 8 * lane->width) && !lane_holds(lane, body.data)) return false;
    }
    for (uint32_t i = 0; i < layout->size.statuses; i++) {
        if (!status_holds(layout, &layout->statuses[i], body)) return false;
    }
    td_reader blobs = td_reader_on(td_after(body, layout->size.fixed));
    for (uint32_t i = 0; i < layout->size.blobs; i++) {
        const td_blob_shape *shape = &layout->blobs[i];
        td_bytes blob = td_read_blob(&blobs);
        if (shape->kind == TD_NUMBERS && !numbers_hold(shape, blob)) return false;
        if (shape->row && !rows_hold(shape, blob)) return false;
    }
    return true;
}

void td_append_key(td_buffer *out, td_key key) {
    td_append_varint(out, key.type);
    td_append_varint(out, key.id);
    td_append_varint(out, key.generation);
}

void td_cursor_open(td_cursor *cursor, const td_schema *schema, td_bytes state) {
    td_zero(cursor, sizeof *cursor);
    cursor->schema = schema;
    cursor->rest = td_reader_on(state);
    td_cursor_next(cursor);
}

static void advance(td_cursor *cursor) { td_cursor_next(cursor); }

bool td_state_is_valid(const td_schema *schema, td_bytes state) {
    td_cursor cursor;
    td_cursor_open(&cursor, schema, state);
    while (cursor.record.size > 0) {
        td_key key = cursor.key;
        if (!td_body_is_valid(&schema->types[key.type], cursor.body)) return false;
        advance(&cursor);
        if (cursor.record.size > 0 && !td_key_before(key, cursor.key)) return false;
    }
    return !cursor.rest.failed;
}

void td_state_convert(const td_schema *from, const td_schema *to, td_bytes state, td_buffer *out, size_t limit) {
    td_cursor cursor;
    td_cursor_open(&cursor, from, state);
    for (; cursor.record.size > 0 && cursor.key.type < to->type_count && out->size <= limit; advance(&cursor)) {
        const td_layout *had = &from->types[cursor.key.type];
        td_extent wanted = to->types[cursor.key.type].size;
        uint32_t fixed = TD_MIN(had->size.fixed, wanted.fixed);
        uint32_t blobs = TD_MIN(had->size.blobs, wanted.blobs);
        td_append_key(out, cursor.key);
        td_append(out, td_span(cursor.body.data, fixed));
        td_push_zeros(out, wanted.fixed - fixed);
        td_append(out, blobs_between(had, cursor.body, 0, blobs));
        td_push_zeros(out, wanted.blobs - blobs);
    }
}
