/* The parts of the decoder of docs/codecs/fields.md, whose names they keep. */
#ifndef TD_FIELDS_H
#define TD_FIELDS_H

#include "codec.h"
#include "range.h"
#include "schema.h"

typedef struct td_link {
    int64_t gain, weight;
    uint16_t source;
    uint8_t form, uses;
} td_link;

/* What the model of a lane and that of a blob both begin with. */
typedef struct td_part_model {
    td_prob changed[32], sign[3];
    td_symbols mode[2], length;
    int32_t size;
} td_part_model;

typedef struct td_lane_model {
    td_part_model part;
    uint16_t uses;
    uint8_t off_grid;
    int32_t lead;
    uint32_t recent[9];
    uint64_t latest, grid;
    int64_t step;
    td_link held, trial;
} td_lane_model;

typedef struct td_blob_model {
    td_part_model part;
    td_prob adds[4], patches[4], jumps[4][2], to_end[3];
    td_symbols run[3], change, jump;
} td_blob_model;

/* For each of its two tables, it is followed by the set of parts that have a model, and the offsets of those. */
typedef struct td_type_model {
    uint64_t first_id;
    uint32_t generation;
    td_prob busy[16][4], comes_or_goes[16][2], comes[16][2], surprise[2], new_part[2][2], new_generation;
    td_symbols type_gap, id[2], reference[2];
} td_type_model;

typedef struct td_phrase {
    uint8_t size, bytes[31];
} td_phrase;

typedef struct td_shared_model {
    td_prob more[2];
    td_symbols part_gap, generation_step, odd_float, growth, drop, head, tail, low[9];
    td_phrase phrases[16];
    uint32_t next_phrase;
} td_shared_model;

typedef struct td_fields_memo {
    td_memo memo;
    td_shared_model shared;
    /* The offset of each layout's model, or zero, and then all models. They move as this grows, so offsets name them. */
    td_buffer models;
    td_buffer samples, sample_bodies;
    td_buffer entities;
} td_fields_memo;

typedef struct td_fields_decoder {
    td_range range;
    td_status status;
    bool edits_all; /* It is fields2. */
    td_fields_memo *memo;
    td_buffer *out;
    size_t limit;
    int depth;
    /* For each depth, a copy of the body that a new one starts from. */
    td_buffer references[TD_MAX_ROW_DEPTH];
    /* The steps of the lanes of the record in hand, by their index. */
    td_buffer steps;
    bool surprise;
} td_fields_decoder;

#define TD_MODEL(d, type, offset) ((type *)(void *)((d)->memo->models.data + (offset)))

static inline bool td_fields_fail(td_fields_decoder *d, td_status status) {
    if (d->status == TD_OK) d->status = status;
    return false;
}

/* Reports whether the target has room for more bytes, within the limit. */
TD_INLINE bool td_fields_room(td_fields_decoder *d, uint64_t more) {
    if (d->out->size > d->limit || more > d->limit - d->out->size) return td_fields_fail(d, TD_TOO_LARGE);
    return td_reserve(d->out, (size_t)more) || td_fields_fail(d, TD_MEMORY);
}

TD_INLINE uint64_t td_fields_magnitude(td_range *range, td_symbols *symbols, int least) {
    int bits = (int)td_symbol(range, symbols);
    if (bits < 15) {
        bits = TD_MIN(least + bits, 64);
    } else {
        bits = (int)td_raw(range, 6);
        if (bits == 63) bits += (int)td_raw(range, 1);
    }
    return bits == 0 ? 0 : (uint64_t)1 << (bits - 1) | td_raw_wide(range, bits - 1);
}

uint64_t td_fields_number(td_fields_decoder *d, td_symbols *symbols);

/* What the baseline's memo has on an entity. It is followed by the sets last and earlier, and the steps of last's lanes. */
typedef struct td_entity_memory {
    uint32_t record; /* The offset of its record in the state. */
    uint16_t size;   /* In words of eight bytes, with all that follows. */
    uint8_t changes, age;
} td_entity_memory;

/* One body that is being read. */
typedef struct td_fields_record {
    const td_layout *layout;
    unsigned table, kind;
    td_bytes old;
    const uint64_t *last, *earlier; /* These two are null if the memo has nothing on it. */
    const int64_t *last_steps;
    bool forgets_long_rows;
    uint32_t slots; /* The offset of the offsets of its parts' models. */
    uint64_t changed[TD_MAX_PARTS / 64];
} td_fields_record;

/* Copies a memo, or makes the initial one from NULL. Without memory it returns NULL. */
td_fields_memo *td_fields_copy_memo(td_heap *heap, const td_schema *schema, const td_fields_memo *old);
void td_fields_release_memo(td_heap *heap, td_memo *memo);

/* These return the offset of a new model, or zero if there is no memory for it. */
uint32_t td_fields_add_type_model(td_fields_decoder *d, const td_layout *layout);
uint32_t td_fields_add_part_model(td_fields_decoder *d, const td_layout *layout, uint32_t part);

void td_fields_add_sample(td_fields_decoder *d, td_key key, td_bytes body);
bool td_fields_find_sample(const td_fields_memo *memo, td_key key, bool own, unsigned newer, size_t *index, td_bytes *body);
void td_fields_drop_sample(td_fields_memo *memo, size_t index);

TD_INLINE uint32_t td_fields_parts_of(const td_layout *layout) { return layout->size.lanes + layout->size.blobs; }

TD_INLINE uint32_t td_fields_words_of(const td_layout *layout) { return (td_fields_parts_of(layout) + 63) / 64; }

TD_INLINE uint32_t td_fields_table_size(const td_layout *layout) {
    return 8 * td_fields_words_of(layout) + (td_fields_parts_of(layout) + 1) / 2 * 8;
}

/* Returns the offset of a layout's model, or zero if there is no memory for it. */
TD_INLINE uint32_t td_fields_model_of(td_fields_decoder *d, const td_layout *layout) {
    uint32_t offset = TD_MODEL(d, uint32_t, 0)[layout->place];
    return offset ? offset : td_fields_add_type_model(d, layout);
}

static inline void td_fields_begin_record(td_fields_record *r, const td_layout *layout, unsigned table, unsigned kind,
                                          td_bytes old) {
    td_zero(r, offsetof(td_fields_record, changed));
    r->layout = layout;
    r->table = table;
    r->kind = kind;
    r->old = old;
}

/* A body is read in two steps: the first appends its lanes, and the second its blobs. */
bool td_fields_read_head(td_fields_decoder *d, td_fields_record *r, bool *surprise);
void td_fields_read_blobs(td_fields_decoder *d, const td_fields_record *r);

/* Reads the lanes that change into a copy of the old ones, and notes their steps. */
void td_fields_read_lanes(td_fields_decoder *d, const td_fields_record *r, uint8_t *lanes);

/* Appends a blob that changes, with its length. */
void td_fields_read_blob(td_fields_decoder *d, const td_fields_record *r, uint32_t model, const td_blob_shape *shape,
                         td_bytes old);

void td_fields_read_row(td_fields_decoder *d, const td_layout *row, unsigned table, unsigned kind, td_bytes old);

/* Copies a body, or makes the default one if it is empty, where it outlasts the growth of the target. */
td_bytes td_fields_reference(td_fields_decoder *d, const td_layout *layout, td_bytes body);

#endif
