/*
 * The model of docs/codecs/learned-stream-format.md, whose names it keeps. The decoder and the encoder both drive it.
 * A function that codes something takes what an encoder wants it to be, which a decoder ignores, and returns what it is.
 */
#ifndef TD_SEQUENCE_H
#define TD_SEQUENCE_H

#include "change.h"
#include "codec.h"

enum { TD_WINDOW = 32768, TD_MESSAGES = 1024, TD_HOT = 128, TD_SEPARATOR = 255, TD_MOST_LITERALS = 2048 };
enum { TD_LIKE_NONE = 14, TD_LIKE_ANY = 15 };
enum { TD_ESCAPE = -1 };
enum { TD_AT_INSERTION = 18, TD_AT_OPENING = 19 };

enum td_event {
    TD_END_BLOCK,
    TD_END_MESSAGE,
    TD_COLD_CHANGE,
    TD_LITERALS,
    TD_INSERT,
    TD_STAY,
    TD_RESUME,
    TD_DROP,
    TD_HOME,
    TD_FORMER,
    TD_FAR,
    TD_SKIP,
    TD_REPEAT,
    TD_PAST_HOME,
    TD_BEFORE_HOME,
    TD_RECENT
};

typedef struct td_earlier {
    uint32_t start;
    uint16_t stream;
    uint8_t symbol, label, shape;
} td_earlier;

struct td_sequence {
    td_row banks[8][64], shared[1024];
    /* What follows is blank again after the primer. */
    uint32_t seen[9], changes_seen, echoes[1024];
    uint8_t value[TD_WINDOW], mark[TD_WINDOW], step[TD_WINDOW];
    td_earlier messages[TD_MESSAGES];
    uint32_t pos, reach, count, expected, reference, recent[7], symbols, last_tick, tick_step;

    uint32_t distance, former, home, inserted;
    unsigned scar, kind, change_rate;
    bool away;
    struct {
        unsigned symbol, carry, classes, was_still, adjacent;
        bool spreads;
    } last;

    /* These last for one block. A decoder has a range and a block, and an encoder has an encoder. */
    td_range range;
    td_range_encoder *encoder;
    td_buffer *out;
    size_t limit;
    td_status status;
};

#define TD_AT(array, pos) ((array)[(uint32_t)(pos) % TD_WINDOW])

static inline td_earlier *td_earlier_message(td_sequence *s, uint32_t number) { return &s->messages[number % TD_MESSAGES]; }

static inline void td_sequence_fail(td_sequence *s, td_status status) {
    if (s->status == TD_OK) s->status = status;
}

/* The cold bytes that a copy would take next. */
typedef struct td_gap {
    unsigned size, warm;
    bool full, wall;
} td_gap;

/* Makes a new model in place, and reports whether there was memory to prime it. */
bool td_sequence_init(td_sequence *s, td_heap *heap);

bool td_sequence_can_refer(td_sequence *s, uint32_t source);

/* Codes the reference and the label of a message, and starts it. For a decoder it fills in all three. */
void td_sequence_open(td_sequence *s, unsigned *symbol, uint32_t *source, td_entry *entry);

/* Starts a message of a stored block, and adds all its bytes. */
void td_sequence_store(td_sequence *s, const td_entry *entry, td_bytes message);
void td_sequence_close(td_sequence *s, bool ends_block);

td_gap td_sequence_gap(const td_sequence *s);
void td_sequence_pass(td_sequence *s, unsigned count);

/* Codes the byte after a gap, or TD_ESCAPE. Unless it escapes, it passes both. */
int td_sequence_change(td_sequence *s, unsigned size, unsigned warm, int wanted);

/* Codes the symbol at a wall. Unless that is TD_COLD_CHANGE, it passes the gap. *goes_on says that there was no event. */
unsigned td_sequence_wall(td_sequence *s, td_gap gap, unsigned wanted, bool *goes_on);

/* Moves to an event in a gap, and returns its place. */
unsigned td_sequence_place(td_sequence *s, td_gap gap, unsigned wanted_offset);
unsigned td_sequence_kind(td_sequence *s, unsigned place, unsigned wanted);

/* Carries out an event, unless it ends the message. An encoder gives its bytes, or the distance of its jump. */
void td_sequence_event(td_sequence *s, unsigned kind, td_bytes bytes, uint32_t distance);

#endif
