#include "floats.h"
#include "protobuf.h"

enum { EVERY_FLOAT, EVERY_SINGLE, WHOLE, GRID, NEW_GRID, DECIMALS, LAST_SCALE = 8 };
enum { GUESSES = 6, TOO_LARGE_POWER = 38 };

typedef struct reading {
    int bits, float_bits;
    bool zigzag;
} reading;

TD_INLINE reading reading_of(const pb_column *col) {
    static const uint8_t bits[6] = {64, 32, 64, 8, 16, 32};
    bool is_float = (col->form == PB_FIXED32 || col->form == PB_FIXED64) && col->lean <= 0;
    reading r = {is_float ? 64 : bits[col->form], is_float ? bits[col->form] : 0, col->form == PB_VARINT && col->lean > 0};
    return r;
}

TD_INLINE int64_t number_of(reading r, uint64_t value) {
    if (r.float_bits) return td_to_fixed(r.float_bits, value, TOO_LARGE_POWER);
    return r.zigzag ? td_unzigzag(value) : td_extend(value, r.bits);
}

TD_INLINE uint64_t value_of(reading r, int64_t x) {
    if (r.float_bits) return td_from_fixed(r.float_bits, x);
    return r.zigzag ? td_zigzag(x) : td_low_bits((uint64_t)x, r.bits);
}

TD_INLINE unsigned sign_of(int64_t x) { return (unsigned)(x > 0) + (unsigned)(x >= 0); }

/* Returns how many low bits to drop so that x keeps this many. */
TD_INLINE int excess_bits(int64_t x, int kept) { return TD_MAX(td_bitlen((uint64_t)(x < 0 ? ~x : x)) - kept, 0); }

TD_INLINE const pb_move *move_back(const pb_visit *v, unsigned back) {
    return &v->moves[(v->move_count - 1 - back) % PB_MOVES_KEPT];
}

static pb_motion *motion_of(pb_decoder *d, pb_column *col) {
    pb_table *t = d->table;
    if (col->motion) return PB_MOTION(t, col->motion);
    pb_motion *m = (pb_motion *)td_push_zeros(&t->motions, sizeof *m);
    if (!m) {
        td_pb_expect(d, false, TD_MEMORY);
        return NULL;
    }
    m->column = col->id;
    col->motion = (uint16_t)(TD_COUNT(t->motions, pb_motion) - 1);
    return m;
}

static int64_t link_input(const pb_table *t, const pb_link *link, const pb_visit *v) {
    if (!link->source) return 0;
    const pb_column *source = PB_COLUMN(t, link->source);
    const pb_move *move = NULL;
    for (unsigned back = 0; back < TD_MIN(v->move_count, PB_MOVES_KEPT) && !move; back++) {
        if (move_back(v, back)->column == source) move = move_back(v, back);
    }
    if (link->input != 0) return !move ? 0 : link->input == 1 ? move->step : move->miss;
    const pb_slot *s = PB_SLOT(t, v->slots + source->slot);
    return td_sub(number_of(reading_of(source), s->present ? s->value : 0), move ? move->step >> 1 : 0);
}

TD_INLINE int64_t predict(const pb_link *link, int64_t x) { return td_add(td_mul(x, link->gain), 32768) >> 16; }

static int learn_link(pb_link *link, int64_t x, int64_t step) {
    int error = td_abs_bitlen(td_sub(step, predict(link, x)));
    if (link->uses < 255) link->uses++;
    if (x == 0 || td_abs(x) >> 40 || td_abs(step) >> 40) return error;
    int64_t miss = step * 65536 - x * link->gain;
    int64_t most = (int64_t)(td_abs(x * link->gain) >> 3) + 65536;
    if (link->uses > 2) miss = td_clamp(miss, -most, most);
    link->weight += (int64_t)td_abs(x) - (link->weight >> 6);
    link->gain = (int32_t)td_clamp(link->gain + (x < 0 ? -miss : miss) / link->weight, -(1 << 22), 1 << 22);
    return error;
}

static void train(const pb_table *t, const pb_column *col, pb_motion *m, const pb_visit *v, int64_t step) {
    int saved = learn_link(&m->held, link_input(t, &m->held, v), step);
    saved -= learn_link(&m->trial, link_input(t, &m->trial, v), step);
    if (m->trial.uses > 1) m->lead = (int16_t)(m->lead + td_clamp(saved, -3, 3));
    if (m->lead >= 16) {
        m->held = m->trial;
    } else if (m->lead > m->trial.uses / 2 - 2) {
        return;
    }
    m->lead = 0;
    td_zero(&m->trial, sizeof m->trial);
    for (int tries = 0; tries < 24 && !m->trial.source; tries++) {
        int64_t other = col->motion + td_unzigzag(1u + m->turn / 3u);
        bool exists = other >= 1 && other < (int64_t)TD_COUNT(t->motions, pb_motion);
        bool found = exists && PB_COLUMN(t, PB_MOTION(t, other)->column)->kind == col->kind;
        if (found) m->trial = (pb_link){0, 0, PB_MOTION(t, other)->column, (uint8_t)(m->turn % 3), 0};
        m->turn = (uint8_t)((m->turn + (found ? 1 : 3)) % 72);
    }
}

static void learn_motion(pb_decoder *d, pb_column *col, const pb_slot *s, const pb_visit *v, const int64_t *guesses,
                         int64_t step) {
    pb_motion *m = motion_of(d, col);
    if (!m) return;
    int16_t *errors = m->errors[s->moved];
    int shift = TD_MIN(td_bitlen(m->steps) / 2 + 1, 6);
    /* An error above its index makes one number, so that the least two are found without a branch. */
    int best = INT32_MAX;
    int second = INT32_MAX;
    for (int i = 0; i < GUESSES; i++) {
        errors[i] = (int16_t)(errors[i] + ((td_abs_bitlen(td_sub(step, guesses[i])) * 256 - errors[i]) >> shift));
        int rank = errors[i] * 8 + i;
        second = TD_MIN(second, TD_MAX(best, rank));
        best = TD_MIN(best, rank);
    }
    m->best[s->moved] = (uint8_t)(best & 7);
    m->second[s->moved] = (uint8_t)(second & 7);
    m->step = step;
    m->steps = m->steps < UINT16_MAX ? (uint16_t)(m->steps + 1) : 32768;
    if (m->steps < 128 || (m->steps % 4 == 0 && m->steps < 2048) || m->steps % 16 == 0) train(d->table, col, m, v, step);
}

static int64_t residual(pb_decoder *d, const pb_column *col, pb_slot *s, const pb_visit *v, unsigned mode, int unit,
                        int64_t was) {
    pb_table *t = d->table;
    unsigned rate = td_pb_pace(col->motion ? &PB_MOTION(t, col->motion)->uses : &t->plain_uses);
    uint32_t subject = col->id | (mode & 3) << 12 | (uint32_t)(v->outcome == PB_BORN) << 14;
    uint32_t size = 0;
    for (unsigned part = 15; part == 15 && size < 120; size += part) {
        part = td_pb_symbol(d, rate, PB_LENGTH, subject | size << 15, (uint32_t)td_abs_bitlen(s->step) / 2,
                            (uint32_t)td_abs_bitlen(v->doubt), v->trail >> 4, ((uint32_t)s->size << 7 | size) << 2 | (mode & 3));
    }
    int bits = (int)size - unit;
    s->size = (uint8_t)TD_MIN(size, 63);
    if (!td_pb_expect(d, bits >= 0 && bits <= 64, TD_MALFORMED) || bits == 0) return 0;
    unsigned top = (unsigned)TD_MIN(bits - 1, 3);
    unsigned capped = (unsigned)TD_MIN(bits, 11);
    unsigned miss = v->move_count ? sign_of(move_back(v, 0)->miss) : 0;
    unsigned heading = (top * 3 + sign_of(s->step)) * 3 + sign_of(was);
    unsigned head = td_pb_symbol(d, rate - rate / 4, PB_TOP, subject, capped, heading, top * 3 + miss, capped);
    int rest = bits - 1 - (int)top;
    uint64_t magnitude = (uint64_t)(1u << top | (head >> 1 & ((1u << top) - 1))) << rest | td_raw_wide(&d->range, rest);
    return (int64_t)(head & 1 ? 0 - magnitude : magnitude);
}

static uint32_t decimals_of(unsigned scale) {
    static const uint16_t powers[4] = {10, 100, 1000, 10000};
    return scale >= DECIMALS ? powers[scale - DECIMALS] : 1;
}

/* The quotient takes 63 bits of a dividend of 76, so the division has two steps. */
static uint64_t from_ratio(int bits, int64_t x, uint32_t divisor) {
    if (x == 0) return 0;
    int extra = td_bitlen(divisor) - 2;
    int shift = 64 + extra - td_abs_bitlen(x);
    uint64_t dividend = td_abs(x) << (64 - td_abs_bitlen(x));
    uint64_t quotient = (dividend / divisor << extra) + ((uint32_t)(dividend % divisor) << extra) / divisor;
    int length = td_bitlen(quotient);
    uint64_t digits = ((quotient >> (length - td_mantissa_bits(bits) - 2)) + 1) >> 1;
    return (uint64_t)(x < 0) << (bits - 1) |
           (((uint64_t)(length - 2 - shift + td_exponent_bias(bits)) << td_mantissa_bits(bits)) + digits);
}

static int unused_bits(int bits, unsigned scale) { return scale == EVERY_SINGLE && bits == 64 ? 29 : 0; }

TD_INLINE int64_t to_mark(int bits, unsigned scale, int64_t grid, uint64_t value) {
    if (scale <= EVERY_SINGLE) {
        int64_t size = (int64_t)(td_low_bits(value, bits - 1) >> unused_bits(bits, scale));
        return value >> (bits - 1) & 1 ? ~size : size;
    }
    int64_t x = td_to_fixed(bits, value, TOO_LARGE_POWER);
    return scale == GRID ? x / grid : td_add(td_mul(x, decimals_of(scale)), 1 << 23) >> 24;
}

TD_INLINE uint64_t from_mark(int bits, unsigned scale, int64_t grid, int64_t mark) {
    if (scale <= EVERY_SINGLE) {
        uint64_t size = (uint64_t)(mark < 0 ? ~mark : mark) << unused_bits(bits, scale);
        return td_low_bits(size, bits - 1) | (uint64_t)(mark < 0) << (bits - 1);
    }
    if (scale >= DECIMALS) return from_ratio(bits, mark, decimals_of(scale));
    return td_from_fixed(bits, td_mul(mark, scale == WHOLE ? 1 << 24 : grid));
}

static uint64_t decode_float(pb_decoder *d, int bits, pb_column *col, pb_slot *s, const pb_visit *v, unsigned mode,
                             uint64_t origin) {
    unsigned whole = (unsigned)(from_mark(bits, WHOLE, 1, to_mark(bits, WHOLE, 1, s->value)) == s->value) + (s->value == 0);
    unsigned before = v->move_count ? 1u + move_back(v, 0)->column->scale : 0;
    unsigned scale = td_pb_symbol(d, td_pb_pace(&col->uses), PB_SCALE, col->id, col->scale, whole, before << 2 | whole,
                                  col->scale * 4u | whole);
    if (!td_pb_expect(d, scale <= LAST_SCALE, TD_MALFORMED)) return 0;
    if (scale == NEW_GRID) {
        int zeros = (int)td_raw(&d->range, 6);
        int64_t announced = (int64_t)((td_pb_count(d, PB_GRID, 0) << 1 | 1) << zeros);
        pb_motion *m = motion_of(d, col);
        if (m) m->grid = announced;
        scale = GRID;
    }
    int64_t grid = col->motion ? TD_MAX(PB_MOTION(d->table, col->motion)->grid, 1) : 1;
    if (scale != WHOLE) col->scale = (uint8_t)scale;
    int unit = scale <= EVERY_SINGLE && mode != PB_FRESH ? (int)td_clamp(td_power(bits, origin) + 4, 0, 24) : 0;
    int64_t miss = residual(d, col, s, v, mode, unit, td_to_fixed(bits, s->value, TOO_LARGE_POWER));
    return from_mark(bits, scale, grid, td_add(to_mark(bits, scale, grid, origin), miss));
}

static int vote(const pb_column *col, const pb_slot *s, const pb_visit *v, uint64_t value) {
    if (col->form == PB_VARINT && s->present && v->outcome != PB_BORN) {
        if (((value ^ s->value) & 1) == 0) return 1;
        return td_bitlen(value) > td_abs_bitlen((int64_t)(value - s->value)) + 5 ? -8 : -2;
    }
    if ((col->form != PB_FIXED32 && col->form != PB_FIXED64) || value == 0) return 0;
    int power = td_power(col->form == PB_FIXED32 ? 32 : 64, value);
    return power >= -40 && power < 48 ? -1 : 3;
}

static void find_echo(pb_column *col, const pb_visit *v, uint64_t value) {
    for (unsigned back = 0; value >= 16 && back < TD_MIN(v->move_count, PB_MOVES_KEPT); back++) {
        const pb_move *move = move_back(v, back);
        if (move->value != value || move->column->form != col->form) continue;
        col->echo = move->column->id;
        return;
    }
}

typedef struct forecast {
    int64_t guesses[GUESSES], guess, column_step;
    uint64_t predicted;
} forecast;

TD_INLINE forecast make_forecast(const pb_table *t, const pb_column *col, const pb_slot *s, pb_visit *v, reading r, int64_t was) {
    forecast f = {{0}, 0, v->outcome == PB_BORN ? col->birth_step : 0, s->value};
    v->doubt = 0;
    if (v->outcome == PB_BORN || !col->motion) return f;
    const pb_motion *m = PB_MOTION(t, col->motion);
    unsigned best = m->best[s->moved];
    f.guesses[1] = s->step;
    f.guesses[2] = td_add(s->step, td_shl(s->curve, s->curve_shift));
    f.guesses[3] = m->step;
    f.guesses[4] = v->move_count ? move_back(v, 0)->step : 0;
    f.guesses[5] = predict(&m->held, link_input(t, &m->held, v));
    f.guess = f.guesses[best];
    f.column_step = m->step;
    v->doubt = td_sub(f.guesses[m->second[s->moved]], f.guess);
    if (f.guess) f.predicted = value_of(r, td_add(was, f.guess));
    if (r.float_bits == 64 && (best == 1 || (best == 2 && s->curve == 0)) && s[1].value) f.predicted = s->value + s[1].value;
    return f;
}

void td_pb_decode_number(pb_decoder *d, pb_column *col, pb_slot *s, pb_visit *v, unsigned mode) {
    const pb_table *t = d->table;
    if (!td_pb_expect(d, mode != PB_KNOWN, TD_MALFORMED)) return;
    reading r = reading_of(col);
    int64_t was = number_of(r, s->value);
    forecast f = make_forecast(t, col, s, v, r, was);

    uint64_t value = f.predicted;
    if (mode >= PB_RESIDUAL) {
        uint64_t origin = mode == PB_RESIDUAL ? f.predicted : mode == PB_FRESH ? 0 : col->recent[0];
        value = r.float_bits ? decode_float(d, r.float_bits, col, s, v, mode, origin)
                             : value_of(r, td_add(number_of(r, origin), residual(d, col, s, v, mode, 0, was)));
        find_echo(col, v, value);
    } else if (mode >= PB_RECENT) {
        value = col->recent[mode - PB_RECENT];
    } else if (mode == PB_ECHO) {
        value = col->echo ? PB_SLOT(t, v->slots + PB_COLUMN(t, col->echo)->slot)->value : 0;
    } else if (mode != PB_PREDICTED) {
        value = value_of(r, td_add(was, mode == PB_OWN_STEP ? s->step : mode == PB_UNDO ? td_sub(0, s->step) : f.column_step));
    }

    int64_t step = td_extend((uint64_t)td_sub(number_of(r, value), was), r.bits);
    if (v->outcome == PB_BORN) {
        col->birth_step = step;
    } else if ((v->history & 3) == PB_SKIPPED) {
        step = 0;
    } else if (mode == PB_FRESH && !s->present) {
        step = number_of(r, value);
    } else {
        learn_motion(d, col, s, v, f.guesses, step);
    }
    if (col->form == PB_FIXED64) s[1].value = (value ^ s->value) >> 52 == 0 && v->outcome != PB_BORN ? value - s->value : 0;
    col->lean = (int8_t)td_clamp(col->lean + vote(col, s, v, value), -64, 64);
    s->value = value;
    if (v->outcome != PB_BORN) {
        int64_t curve = td_sub(step, s->step);
        s->curve_shift = (uint8_t)excess_bits(curve, 9);
        s->curve = (int16_t)(curve >> s->curve_shift);
        s->step = td_shl(step >> excess_bits(step, 21), excess_bits(step, 21));
    }
    v->moves[v->move_count % PB_MOVES_KEPT] = (pb_move){value, step, td_sub(step, f.guess), col};
    v->move_count++;
}
