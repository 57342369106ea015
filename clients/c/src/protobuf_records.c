/* Lists and records, which nest in each other, and the messages that are written from them. */
#include "protobuf.h"

enum { KEEP, CHANGE, SKIP, STOP, AHEAD, NEAR_BY, BEHIND, WAKE, BLANK, LIKE_LAST, LIKE_AWAKE, LIKE_ASLEEP };
enum { CALM = 15 };

TD_INLINE void note_recent(pb_column *col, uint64_t value) {
    uint64_t *recent = col->recent;
    bool past_first = recent[0] != value;
    bool past_second = past_first & (recent[1] != value);
    bool past_third = past_second & (recent[2] != value);
    recent[3] = past_third ? recent[2] : recent[3];
    recent[2] = past_second ? recent[1] : recent[2];
    recent[1] = past_first ? recent[0] : recent[1];
    recent[0] = value;
}

TD_INLINE void decode_slot(pb_decoder *d, pb_column *col, pb_slot *s, pb_visit *v) {
    unsigned last = s->modes & 15u;
    unsigned calm = s->idle == CALM ? v->stir : 0;
    unsigned state = s->present | 2u * (v->outcome == PB_BORN);
    unsigned mode = td_pb_symbol(d, td_pb_pace(&col->uses), PB_MODE, col->id, (s->modes | calm << 8) << 2 | state,
                                 (v->trail & 255) << 2 | state, (v->changes << 1 | (last == PB_SAME)) << 2 | state,
                                 ((last | calm << 4) << 2 | v->surprises) << 2 | state);
    v->trail = (v->trail << 4 | mode) & 4095;
    v->surprises = (v->surprises << 1 | (mode != last)) & 3;
    if (v->outcome == PB_CHANGED) col->churn = (uint16_t)(col->churn * 63 / 64 + 1023 * (mode != PB_SAME));
    if (mode > PB_BACK) {
        if (!td_pb_require(d, col->form <= PB_TEXT)) return;
        if (col->form == PB_TEXT) td_pb_decode_text(d, col, s, mode);
        if (col->form != PB_TEXT) td_pb_decode_number(d, col, s, v, mode);
        note_recent(col, s->value);
    }
    s->modes = (uint8_t)(last << 4 | mode);
    s->moved = mode > PB_BACK && col->form != PB_TEXT && v->outcome != PB_BORN;
    if (mode == PB_SAME) {
        int idle = TD_MIN(s->idle + 1, 14);
        s->idle = (uint8_t)(s->idle == CALM || (idle >= 4 && col->churn < 768) ? CALM : idle);
        return;
    }
    if (s->idle == CALM) v->stir = 2;
    s->idle = 0;
    s->present = mode != PB_ABSENT;
    v->changes = ((uint32_t)col->id << 4 | mode) * 0x9e3779b1u >> 24;
}

static void decode_children(pb_decoder *d, const pb_column *parent, pb_visit *v);
static uint32_t decode_list(pb_decoder *d, pb_column *col, uint32_t families);

static void write_label(pb_decoder *d, unsigned form, uint64_t value) {
    if (!td_pb_require(d, d->entries && d->depth == 0)) return;
    size_t count = TD_COUNT(*d->entries, td_entry);
    if (form == PB_STREAM) {
        td_entry *entry =
            td_pb_require(d, count < TD_MAX_ENTRIES) ? (td_entry *)td_pb_add_zeros(d, d->entries, sizeof *entry) : NULL;
        if (entry) *entry = (td_entry){(uint32_t)d->out->size, 0, (uint16_t)value};
    } else if (td_pb_require(d, count > 0 && TD_ITEMS(*d->entries, td_entry)[count - 1].tick == 0 && (uint32_t)value != 0)) {
        TD_ITEMS(*d->entries, td_entry)[count - 1].tick = (uint32_t)value;
    }
}

static void write_loose(pb_decoder *d, const pb_column *col) {
    if (!td_pb_require(d, d->loose_taken < TD_COUNT(d->loose->entries, td_entry))) return;
    size_t size = TD_ITEMS(d->loose->entries, td_entry)[d->loose_taken].size;
    if (col->number) td_append_varint(d->out, size);
    td_append(d->out, td_span(td_contents(&d->loose->bytes).data + d->loose_offset, size));
    d->loose_taken++;
    d->loose_offset += size;
}

static void write_group(pb_decoder *d, const pb_column *col, pb_visit *v) {
    size_t width = col->style >= 4 ? (col->style - 1u) / 2 : 0;
    size_t start = d->out->size;
    d->out->size += TD_MAX(width, 1);
    d->depth++;
    decode_children(d, col, v);
    d->depth--;
    uint32_t size = (uint32_t)(d->out->size - start - TD_MAX(width, 1)) + (uint32_t)col->bias;
    if (width == 0) {
        td_patch_varint(d->out, start, size);
    } else if (col->style % 2) {
        td_store(d->out->data + start, width, size);
    } else {
        td_store_big(d->out->data + start, width, size);
    }
}

TD_INLINE void write_field(pb_decoder *d, const pb_column *col, uint64_t value, pb_visit *v) {
    static const uint8_t wire_types[PB_LIST] = {0, 5, 1, 0, 0, 0, 2, 2, 2};
    static const uint8_t widths[PB_STREAM] = {0, 4, 8, 1};
    td_buffer *out = d->out;
    if (col->form == PB_STREAM || col->form == PB_TICK) {
        write_label(d, col->form, value);
        return;
    }
    if (!td_pb_expect(d, td_reserve(out, 16), TD_MEMORY)) return;
    uint8_t *at = out->data + out->size;
    if (col->number) at += td_store_varint(at, col->number << 3 | wire_types[col->form]);
    if (col->form == PB_VARINT) {
        at += td_store_varint(at, value);
    } else if (col->form <= PB_BYTE) {
        td_store(at, 8, value);
        at += widths[col->form];
    }
    out->size = (size_t)(at - out->data);
    if (col->form == PB_TEXT) {
        d->live += 1 + td_pb_text(d->table, value).size / 16;
        td_append_sized(out, td_pb_text(d->table, value));
    } else if (col->form == PB_LOOSE) {
        write_loose(d, col);
    } else if (col->form == PB_GROUP) {
        write_group(d, col, v);
    }
    td_pb_expect(d, out->size <= d->limit, TD_TOO_LARGE);
}

static void decode_children(pb_decoder *d, const pb_column *parent, pb_visit *v) {
    pb_table *t = d->table;
    pb_column *columns = PB_COLUMN(t, 0);
    for (uint32_t id = parent->first_child; id && d->status == TD_OK; id = columns[id].next_sibling) {
        pb_column *col = &columns[id];
        pb_slot *s = PB_SLOT(t, v->slots + col->slot);
        if (v->outcome != PB_KEPT && (v->stir || s->idle != CALM)) decode_slot(d, col, s, v);
        if (!s->present) continue;
        if (col->form == PB_LIST) {
            uint32_t families = decode_list(d, col, (uint32_t)s->step);
            PB_SLOT(t, v->slots + col->slot)->step = families;
        } else {
            v->fields++;
            write_field(d, col, s->value, v);
        }
    }
}

/* Moves a record's slots to the end of all, where there is room for more. */
static bool widen(pb_decoder *d, uint32_t index, uint16_t width) {
    pb_table *t = d->table;
    uint32_t first = (uint32_t)TD_COUNT(t->slots, pb_slot);
    if (!td_pb_add_zeros(d, &t->slots, width * sizeof(pb_slot))) return false;
    pb_record *record = PB_RECORD(t, index);
    td_copy(PB_SLOT(t, first), PB_SLOT(t, record->slots), record->width * sizeof(pb_slot));
    record->slots = first;
    record->width = width;
    return td_pb_spend_and_weigh(d, width / 2u);
}

static void decode_record(pb_decoder *d, pb_column *kind, uint32_t index, unsigned outcome) {
    pb_table *t = d->table;
    pb_record *record = PB_RECORD(t, index);
    if (record->width < kind->width && !widen(d, index, kind->width)) return;
    pb_visit v;
    td_zero(&v, offsetof(pb_visit, moves));
    v.slots = record->slots;
    v.outcome = outcome;
    v.history = record->history;
    kind->latest = index;
    record->history = (uint16_t)(record->history * 4u | outcome);
    if (record->used != t->now) d->live += 2u + kind->width;
    record->used = t->now;
    if (outcome == PB_BORN) v.stir = 2;
    if (outcome == PB_CHANGED) {
        v.stir = td_pb_mixed(d, td_pb_pace(&kind->uses), PB_STIR, kind->id, record->stirs, record->history & 255u, kind->stirs,
                             record->stirs & 3u) != 0;
        record->stirs = (uint8_t)((record->stirs * 2u | v.stir) & 7);
        kind->stirs = (uint8_t)((kind->stirs * 2u | v.stir) & 7);
    }
    decode_children(d, kind, &v);
    d->credit += 32 * (int64_t)v.fields - kind->width;
}

static uint32_t create(pb_decoder *d, pb_family *f, uint32_t like) {
    pb_table *t = d->table;
    uint32_t index = (uint32_t)TD_COUNT(t->records, pb_record);
    if (!td_pb_add_zeros(d, &t->records, sizeof(pb_record)) || !widen(d, index, PB_COLUMN(t, f->kind)->width)) return 0;
    td_pb_ring_append(t, &f->awake, index);
    for (uint32_t i = 0; like && i < PB_RECORD(t, like)->width; i++) {
        const pb_slot *from = PB_SLOT(t, PB_RECORD(t, like)->slots + i);
        pb_slot *to = PB_SLOT(t, PB_RECORD(t, index)->slots + i);
        to->value = from->value;
        to->present = from->present;
        to->idle = from->idle;
    }
    return index;
}

static uint32_t ring_at(const pb_table *t, const pb_ring *ring, uint32_t place) {
    uint32_t index = ring->first;
    if (place <= ring->count / 2) {
        for (; place > 0; place--) index = PB_RECORD(t, index)->next;
    } else {
        for (; place < ring->count; place++) index = PB_RECORD(t, index)->previous;
    }
    return index;
}

/* Returns the record that an action names, or zero after a failure. */
static uint32_t take(pb_decoder *d, pb_family *f, unsigned action, unsigned *outcome) {
    pb_table *t = d->table;
    pb_column *kind = PB_COLUMN(t, f->kind);
    *outcome = PB_BORN;
    if (!td_pb_require(d, action <= LIKE_ASLEEP)) return 0;
    if (action == BLANK || action == LIKE_LAST) return create(d, f, action == LIKE_LAST ? kind->latest : 0);

    pb_ring *ring = action == WAKE || action == LIKE_ASLEEP ? &f->asleep : &f->awake;
    uint64_t place = 0;
    if (action == AHEAD || action == LIKE_AWAKE) {
        place = td_uniform(&d->range, TD_MAX(action == AHEAD ? f->ahead : ring->count, 1));
    } else if (action > CHANGE) {
        place = td_pb_count(d, PB_INDEX, action);
    }
    if (!td_pb_require(d, place < ring->count)) return 0;
    if (action == BEHIND) place = ring->count - 1 - place;
    if (!td_pb_spend(d, (size_t)TD_MIN(place, ring->count - place) / 8)) return 0;
    uint32_t index = ring_at(t, ring, (uint32_t)place);
    if (action >= LIKE_AWAKE) return create(d, f, index);

    f->ahead -= action != WAKE && place < f->ahead;
    if (action <= CHANGE) {
        ring->first = PB_RECORD(t, index)->next;
        *outcome = PB_KEPT + action;
        return index;
    }
    td_pb_ring_remove(t, ring, index);
    td_pb_ring_append(t, &f->awake, index);
    unsigned history = PB_RECORD(t, index)->history;
    bool changed =
        td_pb_mixed(d, td_pb_pace(&kind->uses), PB_IS_CHANGED, kind->id, history & 255, history & 15, action, history & 15);
    *outcome = changed ? PB_CHANGED : PB_KEPT;
    return index;
}

static void skip(pb_table *t, pb_family *f) {
    uint32_t index = f->awake.first;
    pb_record *record = PB_RECORD(t, index);
    record->history = (uint16_t)(record->history << 2);
    f->ahead -= f->ahead > 0;
    if (record->history) {
        f->awake.first = record->next;
        return;
    }
    td_pb_ring_remove(t, &f->awake, index);
    td_pb_ring_append(t, &f->asleep, index);
    f->asleep.first = index;
}

static unsigned decode_action(pb_decoder *d, const pb_family *f, bool opening) {
    pb_column *kind = PB_COLUMN(d->table, f->kind);
    const pb_record *first = PB_RECORD(d->table, f->awake.first);
    unsigned history = first->history;
    unsigned past = kind->actions;
    unsigned stage = opening | 2u * (f->ahead == 0);
    unsigned place = stage | 4u * first->leader;
    unsigned action =
        td_pb_mixed(d, td_pb_pace(&kind->uses), PB_ACTION, kind->id, (history & 255) << 2 | stage, past << 3 | place,
                    ((history & 3) << 4 | (past & 15)) << 5 | place << 2 | TD_MIN(f->ahead, 3), (history & 15) << 3 | place);
    kind->actions = (uint8_t)(past << 4 | action);
    return action;
}

static void decode_run(pb_decoder *d, uint32_t family) {
    pb_table *t = d->table;
    pb_family *f = PB_FAMILY(t, family);
    if (f->used != t->now) f->ahead = f->awake.count;
    f->used = t->now;
    for (bool opening = true; td_pb_spend(d, 1); f = PB_FAMILY(t, family)) {
        unsigned action = decode_action(d, f, opening);
        if (action == STOP) return;
        if (action == SKIP) {
            if (td_pb_require(d, f->awake.count > 0)) skip(t, f);
            continue;
        }
        unsigned outcome;
        uint32_t record = take(d, f, action, &outcome);
        if (!record) return;
        PB_RECORD(t, record)->leader = opening;
        opening = false;
        decode_record(d, PB_COLUMN(t, f->kind), record, outcome);
    }
}

/* Returns the list's first family, which may be a new one. */
static uint32_t decode_list(pb_decoder *d, pb_column *col, uint32_t families) {
    pb_table *t = d->table;
    while (td_pb_spend(d, 1)) {
        uint32_t past = col->kinds;
        uint32_t place = 0;
        for (unsigned part = 15; part == 15 && td_pb_spend(d, 1); place += part) {
            part = td_pb_mixed(d, td_pb_pace(&col->uses), PB_NEXT_KIND, col->id | place << 12, past & 255, past & 65535,
                               past ^ past >> 29, (past & 255) == 0);
        }
        col->kinds = past << 8 | (place & 255);
        if (place == 0) break;
        uint16_t kind = col->first_child;
        for (; place > 1 && kind; place--) kind = PB_COLUMN(t, kind)->next_sibling;
        uint32_t family = families;
        size_t hops = 0;
        for (; family && PB_FAMILY(t, family)->kind != kind; hops++) family = PB_FAMILY(t, family)->next;
        if (!td_pb_require(d, kind != 0) || !td_pb_spend(d, hops / 8)) break;
        if (!family) {
            family = (uint32_t)TD_COUNT(t->families, pb_family);
            if (!td_pb_add_zeros(d, &t->families, sizeof(pb_family)) || !td_pb_spend_and_weigh(d, 0)) break;
            PB_FAMILY(t, family)->kind = kind;
            PB_FAMILY(t, family)->next = families;
            families = family;
        }
        decode_run(d, family);
    }
    return families;
}

void td_pb_decode_records(pb_decoder *d) {
    pb_table *t = d->table;
    d->credit = 16384 + (int64_t)td_pb_weight(t);
    t->now++;
    td_pb_read_announcements(d);
    t->root = decode_list(d, PB_COLUMN(t, 0), t->root);
    td_pb_expect(d, !d->out->failed, TD_MEMORY);
    if (!td_pb_spend_and_weigh(d, 0) || !td_pb_require(d, d->loose_taken == TD_COUNT(d->loose->entries, td_entry))) return;
    td_pb_expect(d, td_pb_shrink(t, d->live, d->entries != NULL), TD_MEMORY);
    if (!d->entries) return;

    td_entry *entries = TD_ITEMS(*d->entries, td_entry);
    size_t count = TD_COUNT(*d->entries, td_entry);
    if (!td_pb_require(d, count > 0 && entries[0].size == 0)) return;
    for (size_t i = 0; i < count; i++)
        entries[i].size = (i + 1 < count ? entries[i + 1].size : (uint32_t)d->out->size) - entries[i].size;
}
