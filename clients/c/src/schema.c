/* Lays out a schema from its canonical bytes, and agrees on one with a peer. */
#include "schema.h"

enum { BOOL = 1, INT, UINT, FLOAT32, FLOAT64, QUANTIZED, ANGLE, QUATERNION, STRING, BYTES, TIME, DURATION, STRUCT };
enum { IS_LIST = 1, IS_OPTIONAL = 2, IS_RESTRICTED = 4, IS_MAP = 8 };
enum { MAX_TYPES = 1024, MAX_STRUCT_DEPTH = 8, MAX_SCHEMA_PARTS = 16384 };

typedef struct definition {
    unsigned kind, bits, flags, len, key_kind, key_bits;
    double min, max, step;
    td_bytes members; /* Their count, and each one's definition. */
} definition;

typedef struct parser {
    td_heap *heap;
    td_schema *schema;
    uint32_t parts;
    td_status status;
} parser;

typedef struct draft {
    td_buffer lanes, blobs, statuses, field_ends;
    td_extent size;
    bool constrained;
} draft;

static bool expect(parser *p, bool holds) {
    if (!holds && p->status == TD_OK) p->status = TD_CONFIG;
    return p->status == TD_OK;
}

static void add_to(parser *p, td_buffer *array, const void *item, size_t size) {
    td_append(array, td_span(item, size));
    if (array->failed) p->status = TD_MEMORY;
}

static double read_double(td_reader *reader) {
    uint64_t bits = td_read_fixed(reader, 8);
    double value;
    td_copy(&value, &bits, sizeof value);
    return value;
}

static definition read_definition(parser *p, td_bytes bytes) {
    td_reader reader = td_reader_on(bytes);
    definition d;
    d.kind = (unsigned)td_read_fixed(&reader, 1);
    d.bits = (unsigned)td_read_fixed(&reader, 1);
    d.flags = (unsigned)td_read_fixed(&reader, 1);
    d.len = (unsigned)td_read_fixed(&reader, 2);
    d.min = read_double(&reader);
    d.max = read_double(&reader);
    d.step = read_double(&reader);
    td_take(&reader, 8);
    d.key_kind = d.flags & IS_MAP ? (unsigned)td_read_fixed(&reader, 1) : 0;
    d.key_bits = d.flags & IS_MAP ? (unsigned)td_read_fixed(&reader, 1) : 0;
    d.members = td_unread(&reader);
    expect(p, !reader.failed && d.kind >= BOOL && d.kind <= STRUCT && d.len > 0 && d.flags < 2 * IS_MAP);
    return d;
}

static td_lane_shape lane_of(parser *p, enum td_class lane_class, unsigned bits) {
    if (!expect(p, bits >= 1 && bits <= 64)) bits = 8;
    td_lane_shape lane = {0,    0, 0, (uint8_t)bits, bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8, (uint8_t)lane_class,
                          false};
    return lane;
}

static td_lane_shape bounded_lane(parser *p, unsigned bits, int64_t low, int64_t high) {
    td_lane_shape lane = lane_of(p, TD_SIGNED, bits);
    lane.bounded = true;
    lane.low = low;
    lane.high = high;
    return lane;
}

/* Rounds halves away from zero. */
static int64_t rounded(parser *p, double x) {
    if (!expect(p, x > -4e18 && x < 4e18)) return 0;
    int64_t whole = (int64_t)x;
    return whole + (x - (double)whole >= 0.5) - (x - (double)whole <= -0.5);
}

static td_lane_shape quantized_lane(parser *p, const definition *d) {
    double step = expect(p, d->step > 0) ? d->step : 1;
    int64_t low = rounded(p, d->min / step);
    int64_t high = rounded(p, d->max / step);
    int64_t origin = td_clamp(0, low, high);
    low -= origin;
    high -= origin;
    return bounded_lane(p, 1 + (unsigned)td_bitlen((uint64_t)TD_MAX(TD_MAX(~low, high), 0)), low, high);
}

static int64_t unit_of(parser *p, const definition *d) {
    int64_t unit = rounded(p, d->step);
    return expect(p, unit > 0) ? unit : 1;
}

/* Fills in the lanes of one value, and returns their number. Only numbers have any. */
static uint32_t lanes_of(parser *p, const definition *d, td_lane_shape lanes[4]) {
    uint32_t count = 1;
    switch (d->kind) {
    case BOOL: lanes[0] = lane_of(p, TD_UNSIGNED, 1); break;
    case INT: lanes[0] = lane_of(p, TD_SIGNED, d->bits); break;
    case UINT:
    case ANGLE: lanes[0] = lane_of(p, TD_UNSIGNED, d->bits); break;
    case FLOAT32: lanes[0] = lane_of(p, TD_FLOAT, 32); break;
    case FLOAT64: lanes[0] = lane_of(p, TD_FLOAT, 64); break;
    case QUANTIZED: lanes[0] = quantized_lane(p, d); break;
    case DURATION: lanes[0] = bounded_lane(p, d->bits, INT64_MIN / unit_of(p, d), INT64_MAX / unit_of(p, d)); break;
    case TIME:
        count = 2;
        lanes[0] = bounded_lane(p, 64, 0, 1000000000 / unit_of(p, d) - 1);
        lanes[1] = lane_of(p, TD_SIGNED, 64);
        break;
    case QUATERNION:
        count = 4;
        for (size_t i = 0; i < 4; i++) lanes[i] = lane_of(p, i ? TD_SIGNED : TD_UNSIGNED, d->bits);
        lanes[0].bits = 2;
        break;
    default: return 0;
    }
    for (uint32_t i = 0; i < count; i++) lanes[i].offset = i * lanes[i].width;
    return count;
}

/* The row of a list of strings counts here and not in Go, so the bound on a schema is twice as wide. */
static bool count_part(parser *p, const draft *t) {
    p->parts++;
    return expect(p, p->parts <= 2 * MAX_SCHEMA_PARTS && t->size.lanes + t->size.blobs < TD_MAX_PARTS);
}

static void add_lane(parser *p, draft *t, td_lane_shape lane) {
    if (!count_part(p, t)) return;
    lane.offset = t->size.fixed;
    add_to(p, &t->lanes, &lane, sizeof lane);
    t->size.fixed += lane.width;
    t->size.lanes++;
    t->constrained |= lane.bounded || lane.bits < 8 * lane.width;
}

static void add_blob(parser *p, draft *t, const td_blob_shape *blob) {
    if (!count_part(p, t)) return;
    add_to(p, &t->blobs, blob, sizeof *blob);
    t->size.blobs++;
    t->constrained |= blob->kind != TD_TEXT;
}

static draft new_draft(parser *p) {
    td_buffer empty = td_buffer_on(p->heap);
    draft t = {empty, empty, empty, empty, {0, 0, 0, 0}, false};
    return t;
}

static void finish(parser *p, draft *t, td_layout *layout) {
    layout->size = t->size;
    layout->lanes = TD_ITEMS(t->lanes, td_lane_shape);
    layout->blobs = TD_ITEMS(t->blobs, td_blob_shape);
    layout->statuses = TD_ITEMS(t->statuses, td_status_shape);
    layout->field_ends = TD_ITEMS(t->field_ends, td_extent);
    layout->fields = (uint32_t)TD_COUNT(t->field_ends, td_extent);
    layout->constrained = t->constrained;
    layout->place = p->schema->place_count;
    p->schema->place_count++;
}

static void add_field(parser *p, draft *t, definition d, int structs, int rows);

static td_layout *make_row(parser *p, definition d, int structs, int rows) {
    if (!expect(p, rows + 1 < TD_MAX_ROW_DEPTH)) return NULL;
    td_layout *row = (td_layout *)td_alloc_zeroed(p->heap, sizeof *row);
    if (!row) {
        p->status = TD_MEMORY;
        return NULL;
    }
    row->made_before = p->schema->rows;
    p->schema->rows = row;

    draft t = new_draft(p);
    if (d.flags & IS_MAP) {
        definition key = {d.key_kind, d.key_bits, 0, 1, 0, 0, 0, 0, 0, {NULL, 0}};
        if (expect(p, key.kind == INT || key.kind == UINT || key.kind == STRING)) add_field(p, &t, key, structs, rows + 1);
    }
    d.flags = d.flags & IS_MAP ? d.flags & IS_LIST : 0;
    add_field(p, &t, d, structs, rows + 1);
    expect(p, t.size.lanes + t.size.blobs > 0);
    finish(p, &t, row);
    return row;
}

static void add_list(parser *p, draft *t, definition d, int structs, int rows) {
    td_blob_shape blob;
    td_zero(&blob, sizeof blob);
    blob.len = d.len;
    if (d.flags & IS_MAP) {
        blob.kind = TD_MAP;
        blob.value_lanes = d.key_kind != STRING;
    } else if (d.kind == STRUCT) {
        blob.kind = TD_ROWS;
    } else {
        blob.value_lanes = lanes_of(p, &d, blob.value);
        blob.kind = blob.value_lanes ? TD_NUMBERS : TD_STRINGS;
        d.len = 1;
    }
    if (blob.kind != TD_NUMBERS) blob.row = make_row(p, d, structs, rows);
    add_blob(p, t, &blob);
}

static void add_value(parser *p, draft *t, const definition *d, int structs, int rows) {
    static const td_blob_shape text;
    td_lane_shape lanes[4];
    uint32_t count = lanes_of(p, d, lanes);
    for (uint32_t i = 0; i < count; i++) add_lane(p, t, lanes[i]);
    if (d->kind == STRING || d->kind == BYTES) add_blob(p, t, &text);
    if (d->kind != STRUCT || !count_part(p, t) || !expect(p, structs < MAX_STRUCT_DEPTH)) return;
    td_reader members = td_reader_on(d->members);
    for (uint64_t left = td_read_varint(&members); left > 0 && expect(p, !members.failed); left--) {
        add_field(p, t, read_definition(p, td_read_blob(&members)), structs + 1, rows);
    }
}

static void add_field(parser *p, draft *t, definition d, int structs, int rows) {
    td_status_shape status = {t->size, t->size, (d.flags & IS_OPTIONAL) != 0, (d.flags & IS_RESTRICTED) != 0};
    if (p->status != TD_OK) return;
    if (status.optional || status.restricted) add_lane(p, t, lane_of(p, TD_UNSIGNED, 2));
    if (d.flags & (IS_LIST | IS_MAP)) {
        add_list(p, t, d, structs, rows);
    } else {
        for (unsigned i = 0; i < d.len && p->status == TD_OK; i++) add_value(p, t, &d, structs, rows);
    }
    if (!status.optional && !status.restricted) return;
    status.end = t->size;
    add_to(p, &t->statuses, &status, sizeof status);
    t->size.statuses++;
}

/* Reads one type of a description, and returns its count of fields. */
static uint64_t read_prints(td_reader *description, const uint8_t **prints, td_bytes *fields) {
    *prints = td_take(description, 4).data;
    uint64_t count = td_read_varint(description);
    td_require(description, count <= description->left / 4);
    *fields = td_take(description, 4 * count);
    return count;
}

static void read_types(parser *p, td_reader *reader) {
    td_schema *schema = p->schema;
    td_reader description = td_reader_on(td_contents(&schema->description));
    expect(p, td_read_fixed(&description, 1) == 1 && td_read_varint(&description) == schema->type_count);
    for (uint32_t i = 0; i < schema->type_count && p->status == TD_OK; i++) {
        td_bytes field_prints;
        draft t = new_draft(p);
        td_read_blob(reader);
        uint64_t fields = td_read_varint(reader);
        expect(p, read_prints(&description, &schema->types[i].prints, &field_prints) == fields && !description.failed);
        for (; fields > 0 && p->status == TD_OK; fields--) {
            add_field(p, &t, read_definition(p, td_read_blob(reader)), 0, 0);
            add_to(p, &t.field_ends, &t.size, sizeof t.size);
        }
        finish(p, &t, &schema->types[i]);
    }
    expect(p, !reader->failed && reader->left == 0 && description.left == 0);
}

static td_schema *new_schema(td_heap *heap, uint32_t types) {
    td_schema *schema = (td_schema *)td_alloc_zeroed(heap, sizeof *schema + types * sizeof(td_layout));
    if (!schema) return NULL;
    schema->types = (td_layout *)(void *)(schema + 1);
    schema->type_count = types;
    schema->description = td_buffer_on(heap);
    return schema;
}

td_status td_schema_parse(td_heap *heap, td_bytes canonical, td_schema **schema) {
    td_reader reader = td_reader_on(canonical);
    uint64_t format = td_read_fixed(&reader, 1);
    td_bytes description = td_read_blob(&reader);
    uint64_t types = td_read_varint(&reader);
    if (format != 1 || types < 1 || types > MAX_TYPES) return TD_CONFIG;
    parser p = {heap, new_schema(heap, (uint32_t)types), 0, TD_OK};
    if (!p.schema) return TD_MEMORY;
    add_to(&p, &p.schema->description, description.data, description.size);
    read_types(&p, &reader);
    if (p.status != TD_OK) td_schema_free(p.schema);
    if (p.status == TD_OK) *schema = p.schema;
    return p.status;
}

static void free_layout(td_heap *heap, td_layout *layout) {
    td_free(heap, layout->lanes);
    td_free(heap, layout->blobs);
    td_free(heap, layout->statuses);
    td_free(heap, layout->field_ends);
}

void td_schema_free(td_schema *schema) {
    if (!schema) return;
    td_heap *heap = schema->description.heap;
    for (uint32_t i = 0; i < schema->type_count && !schema->whole; i++) free_layout(heap, &schema->types[i]);
    while (schema->rows) {
        td_layout *row = schema->rows;
        schema->rows = row->made_before;
        free_layout(heap, row);
        td_free(heap, row);
    }
    td_buffer_free(&schema->description);
    td_free(heap, schema);
}

/* Cuts a type down to the fields that the peer has, describes it, and reports whether the two agree. */
static bool agree_on_type(td_layout *type, const uint8_t *peer_name, td_bytes peer_fields, td_buffer *description) {
    static const td_extent nothing;
    const uint8_t *own_fields = type->prints + 4 + td_varint_size(type->fields);
    type->fields = (uint32_t)TD_MIN(type->fields, peer_fields.size / 4);
    type->size = type->fields ? type->field_ends[type->fields - 1] : nothing;
    td_bytes shared = td_span(own_fields, 4 * (size_t)type->fields);
    td_append(description, td_span(type->prints, 4));
    td_append_varint(description, type->fields);
    td_append(description, shared);
    return td_equal(td_span(type->prints, 4), td_span(peer_name, 4)) && td_equal(shared, td_span(peer_fields.data, shared.size));
}

td_status td_schema_agree(const td_schema *schema, td_bytes peer_description, td_schema **part) {
    td_reader peer = td_reader_on(peer_description);
    td_require(&peer, td_read_fixed(&peer, 1) == 1);
    uint64_t types = td_read_varint(&peer);
    if (types == 0) return TD_INCOMPATIBLE;
    td_schema *agreed = new_schema(schema->description.heap, (uint32_t)TD_MIN(types, schema->type_count));
    if (!agreed) return TD_MEMORY;
    agreed->whole = schema;
    agreed->place_count = schema->place_count;
    td_append_fixed(&agreed->description, 1, 1);
    td_append_varint(&agreed->description, agreed->type_count);
    for (uint64_t i = 0; i < types && !peer.failed; i++) {
        const uint8_t *name;
        td_bytes fields;
        read_prints(&peer, &name, &fields);
        if (i >= agreed->type_count || peer.failed) continue;
        agreed->types[i] = schema->types[i];
        td_require(&peer, agree_on_type(&agreed->types[i], name, fields, &agreed->description));
    }
    td_status status = peer.failed || peer.left > 0 ? TD_INCOMPATIBLE : agreed->description.failed ? TD_MEMORY : TD_OK;
    bool is_part = status == TD_OK && !td_equal(td_contents(&agreed->description), td_contents(&schema->description));
    if (!is_part) td_schema_free(agreed);
    *part = is_part ? agreed : NULL;
    return status;
}
