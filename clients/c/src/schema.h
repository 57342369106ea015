/* Where each value lies in a canonical snapshot, and a walk over one. docs/codecs/canonical.md has the format. */
#ifndef TD_SCHEMA_H
#define TD_SCHEMA_H

#include "buffer.h"

enum { TD_MAX_PARTS = 4096, TD_MAX_ROW_DEPTH = 12 };
enum td_class { TD_UNSIGNED, TD_SIGNED, TD_FLOAT };

typedef struct td_lane_shape {
    int64_t low, high; /* The range of a lane that is bounded. */
    uint32_t offset;
    uint8_t bits, width, lane_class;
    bool bounded;
} td_lane_shape;

enum td_blob_kind { TD_TEXT, TD_NUMBERS, TD_STRINGS, TD_ROWS, TD_MAP };

typedef struct td_blob_shape {
    enum td_blob_kind kind;
    uint32_t len;           /* A list holds a multiple of this many values. */
    td_lane_shape value[4]; /* The lanes of one number, or the key of a map if that is no string. */
    uint32_t value_lanes;
    struct td_layout *row; /* For all that are read as rows, lists of strings too. */
} td_blob_shape;

/* The counts of what a layout has, or had at the end of one of its fields. */
typedef struct td_extent {
    uint32_t fixed, lanes, blobs, statuses;
} td_extent;

typedef struct td_status_shape {
    td_extent start, end;
    bool optional, restricted;
} td_status_shape;

/* The layout of a type's body or of a row. */
typedef struct td_layout {
    td_extent size;
    td_lane_shape *lanes;
    td_blob_shape *blobs;
    td_status_shape *statuses;
    td_extent *field_ends;
    uint32_t fields;
    uint32_t place;        /* Its number among all layouts of the schema. */
    bool constrained;      /* Not all bytes are valid. */
    const uint8_t *prints; /* A type's name and then its fields, as the handshake has them. */
    struct td_layout *made_before;
} td_layout;

typedef struct td_schema {
    td_layout *types;
    uint32_t type_count, place_count;
    td_buffer description; /* What the handshake carries. */
    td_layout *rows;       /* The last layout of rows that was made. */
    /* The schema of which this is an agreed part, and whose lanes and blobs it shares. */
    const struct td_schema *whole;
} td_schema;

/* Reads canonical bytes. It returns TD_CONFIG if they are none. */
td_status td_schema_parse(td_heap *heap, td_bytes canonical, td_schema **schema);

/* Sets *part to the part that the peer has too, or to NULL if that is all. It returns TD_INCOMPATIBLE for a conflict. */
td_status td_schema_agree(const td_schema *schema, td_bytes peer_description, td_schema **part);
void td_schema_free(td_schema *schema);

TD_INLINE uint64_t td_load_lane(const td_lane_shape *lane, const uint8_t *body) {
    return td_load(body + lane->offset, lane->width);
}

TD_INLINE td_bytes td_read_body(td_reader *reader, const td_layout *layout) {
    const uint8_t *start = td_take(reader, layout->size.fixed).data;
    for (uint32_t i = 0; i < layout->size.blobs; i++) td_read_blob(reader);
    td_bytes body = {start, (size_t)(reader->at - start)};
    return body;
}

/* Checks the values of a body whose framing is sound. */
bool td_body_is_valid(const td_layout *layout, td_bytes body);

typedef struct td_key {
    uint64_t id;
    uint32_t type, generation;
} td_key;

static inline bool td_key_before(td_key a, td_key b) { return a.type < b.type || (a.type == b.type && a.id < b.id); }

void td_append_key(td_buffer *out, td_key key);

/* A place in a state. At the end, and after a fault in the framing, record is empty. */
typedef struct td_cursor {
    const td_schema *schema;
    td_reader rest;
    td_key key;
    td_bytes record, body;
} td_cursor;

void td_cursor_open(td_cursor *cursor, const td_schema *schema, td_bytes state);

TD_INLINE void td_cursor_next(td_cursor *cursor) {
    td_reader rest = cursor->rest;
    cursor->record.data = rest.at;
    cursor->record.size = 0;
    if (rest.left == 0) return;
    uint64_t type = td_read_varint(&rest);
    uint64_t id = td_read_varint(&rest);
    uint64_t generation = td_read_varint(&rest);
    td_require(&rest, type < cursor->schema->type_count && generation <= UINT32_MAX);
    if (!rest.failed) cursor->body = td_read_body(&rest, &cursor->schema->types[type]);
    if (!rest.failed) cursor->record.size = (size_t)(rest.at - cursor->record.data);
    cursor->key = (td_key){id, (uint32_t)type, (uint32_t)generation};
    cursor->rest = rest;
}

bool td_state_is_valid(const td_schema *schema, td_bytes state);

/* Narrows or widens a valid state, and stops once out has passed the limit. One schema is a part of the other. */
void td_state_convert(const td_schema *from, const td_schema *to, td_bytes state, td_buffer *out, size_t limit);

#endif
