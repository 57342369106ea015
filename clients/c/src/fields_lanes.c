#include "fields.h"
#include "floats.h"

enum { WHOLE, GRID, FINE, ZERO, TOGETHER, LATEST, RECENT };
enum { NO_LINK, INERTIA, DRIFT, VELOCITY };

typedef struct context {
    td_fields_decoder *d;
    const td_fields_record *record;
    uint8_t *lanes;
} context;

TD_INLINE int64_t number_of(const td_lane_shape *lane, uint64_t value) {
    if (lane->lane_class == TD_FLOAT) return td_to_fixed(lane->bits, value, 36);
    return lane->lane_class == TD_SIGNED ? td_extend(value, lane->bits) : (int64_t)value;
}

static int ulp(const td_lane_shape *lane, uint64_t value) {
    return td_power(lane->bits, value) + 24 - td_mantissa_bits(lane->bits);
}

TD_INLINE int64_t last_step(const td_fields_record *r, uint32_t index) {
    if (!r->last || !(r->last[index / 64] >> index % 64 & 1)) return 0;
    int rank = td_count_bits(r->last[index / 64] & (((uint64_t)1 << index % 64) - 1));
    for (uint32_t word = 0; word < index / 64; word++) rank += td_count_bits(r->last[word]);
    return r->last_steps[rank];
}

TD_INLINE int64_t input(const context *c, const td_link *link, uint32_t index) {
    const td_lane_shape *lanes = c->record->layout->lanes;
    if (link->form == NO_LINK) return 0;
    if (link->form == INERTIA) return last_step(c->record, index);
    if (link->form == DRIFT) return (int64_t)1 << (lanes[index].lane_class == TD_FLOAT ? 32 : 8);
    const td_lane_shape *source = &lanes[link->source];
    return td_add(number_of(source, td_load_lane(source, c->record->old.data)),
                  number_of(source, td_load_lane(source, c->lanes)));
}

TD_INLINE int64_t predict(const td_link *link, int64_t x) { return td_add(td_mul(x, link->gain), 1 << 15) >> 16; }

static int learn(const context *c, td_link *link, uint32_t index, int64_t step) {
    int64_t x = input(c, link, index);
    int error = td_abs_bitlen(td_sub(step, predict(link, x)));
    if (x != 0 && td_abs(x) >> 40 == 0 && td_abs(step) >> 40 == 0) {
        int64_t miss = step * 65536 - x * link->gain;
        int64_t most = (int64_t)(td_abs(x * link->gain) >> 4) + 65536;
        if (link->uses >= 2) miss = td_clamp(miss, -most, most);
        link->weight += (int64_t)td_abs(x) - (link->weight >> 5);
        link->gain = td_clamp(link->gain + (x < 0 ? -miss : miss) / link->weight, -(1 << 22), 1 << 22);
    }
    if (link->uses < 255) link->uses++;
    return error;
}

static td_link next_trial(const context *c, const td_link *trial, uint32_t index) {
    const td_layout *layout = c->record->layout;
    if (trial->form < DRIFT) return (td_link){0, 0, 0, (uint8_t)(trial->form + 1), 0};
    bool is_float = layout->lanes[index].lane_class == TD_FLOAT;
    for (uint32_t other = trial->form == VELOCITY ? trial->source + 1u : 0; other < layout->size.lanes; other++) {
        if (other == index || !(c->record->changed[other / 64] >> other % 64 & 1)) continue;
        if ((layout->lanes[other].lane_class == TD_FLOAT) == is_float) return (td_link){0, 0, (uint16_t)other, VELOCITY, 0};
    }
    return (td_link){0, 0, 0, NO_LINK, 0};
}

static void train(const context *c, td_lane_model *m, uint32_t index, int64_t step) {
    int saved = learn(c, &m->held, index, step);
    saved -= learn(c, &m->trial, index, step);
    if (m->trial.uses > 1) m->lead += (int32_t)td_clamp(saved, -3, 3);
    if (m->lead >= 16) {
        m->held = m->trial;
    } else if (m->lead > m->trial.uses / 2 - 2) {
        return;
    }
    m->lead = 0;
    m->trial = next_trial(c, &m->trial, index);
}

TD_INLINE int64_t residual(td_range *range, td_part_model *m, int64_t was, int unit) {
    uint64_t size = td_fields_magnitude(range, &m->length, TD_MAX(((m->size + 128) >> 8) - unit - 9, 0));
    bool negative = size != 0 && td_bit(range, &m->sign[(was > 0) + (was >= 0)]);
    return (int64_t)(negative ? 0 - size : size);
}

/* Division by 2^bits that cuts towards zero. */
static int64_t divided_by_power(int64_t x, int bits) {
    int64_t size = (int64_t)(td_abs(x) >> bits);
    return x < 0 ? td_sub(0, size) : size;
}

static uint64_t fine(td_fields_decoder *d, td_part_model *m, const td_lane_shape *lane, uint64_t old, int64_t was,
                     int64_t expected) {
    int bits = TD_MAX((m->size >> 8) - 7, 0);
    if (was != 0) bits = TD_MAX(bits, ulp(lane, old));
    int64_t cell = td_add(divided_by_power(expected, bits), residual(&d->range, m, was, bits));
    if (cell == 0) return old + (uint64_t)td_unzigzag(td_fields_number(d, &d->memo->shared.odd_float));
    uint64_t edge = td_from_fixed(lane->bits, td_shl(cell, bits));
    return edge | td_raw_wide(&d->range, (int)td_clamp(bits - ulp(lane, edge), 0, 52));
}

static void learn_grid(td_lane_model *m, uint64_t size, int last_place) {
    m->off_grid++;
    if (m->off_grid < 2 || (m->off_grid >= 8 && m->off_grid % 32 != 0)) return;
    uint64_t divisor = size;
    for (uint64_t rest = m->grid; rest != 0;) {
        uint64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    bool found = td_bitlen(divisor) > TD_MAX(last_place, 0) + 5;
    m->grid = found ? divisor : size;
    if (found) m->off_grid = TD_MIN(m->off_grid, 4);
}

static uint64_t read_float(td_fields_decoder *d, td_lane_model *m, const td_lane_shape *lane, unsigned mode, uint64_t old,
                           int64_t was, int64_t expected) {
    if (mode == FINE) return fine(d, &m->part, lane, old, was, expected);
    if (mode == WHOLE) {
        int64_t whole = td_add(td_add(expected, 1 << 23) >> 24, residual(&d->range, &m->part, was, 24));
        return td_from_fixed(lane->bits, td_shl(whole, 24));
    }
    int64_t unit = (int64_t)TD_MAX(m->grid, 1);
    int64_t marks = td_add(expected / unit, residual(&d->range, &m->part, was, td_abs_bitlen(unit) - 1));
    return td_from_fixed(lane->bits, td_mul(marks, unit));
}

static int64_t read_lane(const context *c, td_lane_model *m, uint32_t index) {
    td_fields_decoder *d = c->d;
    const td_lane_shape *lane = &c->record->layout->lanes[index];
    bool is_float = lane->lane_class == TD_FLOAT;
    uint64_t old = td_load_lane(lane, c->record->old.data);
    unsigned mode = td_symbol(&d->range, &m->part.mode[old == 0]);
    int64_t was = number_of(lane, old);
    int64_t guess = mode <= FINE ? predict(&m->held, input(c, &m->held, index)) : 0;

    uint64_t value = 0;
    if (mode <= FINE && is_float) {
        value = read_float(d, m, lane, mode, old, was, td_add(was, guess));
    } else if (mode == WHOLE) {
        value = (uint64_t)td_add(td_add(was, guess), residual(&d->range, &m->part, was, 0));
    } else if (mode <= FINE) {
        td_fields_fail(d, TD_MALFORMED);
    } else if (mode == TOGETHER) {
        value = is_float ? td_from_fixed(lane->bits, td_add(was, m->step)) : old + (uint64_t)m->step;
    } else if (mode == LATEST) {
        value = m->latest;
    } else if (mode >= RECENT) {
        value = (uint64_t)td_extend(m->recent[(mode - RECENT) % 9], 32);
    }
    value = td_low_bits(value, lane->bits);
    td_store(c->lanes + lane->offset, lane->width, value);

    int64_t is = number_of(lane, value);
    int64_t step = is_float ? is - was : td_extend((uint64_t)td_sub(is, was), lane->bits);
    m->uses = m->uses == UINT16_MAX ? 256 : (uint16_t)(m->uses + 1);
    if (mode == ZERO) return step;
    m->latest = value;
    m->step = step;
    m->recent[(uint32_t)value % 9] = (uint32_t)value;
    if (mode > FINE || step == guess) return step;
    m->part.size += (256 * td_abs_bitlen(td_sub(step, guess)) - m->part.size) >> TD_MIN(td_bitlen(m->uses - 1u), 4);
    if (mode == GRID) m->off_grid = 0;
    if (mode == FINE && is_float) learn_grid(m, td_abs(is), ulp(lane, value));
    return step;
}

void td_fields_read_lanes(td_fields_decoder *d, const td_fields_record *r, uint8_t *lanes) {
    const context c = {d, r, lanes};
    const uint32_t *slots = TD_MODEL(d, uint32_t, r->slots);
    int64_t *steps = TD_ITEMS(d->steps, int64_t);
    uint32_t count = r->layout->size.lanes;
    uint32_t words = (count + 63) / 64;
    uint64_t later[TD_MAX_PARTS / 64];
    uint64_t trained[TD_MAX_PARTS / 64];

    for (uint32_t word = 0; word < words; word++) {
        later[word] = 0;
        trained[word] = 0;
        for (uint64_t left = td_low_bits(r->changed[word], (int)TD_MIN(count - 64 * word, 64)); left; left &= left - 1) {
            uint32_t index = 64 * word + (uint32_t)td_lowest_bit(left);
            td_lane_model *m = TD_MODEL(d, td_lane_model, slots[index]);
            uint64_t bit = left & (0 - left);
            if (r->table == 0 && (m->uses < 128 || m->uses % 16 == 0)) trained[word] |= bit;
            if (m->held.form == VELOCITY) later[word] |= bit;
            if (m->held.form != VELOCITY) steps[index] = read_lane(&c, m, index);
        }
    }
    for (uint32_t word = 0; word < words; word++) {
        for (uint64_t left = later[word]; left; left &= left - 1) {
            uint32_t index = 64 * word + (uint32_t)td_lowest_bit(left);
            steps[index] = read_lane(&c, TD_MODEL(d, td_lane_model, slots[index]), index);
        }
    }
    for (uint32_t word = 0; word < words; word++) {
        for (uint64_t left = trained[word]; left; left &= left - 1) {
            uint32_t index = 64 * word + (uint32_t)td_lowest_bit(left);
            train(&c, TD_MODEL(d, td_lane_model, slots[index]), index, steps[index]);
        }
    }
}
