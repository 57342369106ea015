#include "sequence.h"

enum { PLACE, KIND, RUN, OPERAND, DIGIT, HIGH, LOW, REFERENCE, LABEL };

TD_INLINE uint32_t raw(td_sequence *s, int count, uint32_t wanted) {
    if (!s->encoder) return td_raw(&s->range, count);
    wanted &= (uint32_t)(((uint64_t)1 << count) - 1);
    td_encode_raw(s->encoder, wanted, count);
    return wanted;
}

static unsigned topic(td_sequence *s, unsigned t, unsigned c0, unsigned c1, unsigned c2, unsigned c3, unsigned wanted) {
    static const uint8_t rates[19] = {255, 255, 255, 255, 255, 255, 255, 255, 253, 222, 182, 143, 111, 90, 77, 71, 67, 65, 64};
    unsigned rate = rates[td_bitlen(s->seen[t])];
    s->seen[t] += s->seen[t] < 1 << 17;
    td_row *rows[4] = {&s->shared[td_hash(c0 * 64 + t * 4) >> 22], &s->shared[td_hash(c1 * 64 + t * 4 + 1) >> 22],
                       &s->shared[td_hash(c2 * 64 + t * 4 + 2) >> 22], &s->shared[td_hash(c3 * 64 + t * 4 + 3) >> 22]};
    if (!s->encoder) return td_mixed4(&s->range, rows, rate);
    td_encode_mixed(s->encoder, rows, 4, rate, wanted);
    return wanted;
}

static uint32_t number(td_sequence *s, unsigned t, unsigned use, unsigned hint, unsigned other, uint32_t wanted) {
    static const uint32_t least[4] = {12, 28, 284, 4380};
    unsigned first = wanted < 12 ? wanted : 12u + (wanted >= least[1]) + (wanted >= least[2]) + (wanted >= least[3]);
    first = topic(s, t, 0, use, hint * 32 + use, other * 32 + use, first);
    if (first < 12) return first;
    if (first == 15) {
        int bits = (int)raw(s, 5, (uint32_t)td_bitlen(wanted) - 1);
        return (1u << bits) + raw(s, bits, wanted);
    }
    unsigned prefix = first;
    uint32_t digits = 0;
    for (unsigned i = first - 11; i > 0; i--) {
        unsigned digit = (wanted - least[first - 12]) >> 4 * (i - 1) & 15;
        digit = topic(s, DIGIT, first * 4 + i - 1, prefix, prefix * 32 + use, (prefix * 256 ^ hint) * 32 + use, digit);
        prefix = prefix * 16 + digit;
        digits = digits * 16 + digit;
    }
    return digits + least[first - 12];
}

/* Returns where a decoder writes that many bytes of the block, or NULL. */
TD_INLINE uint8_t *output(td_sequence *s, size_t count) {
    if (!s->out) return NULL;
    if (count > s->limit - s->out->size) {
        td_sequence_fail(s, TD_TOO_LARGE);
        return NULL;
    }
    uint8_t *room = (uint8_t *)td_push(s->out, count);
    if (!room) td_sequence_fail(s, TD_MEMORY);
    return room;
}

TD_INLINE void advance(td_sequence *s, uint32_t count) {
    s->pos += count;
    s->reach = TD_MIN(s->reach + count, TD_WINDOW);
}

TD_INLINE void put(td_sequence *s, unsigned value, unsigned mark, unsigned step) {
    uint8_t *out = output(s, 1);
    if (out) *out = (uint8_t)value;
    TD_AT(s->value, s->pos) = (uint8_t)value;
    TD_AT(s->mark, s->pos) = (uint8_t)mark;
    TD_AT(s->step, s->pos) = (uint8_t)step;
    advance(s, 1);
}

/* Copies 1 to 64 bytes that do not overlap, more quickly than a call would. */
TD_INLINE void copy_gap(uint8_t *to, const uint8_t *from, unsigned count) {
    if (count >= 16) {
        for (unsigned done = 0; done < count - 16; done += 16) TD_MEMCPY(to + done, from + done, 16);
        TD_MEMCPY(to + count - 16, from + count - 16, 16);
    } else if (count >= 4) {
        unsigned second = count / 8 * 4;
        TD_MEMCPY(to, from, 4);
        TD_MEMCPY(to + second, from + second, 4);
        TD_MEMCPY(to + count - 4 - second, from + count - 4 - second, 4);
        TD_MEMCPY(to + count - 4, from + count - 4, 4);
    } else {
        to[0] = from[0];
        to[count / 2] = from[count / 2];
        to[count - 1] = from[count - 1];
    }
}

/* The step of a cold byte is never read, so it is left as it is. */
void td_sequence_pass(td_sequence *s, unsigned count) {
    unsigned scar = s->scar;
    s->scar = 0;
    if (count == 0) return;
    uint8_t *out = output(s, count);
    uint32_t to = s->pos % TD_WINDOW;
    uint32_t from = (to - s->distance) % TD_WINDOW;
    bool wraps = TD_MAX(to, from) + count > TD_WINDOW || s->distance + count > TD_WINDOW;
    if (!wraps) {
        if (out) copy_gap(out, s->value + from, count);
        copy_gap(s->value + to, s->value + from, count);
        copy_gap(s->mark + to, s->mark + from, count);
    }
    for (unsigned i = 0; wraps && i < count; i++) {
        if (out) out[i] = TD_AT(s->value, from + i);
        TD_AT(s->value, to + i) = TD_AT(s->value, from + i);
        TD_AT(s->mark, to + i) = TD_AT(s->mark, from + i);
    }
    if (scar > TD_AT(s->mark, s->pos)) TD_AT(s->mark, s->pos) = (uint8_t)scar;
    advance(s, count);
}

static void start_message(td_sequence *s, unsigned symbol, uint32_t source, unsigned label, const td_entry *entry) {
    s->former = s->distance;
    s->distance = symbol == TD_LIKE_NONE ? 1 : s->pos - td_earlier_message(s, source)->start;
    s->home = s->pos - s->distance;
    s->away = false;
    s->inserted = 0;
    s->scar = 0;
    s->kind = TD_END_MESSAGE;
    td_zero(&s->last, sizeof s->last);
    s->changes_seen = TD_MIN(s->changes_seen, 1 << 20);
    s->change_rate = 15 + 512000 / (s->changes_seen + 5120);

    *td_earlier_message(s, s->count) = (td_earlier){s->pos, entry->stream, (uint8_t)symbol, (uint8_t)label, 0};
    if (entry->tick != 0 && entry->tick != s->last_tick) {
        s->tick_step = entry->tick - s->last_tick;
        s->last_tick = entry->tick;
    }
    s->symbols = s->symbols * 16 + symbol;
    if (symbol <= 6) s->expected = source + 1;
    s->reference = source;
    size_t removed = symbol == TD_LIKE_NONE ? 6 : 0;
    while (removed < 6 && s->recent[removed] != source) removed++;
    for (; removed > 0; removed--) s->recent[removed] = s->recent[removed - 1];
    s->recent[0] = s->count;
}

void td_sequence_close(td_sequence *s, bool ends_block) {
    td_earlier *message = td_earlier_message(s, s->count);
    uint32_t size = s->pos - message->start;
    uint32_t head =
        size >= 2 && size < TD_WINDOW ? TD_AT(s->value, message->start) + 256u * TD_AT(s->value, message->start + 1) : 0;
    message->shape = (uint8_t)((td_hash(head + size * 65536) >> 25) * 2 + ends_block);
    TD_AT(s->value, s->pos) = 0;
    TD_AT(s->mark, s->pos) = TD_SEPARATOR;
    advance(s, 1);
    s->count++;
}

bool td_sequence_can_refer(td_sequence *s, uint32_t source) {
    uint32_t distance = s->pos - td_earlier_message(s, source)->start;
    return s->count - 1 - source < TD_MESSAGES - 1 && distance >= 1 && distance <= s->reach;
}

static void code_reference(td_sequence *s, unsigned *symbol, uint32_t *source) {
    const td_earlier *p = td_earlier_message(s, s->count - 1);
    const td_earlier *e = s->expected == s->count ? p : td_earlier_message(s, s->expected);
    unsigned second = td_earlier_message(s, s->recent[1])->shape >> 1u;
    *symbol = topic(s, REFERENCE, (s->symbols & 15) + 16 * (p->shape & 1u), s->symbols & 4095, p->shape + 256 * second,
                    e->symbol + 16u * e->shape, *symbol);
    if (*symbol <= 4) {
        *source = s->expected + *symbol;
    } else if (*symbol == 5) {
        *source = s->expected + 5 + number(s, OPERAND, 16, p->shape, 0, *source - s->expected - 5);
    } else if (*symbol == 6) {
        *source = s->reference + 1;
    } else if (*symbol < TD_LIKE_NONE) {
        *source = s->recent[*symbol - 7];
    } else if (*symbol == TD_LIKE_NONE) {
        *source = s->count - 1;
    } else {
        *source = s->count - 1 - number(s, OPERAND, 17, p->shape, s->symbols & 15, s->count - 1 - *source);
    }
    if (*symbol != TD_LIKE_NONE && !td_sequence_can_refer(s, *source)) td_sequence_fail(s, TD_MALFORMED);
}

static unsigned code_label(td_sequence *s, unsigned symbol, uint32_t source, td_entry *entry) {
    const td_earlier *p = td_earlier_message(s, s->count - 1);
    const td_earlier *like = td_earlier_message(s, source);
    const uint16_t streams[3] = {like->stream, p->stream, (uint16_t)(p->stream + 1)};
    const uint32_t ticks[3] = {0, s->last_tick, s->last_tick + s->tick_step};
    unsigned stream = 0;
    unsigned tick = 0;
    while (stream < 3 && streams[stream] != entry->stream) stream++;
    while (tick < 3 && ticks[tick] != entry->tick) tick++;

    unsigned opens = p->shape & 1u;
    unsigned label = topic(s, LABEL, 0, symbol, like->label * 2u + opens, p->label * 2u + opens, stream + 4 * tick);
    entry->stream = label % 4 < 3 ? streams[label % 4] : (uint16_t)number(s, OPERAND, 18, p->stream, 0, entry->stream);
    if (label / 4 < 3) {
        entry->tick = ticks[label / 4];
    } else {
        uint32_t step = (uint32_t)td_zigzag((int32_t)(entry->tick - s->last_tick));
        entry->tick = s->last_tick + (uint32_t)td_unzigzag(number(s, OPERAND, 19, s->tick_step & 255, 0, step));
    }
    return label;
}

void td_sequence_open(td_sequence *s, unsigned *symbol, uint32_t *source, td_entry *entry) {
    code_reference(s, symbol, source);
    if (s->status == TD_OK) start_message(s, *symbol, *source, code_label(s, *symbol, *source, entry), entry);
}

td_gap td_sequence_gap(const td_sequence *s) {
    const uint64_t high_bits = 0x8080808080808080u;
    uint32_t source = (s->pos - s->distance) % TD_WINDOW;
    unsigned most = TD_MIN(s->distance, 64);
    td_gap gap = {0, 0, false, false};
    while (!s->last.spreads && gap.size < most) {
        uint32_t at = (source + gap.size) % TD_WINDOW;
        unsigned span = at + 8 <= TD_WINDOW ? 8 : 1;
        uint64_t marks = span == 8 ? td_load(s->mark + at, 8) : s->mark[at];
        unsigned cold = marks & high_bits ? (unsigned)td_lowest_bit(marks & high_bits) / 8 : span;
        cold = TD_MIN(cold, most - gap.size);
        if (cold == 0) break;
        uint64_t warm = (td_low_bits(marks, 8 * (int)cold) + ~high_bits) & high_bits;
        gap.warm += (unsigned)((warm >> 7) * 0x0101010101010101u >> 56);
        gap.size += cold;
        if (cold < span) break;
    }
    gap.full = gap.size == most;
    gap.wall = gap.full || TD_AT(s->mark, source + gap.size) == TD_SEPARATOR;
    return gap;
}

/* Returns the symbol for a byte, given the three that have symbols of their own, and sets its raw bits. */
static unsigned change_symbol(int wanted, const unsigned named[3], unsigned predicted, uint32_t *bits) {
    if (wanted == TD_ESCAPE) return 15;
    for (unsigned symbol = 0; symbol < 3; symbol++) {
        if ((unsigned)wanted == named[symbol]) return symbol;
    }
    unsigned miss = ((unsigned)wanted - predicted) & 255;
    unsigned size = td_step_size(miss);
    unsigned negative = miss >> 7;
    unsigned length = (unsigned)td_bitlen(size);
    if (wanted == 0) return 3;
    if (size == 128) return 4;
    *bits = size < 8 ? size : size * 2 + negative;
    return size < 8 ? 3 + 2 * length + negative : 7 + length;
}

int td_sequence_change(td_sequence *s, unsigned size, unsigned warm, int wanted) {
    static const uint8_t classes[16] = {0, 1, 1, 2, 3, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 0};
    uint32_t source = s->pos + size - s->distance;
    unsigned old = TD_AT(s->value, source);
    unsigned mark = TD_AT(s->mark, source);
    unsigned cold = mark < TD_HOT;
    unsigned step = cold ? 0 : TD_AT(s->step, source);
    unsigned before = cold ? 0 : mark & 15;
    unsigned steady = mark >> 6 & 1;
    unsigned stepped = (old + step) & 255;
    unsigned predicted = steady ? stepped : old;
    uint32_t key = 1u << 24 | (before ? step << 16 : 0) | old << 8;
    uint32_t *slot = &s->echoes[td_hash(key) >> 22];
    unsigned heard = (*slot ^ key) < 256;
    unsigned echo = (heard ? *slot : old - step) & 255;
    unsigned adjacent = s->last.adjacent & (size == 0);
    unsigned c0 = cold ? 15 + 16 * TD_MIN(mark, 2) : mark & 63;
    unsigned next_is_hot = (s->distance > size + 1) & (TD_AT(s->mark, source + 1) >= TD_HOT);

    td_row *rows[8] = {
        &s->banks[0][c0],
        &s->banks[1][(before != 0) + 2u * (c0 >= 16) + 4 * cold + 8u * (s->last.symbol == 0) + 16 * s->last.was_still +
                     32 * adjacent],
        &s->banks[2][s->last.symbol + 16 * adjacent + 32 * s->last.adjacent],
        &s->banks[3][s->last.carry * adjacent + 4 * steady + 8 * td_motion(step)],
        &s->banks[4][heard + 2u * (echo == old) + 4u * (echo == stepped) + 8u * (old == 0) + 16u * (stepped == 0) + 32 * cold],
        &s->banks[5][td_hash(old) >> 26 ^ 32 * cold],
        &s->banks[6][(unsigned)(td_bitlen(size) + 8 * TD_MIN(td_bitlen(warm), 3)) + 32 * next_is_hot],
        &s->banks[7][s->last.classes],
    };
    uint32_t bits = 0;
    unsigned symbol;
    if (s->encoder) {
        const unsigned named[3] = {old, stepped, echo};
        symbol = change_symbol(wanted, named, predicted, &bits);
        td_encode_mixed(s->encoder, rows, 8, s->change_rate, symbol);
    } else {
        symbol = td_mixed8(&s->range, rows, s->change_rate);
    }
    if (symbol == 15) return TD_ESCAPE;
    unsigned index = symbol < 5 ? 0 : symbol - 5;
    unsigned missed = (predicted + td_distance(index, raw(s, td_distance_bits(index), bits))) & 255;
    uint64_t choices = old | stepped << 8 | echo << 16 | (uint64_t)(predicted ^ 128) << 32 | (uint64_t)missed << 40;
    unsigned value = choices >> 8 * TD_MIN(symbol, 5) & 255;

    unsigned moved = (value - old) & 255;
    *slot = key + value;
    s->changes_seen++;
    s->last.symbol = symbol;
    s->last.adjacent = 1;
    s->last.carry = td_carry(old, moved);
    s->last.classes = (s->last.classes * 4 + classes[symbol]) & 63;
    s->last.was_still = before == 0;
    s->last.spreads = cold & (moved != 0);

    unsigned hot = TD_HOT + 16u * classes[before] + symbol + 64u * (td_step_size(moved - step) < td_step_size(moved));
    unsigned resting = cold ? mark : before == 0 || (mark & 48) == 0 ? 1 : hot;
    td_sequence_pass(s, size);
    put(s, value, symbol ? hot : resting, moved ? moved : step);
    return (int)value;
}

unsigned td_sequence_wall(td_sequence *s, td_gap gap, unsigned wanted, bool *goes_on) {
    unsigned w = 16u + gap.full;
    unsigned shapes = td_earlier_message(s, s->reference)->shape * 2u + (td_earlier_message(s, s->count - 1)->shape & 1u);
    unsigned next =
        topic(s, KIND, w * 64 + (unsigned)td_bitlen(gap.size) + 8 * TD_MIN(gap.warm, 7), w * 32 + s->kind + 16 * s->last.adjacent,
              65536 + w * 256 + TD_AT(s->value, s->pos - s->distance), 65536 + shapes, wanted);
    *goes_on = next == TD_STAY && gap.full;
    if (next != TD_COLD_CHANGE) td_sequence_pass(s, gap.size);
    if (!*goes_on) return next;
    s->last.adjacent = 0;
    if (s->distance < 64) s->distance *= 2;
    return next;
}

static const uint8_t place_least[15] = {0, 0, 0, 0, 1, 2, 3, 4, 6, 1, 2, 4, 6, 10, 18};
static const uint8_t place_bits[15] = {0, 0, 0, 0, 0, 0, 0, 1, 2, 0, 1, 1, 2, 3, 4};

/* Returns the place for an offset, and turns that into the rank of a warm byte if the place has one. */
static unsigned choose_place(const td_sequence *s, unsigned size, unsigned *offset) {
    uint32_t source = s->pos - s->distance;
    if (*offset == size || *offset == 0) return *offset == 0;
    unsigned rank = 0;
    for (unsigned k = 1; k < *offset; k++) rank += TD_AT(s->mark, source + k) != 0;
    bool by_rank = rank < 10 && TD_AT(s->mark, source + *offset) != 0;
    if (!by_rank && *offset == size - 1) return 2;
    if (by_rank) *offset = rank;
    unsigned place = by_rank ? 3 : 9;
    while (place < 15 && *offset >= place_least[place] + (1u << place_bits[place])) place++;
    return place;
}

unsigned td_sequence_place(td_sequence *s, td_gap gap, unsigned wanted_offset) {
    if (gap.size == 0) return 0;
    uint32_t source = s->pos - s->distance;
    unsigned length = gap.size <= 8 ? gap.size : 6 + 2 * (gap.size / 8);
    unsigned edges = 16u * (TD_AT(s->mark, source + gap.size - 1) != 0);
    for (unsigned i = 0; i < TD_MIN(gap.size, 4); i++) edges += (unsigned)(TD_AT(s->mark, source + i) != 0) << i;
    unsigned after = s->last.adjacent * (1 + (s->last.classes & 3));
    unsigned place = s->encoder ? choose_place(s, gap.size, &wanted_offset) : 0;
    place = topic(s, PLACE, 2 * TD_MIN(gap.warm, 12) + gap.wall, length * 256 + TD_AT(s->value, source), edges,
                  s->kind + 16 * after, place);

    unsigned offset = place == 0 ? gap.size : gap.size - 1;
    if (place == 15) {
        offset = raw(s, td_bitlen(gap.size - 1), wanted_offset);
    } else if (place != 0 && place != 2) {
        offset = place_least[place] + raw(s, place_bits[place], wanted_offset - place_least[place]);
    }
    if (place >= 3 && place <= 8) {
        unsigned rank = offset;
        for (offset = 1; offset < gap.size; offset++) {
            if (TD_AT(s->mark, source + offset) == 0) continue;
            if (rank == 0) break;
            rank--;
        }
    }
    if (place != 0 && offset >= gap.size) {
        td_sequence_fail(s, TD_MALFORMED);
        return place;
    }
    td_sequence_pass(s, offset);
    return place;
}

static unsigned upcoming(const td_sequence *s, const uint8_t *array) {
    return s->distance + s->inserted > TD_WINDOW ? 0 : TD_AT(array, s->pos - s->distance - s->inserted);
}

unsigned td_sequence_kind(td_sequence *s, unsigned place, unsigned wanted) {
    unsigned mark = upcoming(s, s->mark);
    unsigned lost = 256u * (s->inserted > 0);
    return topic(s, KIND, 4096 + 256u * (place >= 16) + (mark >= TD_HOT ? mark & 143 : mark), place * 32 + s->kind,
                 upcoming(s, s->value) + lost, TD_AT(s->value, s->pos - 1) + lost, wanted);
}

static int64_t operand(td_sequence *s, unsigned t, int64_t wanted) {
    return number(s, t, s->kind, upcoming(s, s->value), TD_AT(s->value, s->pos - 1), (uint32_t)wanted);
}

/* Bytes look like noise if about as few pairs of them are equal as chance would have. */
static bool looks_like_noise(td_bytes bytes) {
    uint16_t counts[256] = {0};
    size_t equal_pairs = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        equal_pairs += counts[bytes.data[i]];
        counts[bytes.data[i]]++;
    }
    return equal_pairs <= 2 + bytes.size * bytes.size / 360;
}

static void literals(td_sequence *s, unsigned count, td_bytes wanted) {
    bool plain = count >= 24 && raw(s, 1, s->encoder && looks_like_noise(wanted));
    for (unsigned i = 0; i < count; i++) {
        unsigned value = s->encoder ? wanted.data[i] : 0;
        if (plain) {
            value = raw(s, 8, value);
        } else {
            unsigned a = TD_AT(s->value, s->pos - 1);
            unsigned b = TD_AT(s->value, s->pos - 2);
            unsigned progress = TD_MIN(count - i, 3) + 4u * (i > 0);
            unsigned high = topic(s, HIGH, progress, a, a >> 4, (a >> 4) + (b & 240), value >> 4);
            value = high * 16 + topic(s, LOW, high, a * 16 + high, progress * 16 + high, (a & 240) + high, value & 15);
        }
        put(s, value, count <= 4 ? 142 : i == 0 ? 5 : 0, 0);
    }
    s->inserted = TD_MIN(s->inserted + count, TD_WINDOW);
}

static int64_t code_distance(td_sequence *s, int64_t wanted) {
    int64_t stop = s->distance + s->inserted;
    int64_t back = TD_MIN(s->pos - s->home, 1u << 30);
    switch (s->kind) {
    case TD_STAY: return s->distance;
    case TD_INSERT:
    case TD_RESUME: return stop;
    case TD_DROP: return stop - 1;
    case TD_HOME: return back;
    case TD_FORMER: return s->former;
    case TD_SKIP: return stop - operand(s, OPERAND, stop - wanted);
    case TD_REPEAT: return stop + operand(s, OPERAND, wanted - stop);
    case TD_PAST_HOME: return back - operand(s, OPERAND, back - wanted);
    case TD_BEFORE_HOME: return back + operand(s, OPERAND, wanted - back);
    case TD_RECENT: return operand(s, OPERAND, wanted);
    default: break;
    }
    unsigned bits = (unsigned)td_bitlen((uint64_t)wanted >> 1);
    bits = topic(s, OPERAND, 1, 10, 10 + 32u * s->away, 10 + 32u * (s->inserted > 0), bits);
    return (1u << bits) + raw(s, (int)bits, (uint32_t)wanted);
}

static void jump(td_sequence *s, int64_t distance) {
    if (distance < 1 || distance > s->reach) {
        td_sequence_fail(s, TD_MALFORMED);
        return;
    }
    uint32_t stop = s->distance + s->inserted;
    bool far = s->kind == TD_FAR || s->kind == TD_RECENT;
    if (td_abs(distance - stop) > 24 && !(far && s->away)) s->home = s->pos - stop;
    if (distance != s->distance) s->former = s->distance;
    s->distance = (uint32_t)distance;
    s->inserted = 0;
    s->away = far;
    s->scar = 2 + s->kind;
}

void td_sequence_event(td_sequence *s, unsigned kind, td_bytes bytes, uint32_t distance) {
    s->kind = kind;
    s->last.adjacent = 0;
    s->last.spreads = false;
    if (kind == TD_COLD_CHANGE) {
        bool allowed = s->inserted == 0 && TD_AT(s->mark, s->pos - s->distance) < TD_HOT;
        if (!allowed || td_sequence_change(s, 0, 0, bytes.size ? bytes.data[0] : 0) == TD_ESCAPE)
            td_sequence_fail(s, TD_MALFORMED);
    } else if (kind == TD_LITERALS) {
        int64_t count = operand(s, RUN, (int64_t)bytes.size - 1) + 1;
        if (count > TD_MOST_LITERALS) td_sequence_fail(s, TD_MALFORMED);
        if (s->status == TD_OK) literals(s, (unsigned)count, bytes);
    } else if (kind > TD_END_MESSAGE) {
        if (kind == TD_INSERT) literals(s, 1, bytes);
        jump(s, code_distance(s, distance));
    }
}

void td_sequence_store(td_sequence *s, const td_entry *entry, td_bytes message) {
    start_message(s, TD_LIKE_NONE, s->count - 1, 0, entry);
    uint8_t *out = output(s, message.size);
    if (out) td_copy(out, message.data, message.size);
    while (message.size > 0) {
        uint32_t at = s->pos % TD_WINDOW;
        uint32_t part = (uint32_t)TD_MIN(message.size, TD_WINDOW - at);
        td_copy(s->value + at, message.data, part);
        td_zero(s->mark + at, part);
        advance(s, part);
        message = td_after(message, part);
    }
}
