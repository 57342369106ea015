/* The decoder of docs/codecs/learned.md, whose names it keeps. */
#include "change.h"
#include "codec.h"

enum { PLACE, KIND, OFFSET, LITERALS, OPERAND, DIGIT, HIGH, LOW };
enum { END, SURPRISE, RESUME, STAY, HOME, FORMER, SKIP, REPEAT, PAST_HOME, BEFORE_HOME, RECENT, FAR };
enum { ESCAPE = 4, ESCAPED = -1, NO_GAP_END = -1, MOST_SEEN = 1 << 20, SLACK = 32 };

typedef struct track {
    uint32_t index;
    uint8_t symbols; /* The last symbol, and above it the class of the one before. */
    uint8_t history, step, linear;
} track;

typedef struct model {
    td_row banks[8][64], shared[256];
    uint32_t changes_seen, events_seen;
} model;

typedef struct learned_memo {
    td_memo memo;
    td_buffer tracks, warm;
    /* A row that straddles two cache lines is slow, so the model is placed within this. */
    uint8_t room[sizeof(model) + 32];
} learned_memo;

static model *model_of(const learned_memo *memo) { return (model *)(((uintptr_t)memo->room + 31) & ~(uintptr_t)31); }

typedef struct last_change {
    int64_t end;
    unsigned symbol, carry, stills, classes;
    bool any;
} last_change;

typedef struct decoder {
    td_range range;
    td_status status;
    model *model;
    learned_memo *memo;

    const uint8_t *base;
    int64_t base_size;
    const track *old_tracks, *old_tracks_end, *next_track;
    const uint8_t *old_warm;

    td_buffer *out;
    int64_t limit;
    int64_t room_end; /* Up to this position, the target and its warm bits have room and are within the limit. */
    int64_t pos, distance, former, home;
    int64_t warmed; /* Up to this position, the warm bits of sources have been passed on. */
    bool away;
    unsigned kind, change_rate, event_rate;
    last_change last;
    uint32_t echoes[1024];
} decoder;

static bool fail(decoder *d, td_status status) {
    if (d->status == TD_OK) d->status = status;
    return false;
}

static bool grow(decoder *d, int64_t end) {
    int64_t size = end - d->base_size;
    if (size > d->limit) return fail(d, TD_TOO_LARGE);
    d->out->size = (size_t)(d->pos - d->base_size);
    if (!td_reserve(d->out, (size_t)(end - d->pos) + SLACK)) return fail(d, TD_MEMORY);
    td_buffer *warm = &d->memo->warm;
    if (!td_push_zeros(warm, d->out->capacity / 8 + SLACK - warm->size)) return fail(d, TD_MEMORY);
    d->room_end = d->base_size + TD_MIN((int64_t)d->out->capacity - SLACK, d->limit);
    return true;
}

TD_INLINE bool reach(decoder *d, int64_t end) { return end <= d->room_end || grow(d, end); }

TD_INLINE uint8_t *target_at(const decoder *d, int64_t pos) { return d->out->data + (pos - d->base_size); }

TD_INLINE unsigned window(const decoder *d, int64_t pos) { return pos < d->base_size ? d->base[pos] : *target_at(d, pos); }

TD_INLINE unsigned upcoming(const decoder *d) { return d->distance ? window(d, d->pos - d->distance) : 0; }

TD_INLINE unsigned preceding(const decoder *d, int n) { return d->pos - n < d->base_size ? 0 : *target_at(d, d->pos - n); }

/* Returns the old warm bits from a byte of the baseline on, at most 56. */
TD_INLINE uint64_t old_warm(const decoder *d, int64_t index, int64_t count) {
    if (!d->old_warm) return 0;
    return td_load(d->old_warm + (index >> 3), 8) >> (index & 7) & (((uint64_t)1 << TD_MIN(count, 56)) - 1);
}

TD_INLINE void set_warm(decoder *d, int64_t pos) {
    size_t index = (size_t)(pos - d->base_size);
    d->memo->warm.data[index / 8] |= (uint8_t)(1 << index % 8);
}

/* All bytes since the last jump have one distance, so their warm bits are passed on together. */
static void pass_on_warm(decoder *d) {
    int64_t end = TD_MIN(d->pos, d->base_size + d->distance);
    for (int64_t pos = d->warmed; pos < end && d->old_warm; pos += 56) {
        uint64_t bits = old_warm(d, pos - d->distance, end - pos);
        if (!bits) continue;
        uint8_t *at = d->memo->warm.data + ((pos - d->base_size) >> 3);
        td_store(at, 8, td_load(at, 8) | bits << ((pos - d->base_size) & 7));
    }
}

static bool copy(decoder *d, int64_t count) {
    if (count == 0) return true;
    if (d->distance == 0) return fail(d, TD_MALFORMED);
    if (!reach(d, d->pos + count)) return false;
    int64_t source = d->pos - d->distance;
    int64_t from_base = td_clamp(d->base_size - source, 0, count);
    if (from_base > 0) td_copy(target_at(d, d->pos), d->base + source, (size_t)from_base);
    d->pos += from_base;
    count -= from_base;
    /* A copy that overlaps itself repeats, so each round can take twice as much. */
    for (source += from_base; count > 0;) {
        int64_t part = TD_MIN(count, d->pos - source);
        td_copy(target_at(d, d->pos), target_at(d, source), (size_t)part);
        d->pos += part;
        count -= part;
    }
    return true;
}

TD_INLINE unsigned topic(decoder *d, unsigned t, unsigned c0, unsigned c1, unsigned c2, unsigned c3) {
    td_row *shared = d->model->shared;
    td_row *rows[4] = {&shared[td_hash(c0 * 32 + t * 4) >> 24], &shared[td_hash(c1 * 32 + t * 4 + 1) >> 24],
                       &shared[td_hash(c2 * 32 + t * 4 + 2) >> 24], &shared[td_hash(c3 * 32 + t * 4 + 3) >> 24]};
    return td_mixed4(&d->range, rows, d->event_rate);
}

static int64_t number(decoder *d, unsigned t) {
    static const int least[3] = {12, 28, 284};
    unsigned skips = d->kind == SKIP;
    unsigned first = topic(d, t, 0, d->kind, 2 * upcoming(d) + skips, 2 * preceding(d, 1) + skips);
    if (first < 12) return first;
    if (first == 15) return td_raw(&d->range, (int)td_raw(&d->range, 5));
    unsigned prefix = first;
    int64_t value = 0;
    for (unsigned i = 11; i < first; i++) {
        unsigned digit = topic(d, DIGIT, prefix, prefix, prefix * 8 + t, prefix * 16 + d->kind);
        prefix = prefix * 16 + digit;
        value = value * 16 + digit;
    }
    return value + least[first - 12];
}

TD_INLINE void add_track(decoder *d, track added) {
    track *room = (track *)td_push(&d->memo->tracks, sizeof added);
    if (room) *room = added;
}

TD_INLINE int change(decoder *d, int64_t pos, unsigned old, track t, unsigned gap_after) {
    static const uint8_t classes[16] = {0, 1, 1, 2, 0, 3, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3};
    last_change *last = &d->last;
    unsigned stepped = (old + t.step) & 255;
    uint32_t key = 1u << 24 | (t.history & 1 ? (uint32_t)t.step << 16 : 0) | old << 8;
    uint32_t *slot = &d->echoes[td_hash(key) >> 22];
    unsigned heard = (*slot ^ key) < 256;
    unsigned echo = (heard ? *slot : old - t.step) & 255;
    unsigned adjacent = last->any & (last->end == pos);
    unsigned fresh = t.history == 0;
    unsigned gap_before = (unsigned)TD_MIN(td_bitlen((uint64_t)(pos - last->end)), 7);

    td_row(*banks)[64] = d->model->banks;
    td_row *rows[8] = {
        &banks[0][t.symbols],
        &banks[1][(t.history & 7u) + last->stills + 32 * adjacent],
        &banks[2][last->symbol + 16 * adjacent],
        &banks[3][last->carry * adjacent + 4u * t.linear + 8 * td_motion(t.step)],
        &banks[4][heard + 2u * (echo == old) + 4u * (echo == stepped) + 8u * (old == 0) + 16u * (stepped == 0) + 32 * fresh],
        &banks[5][td_hash(old) >> 26 ^ 32 * fresh],
        &banks[6][gap_before + 8 * gap_after],
        &banks[7][last->classes],
    };
    unsigned symbol = td_mixed8(&d->range, rows, d->change_rate);
    if (symbol == ESCAPE) return ESCAPED;

    /* Symbols are hard to predict, so the byte is picked without a branch. */
    unsigned predicted = t.linear ? stepped : old;
    unsigned index = symbol < 6 ? 0 : symbol - 6;
    unsigned missed = (predicted + td_distance(index, td_raw(&d->range, td_distance_bits(index)))) & 255;
    uint64_t choices = old | stepped << 8 | echo << 16 | (uint64_t)(predicted ^ 128) << 40 | (uint64_t)missed << 48;
    unsigned value = choices >> 8 * TD_MIN(symbol, 6) & 255;

    unsigned moved = (value - old) & 255;
    *slot = key + value;
    last->end = pos + 1;
    last->any = true;
    last->symbol = symbol;
    last->carry = td_carry(old, moved);
    last->stills = 8u * (moved == 0) + 16u * !(t.history & 1);
    last->classes = (last->classes * 4 + classes[symbol]) & 63;

    uint8_t history = (uint8_t)(t.history * 2 + (moved != 0));
    td_buffer *tracks = &d->memo->tracks;
    if (td_reserve(tracks, sizeof(track))) {
        *(track *)(void *)(tracks->data + tracks->size) =
            (track){(uint32_t)(pos - d->base_size), (uint8_t)(symbol + 16u * classes[t.symbols & 15]), history,
                    (uint8_t)(moved ? moved : t.step), td_step_size(moved - t.step) < td_step_size(moved)};
        tracks->size += sizeof(track) * (size_t)(((history & 3) != 0) & (history != 2));
    }
    return (int)value;
}

/* Decodes the changes of tracks up to an escape or the last track, and returns the end of the gap there. */
static int64_t follow_tracks(decoder *d) {
    for (const track *t = d->next_track; t < d->old_tracks_end; t++) {
        int64_t pos = t->index + d->distance;
        unsigned gap_after = t + 1 < d->old_tracks_end ? (unsigned)TD_MIN(td_bitlen(t[1].index - t->index), 7) : 7;
        int value = change(d, pos, d->base[t->index], *t, gap_after);
        if (value == ESCAPED) {
            d->next_track = t;
            return pos;
        }
        if (!reach(d, pos + 1)) return NO_GAP_END;
        int64_t source = d->pos - d->distance;
        if (pos - d->pos <= SLACK && source + SLACK <= d->base_size) {
            TD_MEMCPY(target_at(d, d->pos), d->base + source, SLACK);
        } else {
            td_copy(target_at(d, d->pos), d->base + source, (size_t)(pos - d->pos));
        }
        *target_at(d, pos) = (uint8_t)value;
        d->pos = pos + 1;
    }
    d->next_track = d->old_tracks_end;
    return d->pos - d->distance < d->base_size ? d->base_size + d->distance : NO_GAP_END;
}

static void find_next_track(decoder *d) {
    int64_t source = d->pos - d->distance;
    const track *first = d->old_tracks;
    for (size_t count = (size_t)(d->old_tracks_end - first); count > 0; count /= 2) {
        if (first[count / 2].index >= source) continue;
        first += count / 2 + 1;
        count--;
    }
    d->next_track = first;
}

/* Returns the offset of a warm byte in the gap, or the gap's size if there are too few. */
static int64_t warm_at(const decoder *d, int64_t source, int64_t gap, uint32_t skipped) {
    for (int64_t offset = 1; offset < gap && d->old_warm; offset += 56) {
        for (uint64_t bits = old_warm(d, source + offset, gap - offset); bits; bits &= bits - 1) {
            if (skipped == 0) return offset + td_lowest_bit(bits);
            skipped--;
        }
    }
    return gap;
}

static int64_t offset_in_gap(decoder *d, int64_t gap_end, unsigned *place) {
    static const uint8_t least[15] = {0, 0, 0, 0, 1, 2, 3, 4, 6, 10, 18, 1, 2, 6, 22};
    static const uint8_t bits[15] = {0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 5, 0, 2, 4, 6};
    int64_t gap = gap_end - d->pos;
    int64_t source = d->pos - d->distance;
    *place = 0;
    if (gap == 0) return 0;

    unsigned size = gap <= 8 ? (unsigned)gap : (unsigned)TD_MIN(td_bitlen((uint64_t)gap), 12) + 5;
    int count = td_count_bits(old_warm(d, source, gap)) + (gap > 56 ? td_count_bits(old_warm(d, source + 56, gap - 56)) : 0);
    unsigned warm = (unsigned)(count <= 4 ? count : td_bitlen((uint64_t)count) + 2);
    unsigned edges = (unsigned)(old_warm(d, source, 4) + 16 * old_warm(d, source + gap - 1, 1));
    unsigned after = d->last.end == d->pos ? 1 + (d->last.classes & 3) : 0;
    *place = topic(d, PLACE, size, 2 * warm + (d->next_track < d->old_tracks_end), edges, d->kind + 16 * after);
    if (*place == 0) return gap;
    if (*place == 2) return gap - 1;

    int64_t offset =
        *place == 15 ? td_raw(&d->range, td_bitlen((uint64_t)gap - 1)) : least[*place] + td_raw(&d->range, bits[*place]);
    if (*place >= 3 && *place <= 10) offset = warm_at(d, source, gap, (uint32_t)offset);
    if (offset >= gap) fail(d, TD_MALFORMED);
    return offset;
}

/* Reports whether the run ended in an escape. */
static bool surprise(decoder *d, int64_t gap_end) {
    const track fresh = {0, ESCAPE, 0, 0, 0};
    if (d->pos == gap_end || d->distance == 0) return fail(d, TD_MALFORMED);
    while (d->pos != gap_end) {
        int value = change(d, d->pos, upcoming(d), fresh, 0);
        if (value == ESCAPED) return true;
        if (!reach(d, d->pos + 1)) return false;
        if (d->last.symbol != 0) set_warm(d, d->pos);
        *target_at(d, d->pos) = (uint8_t)value;
        d->pos++;
        if (d->last.symbol == 0) break;
    }
    return false;
}

static void literals(decoder *d, int64_t count) {
    if (count >= 24 && td_raw(&d->range, 1)) {
        uint8_t *at = target_at(d, d->pos);
        int64_t i = 0;
        for (; i + 4 <= count; i += 4) td_store(at + i, 4, td_raw(&d->range, 32));
        for (; i < count; i++) at[i] = (uint8_t)td_raw(&d->range, 8);
        d->pos += count;
        return;
    }
    for (int64_t i = 0; i < count; i++, d->pos++) {
        unsigned a = preceding(d, 1);
        unsigned b = preceding(d, 2);
        unsigned progress = (unsigned)(TD_MIN(count - i, 4) + 8 * TD_MIN(i, 2));
        unsigned high = topic(d, HIGH, progress, a, a >> 4, b >> 4);
        unsigned low = topic(d, LOW, high, a * 16 + high, progress * 16 + high, (b & 240) + high);
        *target_at(d, d->pos) = (uint8_t)(high * 16 + low);
        if (count > 4 || d->base_size == 0) continue;
        add_track(d, (track){(uint32_t)(d->pos - d->base_size), 15, 1, 0, 0});
        set_warm(d, d->pos);
    }
}

static int64_t source_of(decoder *d, int64_t stop, int64_t start) {
    switch (d->kind) {
    case RESUME: return stop;
    case STAY: return start - d->distance;
    case HOME: return d->home;
    case FORMER: return start - d->former;
    case SKIP: return stop + number(d, OPERAND);
    case REPEAT: return stop - number(d, OPERAND);
    case PAST_HOME: return d->home + number(d, OPERAND);
    case BEFORE_HOME: return d->home - number(d, OPERAND);
    case RECENT: return start - number(d, OPERAND);
    default: return td_raw(&d->range, td_bitlen((uint64_t)start));
    }
}

static bool jump(decoder *d) {
    int64_t at = d->pos;
    int64_t stop = at - d->distance;
    int64_t count = number(d, LITERALS);
    int64_t start = at + count;
    if (!reach(d, start)) return false;
    int64_t source = d->kind == END ? 0 : source_of(d, stop, start);
    if (d->kind != END && (source < 0 || source >= start)) return fail(d, TD_MALFORMED);
    pass_on_warm(d);
    literals(d, count);
    d->warmed = start;
    if (d->kind == END) return true;

    set_warm(d, at);
    if (td_abs(source - stop) > 24 && !(d->away && d->kind >= RECENT)) d->home = stop;
    d->away = d->kind >= RECENT;
    if (start - source != d->distance) d->former = d->distance;
    d->distance = start - source;
    find_next_track(d);
    return true;
}

static void set_event_rate(decoder *d) { d->event_rate = 64 + 81920 / (d->model->events_seen + 512); }

static bool decode_events(decoder *d) {
    int64_t last_jump = -1;
    int64_t gap_end = NO_GAP_END;
    for (bool escaped = false; d->status == TD_OK;) {
        unsigned place = 16;
        if (!escaped) {
            gap_end = follow_tracks(d);
            place = 17;
            int64_t offset = gap_end == NO_GAP_END ? number(d, OFFSET) : offset_in_gap(d, gap_end, &place);
            if (d->status != TD_OK || !copy(d, offset)) return false;
        }
        unsigned at_end = d->pos - d->distance == d->base_size;
        d->kind = topic(d, KIND, place, d->kind + 16 * at_end, upcoming(d), preceding(d, 1));
        d->model->events_seen += d->model->events_seen < MOST_SEEN;
        set_event_rate(d);

        if (d->kind == SURPRISE) {
            if (escaped) return fail(d, TD_MALFORMED);
            escaped = surprise(d, gap_end);
            continue;
        }
        if (d->kind > FAR || d->pos == last_jump) return fail(d, TD_MALFORMED);
        last_jump = d->pos;
        escaped = false;
        if (jump(d) && d->kind == END) return true;
    }
    return false;
}

static void release(td_heap *heap, td_memo *memo) {
    learned_memo *own = (learned_memo *)memo;
    td_buffer_free(&own->tracks);
    td_buffer_free(&own->warm);
    td_free(heap, own);
}

static void start(decoder *d, const td_delta *delta, td_buffer *out, learned_memo *memo) {
    static const track no_tracks[1];
    const learned_memo *old = (const learned_memo *)delta->memo;
    td_zero(d, sizeof *d);
    td_range_start(&d->range, delta->payload);
    d->memo = memo;
    d->model = model_of(memo);
    d->old_tracks = old && old->tracks.size ? TD_ITEMS(old->tracks, const track) : no_tracks;
    d->old_tracks_end = d->old_tracks + (old ? TD_COUNT(old->tracks, track) : 0);
    d->next_track = d->old_tracks;
    if (old) {
        *d->model = *model_of(old);
        d->old_warm = old->warm.data;
        td_reserve(&memo->tracks, old->tracks.size + old->tracks.size / 8);
    } else {
        td_zero(d->model, sizeof(model));
    }
    d->base = delta->base.data;
    d->base_size = (int64_t)delta->base.size;
    d->out = out;
    d->limit = (int64_t)delta->limit;
    d->pos = d->base_size;
    d->distance = d->base_size;
    d->warmed = d->base_size;
    d->last.end = d->base_size;
    d->change_rate = 20 + 409600 / (d->model->changes_seen + 4096);
    set_event_rate(d);
    grow(d, d->base_size + TD_MIN(d->base_size + d->base_size / 32, d->limit));
}

td_status td_decode_learned(const td_delta *delta, td_buffer *out, td_memo **result) {
    learned_memo *memo = (learned_memo *)td_alloc(out->heap, sizeof *memo);
    if (!memo) return TD_MEMORY;
    memo->memo.release = release;
    memo->tracks = td_buffer_on(out->heap);
    memo->warm = td_buffer_on(out->heap);

    decoder d;
    start(&d, delta, out, memo);
    decode_events(&d);
    if (memo->tracks.failed) fail(&d, TD_MEMORY);
    if (d.status != TD_OK) {
        release(out->heap, &memo->memo);
        return d.status;
    }
    out->size = (size_t)(d.pos - d.base_size);
    memo->warm.size = out->size / 8 + 9;
    td_fit(&memo->warm);
    td_fit(&memo->tracks);
    d.model->changes_seen = (uint32_t)TD_MIN(d.model->changes_seen + TD_COUNT(memo->tracks, track), MOST_SEEN);
    *result = &memo->memo;
    return TD_OK;
}
