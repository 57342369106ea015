/*
 * The parts of the decoder of docs/codecs/protobuf-format.md, whose names they keep. A table is a few arrays whose items
 * name each other by index, so it is cheap to copy. Index 0 stands for none, except that column 0 is the root.
 */
#ifndef TD_PROTOBUF_H
#define TD_PROTOBUF_H

#include "codec.h"
#include "range.h"

enum pb_form { PB_VARINT, PB_FIXED32, PB_FIXED64, PB_BYTE, PB_STREAM, PB_TICK, PB_TEXT, PB_LOOSE, PB_GROUP, PB_LIST, PB_KIND };
enum pb_outcome { PB_SKIPPED, PB_KEPT, PB_CHANGED, PB_BORN };
enum pb_mode {
    PB_SAME,
    PB_ABSENT,
    PB_BACK,
    PB_PREDICTED,
    PB_OWN_STEP,
    PB_COLUMN_STEP,
    PB_UNDO,
    PB_ECHO,
    PB_RECENT,
    PB_RESIDUAL = 12,
    PB_FRESH,
    PB_KNOWN,
    PB_NEAR_LATEST
};
enum pb_topic {
    PB_MODE,
    PB_LENGTH,
    PB_TOP,
    PB_SCALE,
    PB_NEXT_KIND,
    PB_ACTION,
    PB_IS_CHANGED,
    PB_ANNOUNCE,
    PB_FORM,
    PB_NUMBER,
    PB_STYLE,
    PB_INDEX,
    PB_GRID,
    PB_TEXT_SIZE,
    PB_SHARED,
    PB_LETTER,
    PB_EDIT,
    PB_BIAS,
    PB_MARK,
    PB_STIR
};

typedef struct pb_column {
    uint64_t recent[4];
    int64_t birth_step;
    uint32_t number, kinds, latest;
    uint16_t id, parent, kind, first_child, next_sibling, echo, motion;
    uint16_t slot, width, uses, churn;
    uint8_t form, style, depth, scale, actions, stirs;
    int8_t bias, lean;
} pb_column;

typedef struct pb_link {
    int64_t weight;
    int32_t gain;
    uint16_t source;
    uint8_t input, uses;
} pb_link;

typedef struct pb_motion {
    pb_link held, trial;
    int64_t step, grid;
    int16_t errors[2][6], lead;
    uint16_t column, uses, steps;
    uint8_t best[2], second[2], turn;
} pb_motion;

typedef struct pb_slot {
    uint64_t value;
    int64_t step; /* A list has its first family here. */
    int16_t curve;
    uint8_t curve_shift, modes, size, idle;
    bool present, moved;
} pb_slot;

typedef struct pb_record {
    uint32_t slots, used;
    uint32_t next, previous; /* Its neighbours in a ring. */
    uint16_t width, history;
    uint8_t stirs;
    bool leader;
} pb_record;

typedef struct pb_ring {
    uint32_t first, count;
} pb_ring;

typedef struct pb_family {
    pb_ring awake, asleep;
    uint32_t next, used, ahead;
    uint16_t kind;
} pb_family;

typedef struct pb_text {
    uint32_t start, size;
} pb_text;

typedef struct td_pb_table {
    td_row rows[1024];
    td_buffer columns, motions, records, families, slots, texts, letters;
    uint32_t root, now;
    uint16_t plain_uses, letter_uses;
} pb_table;

#define PB_COLUMN(t, i) (TD_ITEMS((t)->columns, pb_column) + (i))
#define PB_MOTION(t, i) (TD_ITEMS((t)->motions, pb_motion) + (i))
#define PB_RECORD(t, i) (TD_ITEMS((t)->records, pb_record) + (i))
#define PB_FAMILY(t, i) (TD_ITEMS((t)->families, pb_family) + (i))
#define PB_SLOT(t, i) (TD_ITEMS((t)->slots, pb_slot) + (i))

/* Copies a table, or makes a new one from NULL. */
pb_table *td_pb_table_copy(td_heap *heap, const pb_table *old);
void td_pb_table_free(pb_table *t);
size_t td_pb_weight(const pb_table *t);

/* Forgets old records if the table weighs too much. It returns false if there was no memory to do so. */
bool td_pb_shrink(pb_table *t, size_t live, bool block);

void td_pb_ring_remove(pb_table *t, pb_ring *ring, uint32_t record);
void td_pb_ring_append(pb_table *t, pb_ring *ring, uint32_t record);

static inline td_bytes td_pb_text(const pb_table *t, uint64_t index) {
    const pb_text *text = TD_ITEMS(t->texts, pb_text) + index;
    return td_span(td_contents(&t->letters).data + text->start, text->size);
}

typedef struct pb_decoder {
    td_range range;
    td_status status;
    pb_table *table;
    td_buffer *out;
    td_buffer *entries; /* Null for a state. While decoding, the size of an entry is its start. */
    size_t limit;
    const td_block *loose;
    size_t loose_taken, loose_offset;
    unsigned depth;
    int64_t credit;
    size_t live;
} pb_decoder;

typedef struct pb_move {
    uint64_t value;
    int64_t step, miss;
    const pb_column *column;
} pb_move;

enum { PB_MOVES_KEPT = 16 };

typedef struct pb_visit {
    uint32_t slots;
    unsigned outcome, history, stir, fields, trail, surprises, changes;
    int64_t doubt;
    unsigned move_count;
    pb_move moves[PB_MOVES_KEPT];
} pb_visit;

/* Reports whether all has gone well so far. */
TD_INLINE bool td_pb_expect(pb_decoder *d, bool holds, td_status otherwise) {
    if (!holds && d->status == TD_OK) d->status = otherwise;
    return d->status == TD_OK;
}

TD_INLINE bool td_pb_require(pb_decoder *d, bool holds) { return td_pb_expect(d, holds, TD_MALFORMED); }

TD_INLINE bool td_pb_spend(pb_decoder *d, size_t work) {
    d->credit -= (int64_t)work;
    return td_pb_require(d, d->credit >= 0);
}

bool td_pb_spend_and_weigh(pb_decoder *d, size_t work);
void *td_pb_add_zeros(pb_decoder *d, td_buffer *array, size_t size);

TD_INLINE unsigned td_pb_pace(uint16_t *uses) {
    static const uint8_t rates[17] = {255, 255, 255, 255, 255, 250, 220, 190, 165, 145, 130, 118, 108, 102, 98, 94, 92};
    unsigned rate = rates[td_bitlen(*uses)];
    *uses = (uint16_t)(*uses + (*uses < 32768));
    return rate;
}

TD_INLINE unsigned td_pb_symbol(pb_decoder *d, unsigned rate, uint32_t topic, uint32_t subject, uint32_t a, uint32_t b,
                                uint32_t c, uint32_t shared) {
    td_row *all = d->table->rows;
    uint32_t own = (subject * 32 + topic + 1) * 0x2c1b3c6du;
    own ^= own >> 15;
    td_row *rows[4] = {
        &all[256 + ((uint64_t)((own + 4 * a) * 0x9e3779b1u) * 768 >> 32)],
        &all[256 + ((uint64_t)((own + 4 * b + 1) * 0x9e3779b1u) * 768 >> 32)],
        &all[256 + ((uint64_t)((own + 4 * c + 2) * 0x9e3779b1u) * 768 >> 32)],
        &all[(shared * 32 + topic) * 0x85ebca6bu >> 24],
    };
    return td_mixed4(&d->range, rows, rate);
}

/* td_pb_symbol as a call, for all but the places that run for each field. */
unsigned td_pb_mixed(pb_decoder *d, unsigned rate, uint32_t topic, uint32_t subject, uint32_t a, uint32_t b, uint32_t c,
                     uint32_t shared);
unsigned td_pb_plain(pb_decoder *d, unsigned topic, uint32_t context);
uint64_t td_pb_count(pb_decoder *d, unsigned topic, uint32_t context);

void td_pb_read_announcements(pb_decoder *d);
void td_pb_decode_text(pb_decoder *d, const pb_column *col, pb_slot *s, unsigned mode);
void td_pb_decode_number(pb_decoder *d, pb_column *col, pb_slot *s, pb_visit *v, unsigned mode);
void td_pb_decode_records(pb_decoder *d);

#endif
