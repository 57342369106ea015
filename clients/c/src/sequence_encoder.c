/*
 * Chooses how to code a client's messages. Each starts as a copy of the most similar recent one, with changes. Where the
 * copy stops fitting, as after a number that grew by a digit, it goes on from wherever a few bytes match again.
 */
#include "sequence.h"

enum { HASH_BITS = 12, MATCH = 5, FIT_SPAN = 12, NEAR_SHIFT = 4, REFERENCES_TRIED = 48, LIKENESS_SPAN = 64 };

struct td_sequence_encoder {
    td_sequence model;
    /* The low bits of the latest position of each hash of four bytes. */
    uint16_t positions[1 << HASH_BITS];

    td_bytes message;
    uint32_t start;
    size_t indexed;
    size_t searched; /* No source was found for the bytes before this offset. */
    bool same_size;  /* The reference has the message's size, so its fields probably lie where the message's do. */
};

typedef td_sequence_encoder encoder;

/* A copy that starts at an offset of the message. */
typedef struct source {
    size_t offset;
    uint32_t distance;
} source;

static size_t offset_now(const encoder *e) { return e->model.pos - e->start; }

/* Returns the byte that a copy would give at an offset, or -1 if it meets a separator. */
static int copied(const encoder *e, size_t offset, uint32_t distance) {
    if (distance <= offset) return e->message.data[offset - distance];
    uint32_t pos = e->start + (uint32_t)offset - distance;
    return TD_AT(e->model.mark, pos) == TD_SEPARATOR ? -1 : TD_AT(e->model.value, pos);
}

/* Counts the bytes that a copy gets right, out of the next span. */
static size_t fit(const encoder *e, size_t offset, uint32_t distance, size_t span) {
    size_t equal = 0;
    for (size_t i = offset; i < TD_MIN(offset + span, e->message.size); i++) {
        int value = copied(e, i, distance);
        if (value < 0) break;
        equal += value == e->message.data[i];
    }
    return equal;
}

static uint32_t size_of(td_sequence *s, uint32_t number) {
    uint32_t end = number + 1 == s->count ? s->pos : td_earlier_message(s, number + 1)->start;
    return end - td_earlier_message(s, number)->start - 1;
}

static int likeness(encoder *e, uint32_t number, uint16_t stream) {
    td_sequence *s = &e->model;
    if (!td_sequence_can_refer(s, number)) return 0;
    const td_earlier *earlier = td_earlier_message(s, number);
    uint32_t distance = s->pos - earlier->start;
    int equal = (int)fit(e, 0, distance, LIKENESS_SPAN);
    int head = (int)fit(e, 0, distance, 2);
    return 4 * (equal + head) + 12 * (size_of(s, number) == e->message.size) + 2 * (earlier->stream == stream);
}

static unsigned choose_reference(encoder *e, uint16_t stream, uint32_t *number) {
    td_sequence *s = &e->model;
    unsigned symbol = TD_LIKE_NONE;
    int best = 5 + (int)TD_MIN(e->message.size, LIKENESS_SPAN) / 4;
    for (unsigned i = 0; i < 7; i++) {
        int score = likeness(e, s->recent[i], stream);
        if (score <= best) continue;
        /* An older message has to be clearly better, since the newest of a kind knows how its bytes move. */
        best = score + score / 8;
        symbol = 7 + i;
        *number = s->recent[i];
    }
    if (symbol != TD_LIKE_NONE) best += 10;
    for (uint32_t back = 1; back <= TD_MIN(REFERENCES_TRIED, s->count - 1); back++) {
        int score = likeness(e, s->count - back, stream);
        if (score <= best) continue;
        best = score + score / 8;
        symbol = TD_LIKE_ANY;
        *number = s->count - back;
    }
    return symbol;
}

static uint16_t *position_slot(encoder *e, size_t offset) {
    return &e->positions[td_hash((uint32_t)td_load(e->message.data + offset, 4)) >> (32 - HASH_BITS)];
}

static void index_up_to(encoder *e, size_t offset) {
    for (; e->indexed < offset && e->indexed + 4 <= e->message.size; e->indexed++) {
        *position_slot(e, e->indexed) = (uint16_t)(e->start + e->indexed);
    }
}

/* Takes a distance as the best so far, if a match starts there and it fits better. */
static void try_distance(const encoder *e, size_t offset, int64_t distance, size_t cost, source *best, size_t *best_fit) {
    int64_t reach = TD_MIN((int64_t)(e->model.reach + (offset - offset_now(e))), TD_WINDOW);
    if (distance < 1 || distance > reach || copied(e, offset, (uint32_t)distance) != e->message.data[offset]) return;
    if (fit(e, offset, (uint32_t)distance, MATCH) < MATCH) return;
    size_t score = fit(e, offset, (uint32_t)distance, 2 * FIT_SPAN);
    if (score <= *best_fit + cost) return;
    *best_fit = score - cost;
    *best = (source){offset, (uint32_t)distance};
}

/* Finds the first place from an offset on where a copy can start. Without one, the offset is the message's size. */
static source search(encoder *e, size_t from) {
    source best = {e->message.size, 0};
    size_t best_fit = 0;
    for (size_t offset = TD_MAX(from, e->searched); offset + MATCH <= e->message.size && best_fit == 0; offset++) {
        e->searched = offset;
        index_up_to(e, offset);
        int64_t distance = e->model.distance;
        try_distance(e, offset, distance, 0, &best, &best_fit);
        for (int shift = -NEAR_SHIFT; shift <= NEAR_SHIFT; shift++)
            try_distance(e, offset, distance + shift, 1, &best, &best_fit);
        try_distance(e, offset, distance + (int64_t)(offset - from), 1, &best, &best_fit);
        try_distance(e, offset, (uint16_t)(e->start + offset - *position_slot(e, offset)), e->same_size ? 16 : 5, &best,
                     &best_fit);
    }
    if (best_fit == 0) e->searched = e->message.size;
    return best;
}

/* Returns the offset up to which the present copy is worth following. */
static size_t end_of_copy(encoder *e) {
    uint32_t distance = e->model.distance;
    size_t offset = offset_now(e);
    for (; offset < e->message.size; offset++) {
        int value = copied(e, offset, distance);
        if (value < 0) break;
        if (value == e->message.data[offset]) continue;
        size_t span = TD_MIN(FIT_SPAN, e->message.size - offset);
        if (2 * fit(e, offset, distance, span) >= span || span <= 2) continue;
        source next = search(e, offset);
        bool in_step = next.distance == distance || (next.distance == 0 && e->same_size);
        if (!in_step || next.offset - offset > 2 * LIKENESS_SPAN) break;
    }
    return offset;
}

static void event(encoder *e, unsigned kind, size_t count, uint32_t distance) {
    td_sequence_event(&e->model, kind, td_span(e->message.data + offset_now(e), count), distance);
}

/* Follows the copy up to an offset, and codes the kind of the event there. */
static void copy_to(encoder *e, size_t end, unsigned kind) {
    td_sequence *s = &e->model;
    for (;;) {
        size_t at = offset_now(e);
        td_gap gap = td_sequence_gap(s);
        unsigned same = 0;
        while (same < gap.size && at + same < end && TD_AT(s->value, s->pos + same - s->distance) == e->message.data[at + same])
            same++;
        bool ends = at + same == end;
        bool goes_on = false;
        if (same == gap.size && !ends) {
            /* The offset ends a copy before any separator, so a wall here is a full one. */
            if (gap.wall) td_sequence_wall(s, gap, TD_STAY, &goes_on);
            if (!gap.wall) td_sequence_change(s, gap.size, gap.warm, e->message.data[at + same]);
            continue;
        }
        if (gap.wall && same == gap.size && !(gap.full && kind == TD_STAY)) {
            td_sequence_wall(s, gap, kind, &goes_on);
            return;
        }
        if (gap.wall) td_sequence_wall(s, gap, TD_COLD_CHANGE, &goes_on);
        if (!gap.wall) td_sequence_change(s, gap.size, gap.warm, TD_ESCAPE);
        td_sequence_kind(s, td_sequence_place(s, gap, same), ends ? kind : TD_COLD_CHANGE);
        if (ends) return;
        event(e, TD_COLD_CHANGE, 1, 0);
    }
}

static unsigned jump_kind(const td_sequence *s, uint32_t distance) {
    uint32_t stop = s->distance + s->inserted;
    if (distance == s->distance) return TD_STAY;
    if (distance == stop) return TD_RESUME;
    if (distance == stop - 1) return TD_DROP;
    if (distance == s->former) return TD_FORMER;
    if (distance == s->pos - s->home) return TD_HOME;
    if (td_abs((int64_t)distance - stop) < 28) return distance < stop ? TD_SKIP : TD_REPEAT;
    return distance < 12 ? TD_RECENT : TD_FAR;
}

static void encode_message(encoder *e, td_entry entry, unsigned end_kind) {
    td_sequence *s = &e->model;
    uint32_t reference = 0;
    e->start = s->pos;
    e->indexed = 0;
    e->searched = 0;
    unsigned symbol = choose_reference(e, entry.stream, &reference);
    e->same_size = symbol != TD_LIKE_NONE && size_of(s, reference) == e->message.size;
    td_sequence_open(s, &symbol, &reference, &entry);

    size_t jumped_at = SIZE_MAX;
    for (bool opening = symbol == TD_LIKE_NONE; s->status == TD_OK; opening = false) {
        bool copies = !opening && s->inserted == 0;
        size_t at = copies ? end_of_copy(e) : offset_now(e);
        source next = search(e, at + (at == jumped_at));
        /* A jump is chosen where the copy has stopped, as following a short distance may double it. */
        bool jumps = next.offset == at && at < e->message.size;
        unsigned kind = at == e->message.size ? end_kind : TD_LITERALS;
        if (jumps) kind = copies && s->distance < 64 ? TD_FAR : jump_kind(s, next.distance);
        if (jumps && copies && kind == TD_HOME) kind = TD_FAR;
        if (copies) copy_to(e, at, kind);
        if (!copies) td_sequence_kind(s, opening ? TD_AT_OPENING : TD_AT_INSERTION, kind);
        event(e, kind, TD_MIN(next.offset - at, TD_MOST_LITERALS), next.distance);
        if (kind == end_kind) break;
        if (jumps) jumped_at = at;
    }
    index_up_to(e, e->message.size);
    td_sequence_close(s, end_kind == TD_END_BLOCK);
}

td_status td_sequence_encode(td_sequence_encoder *e, const td_block *block, td_buffer *out) {
    td_range_encoder coder;
    td_encoder_start(&coder, out);
    e->model.encoder = &coder;
    /* This is a 0 at a chance of 32 in 4096, which keeps the first byte from those of stored blocks. */
    td_encode_interval(&coder, 0, (coder.width >> 12) * (4096 - 32));

    td_reader bytes = td_reader_on(td_contents(&block->bytes));
    size_t count = TD_COUNT(block->entries, td_entry);
    for (size_t i = 0; i < count; i++) {
        td_entry entry = TD_ITEMS(block->entries, td_entry)[i];
        e->message = td_take(&bytes, entry.size);
        encode_message(e, entry, i + 1 < count ? TD_END_MESSAGE : TD_END_BLOCK);
    }
    td_encoder_finish(&coder);
    e->model.encoder = NULL;
    return out->failed ? TD_MEMORY : e->model.status;
}

td_sequence_encoder *td_sequence_encoder_new(td_heap *heap) {
    encoder *e = (encoder *)td_alloc_zeroed(heap, sizeof *e);
    if (!e || td_sequence_init(&e->model, heap)) return e;
    td_free(heap, e);
    return NULL;
}
