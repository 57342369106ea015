#include "protobuf.h"

enum { ARRAYS = 7 };

static void list_arrays(pb_table *t, td_buffer *arrays[ARRAYS]) {
    td_buffer *all[ARRAYS] = {&t->columns, &t->motions, &t->records, &t->families, &t->slots, &t->texts, &t->letters};
    td_copy(arrays, all, sizeof all);
}

void td_pb_table_free(pb_table *t) {
    td_buffer *arrays[ARRAYS];
    if (!t) return;
    list_arrays(t, arrays);
    for (size_t i = 0; i < ARRAYS; i++) td_buffer_free(arrays[i]);
    td_free(t->columns.heap, t);
}

pb_table *td_pb_table_copy(td_heap *heap, const pb_table *old) {
    static const size_t first_items[ARRAYS] = {
        sizeof(pb_column), sizeof(pb_motion), sizeof(pb_record), sizeof(pb_family), 0, sizeof(pb_text), 0};
    td_buffer *arrays[ARRAYS];
    pb_table *t = (pb_table *)td_alloc(heap, sizeof *t);
    if (!t) return NULL;
    if (old) *t = *old;
    if (!old) td_zero(t, sizeof *t);
    list_arrays(t, arrays);
    bool failed = false;
    for (size_t i = 0; i < ARRAYS; i++) {
        td_bytes items = td_contents(arrays[i]);
        *arrays[i] = td_buffer_on(heap);
        if (old) td_reserve(arrays[i], items.size + items.size / 32);
        if (old) td_append(arrays[i], items);
        if (!old) td_push_zeros(arrays[i], first_items[i]);
        failed |= arrays[i]->failed;
    }
    if (failed) {
        td_pb_table_free(t);
        return NULL;
    }
    PB_COLUMN(t, 0)->form = PB_LIST;
    return t;
}

static size_t schema_weight(const pb_table *t) {
    return 4 * TD_COUNT(t->columns, pb_column) + 6 * (TD_COUNT(t->motions, pb_motion) - 1);
}

size_t td_pb_weight(const pb_table *t) {
    return schema_weight(t) + 2 * (TD_COUNT(t->records, pb_record) + TD_COUNT(t->families, pb_family)) +
           TD_COUNT(t->slots, pb_slot) + TD_COUNT(t->texts, pb_text) / 2 + t->letters.size / 16;
}

void td_pb_ring_remove(pb_table *t, pb_ring *ring, uint32_t record) {
    const pb_record *r = PB_RECORD(t, record);
    PB_RECORD(t, r->previous)->next = r->next;
    PB_RECORD(t, r->next)->previous = r->previous;
    ring->count--;
    if (ring->first == record) ring->first = ring->count ? r->next : 0;
}

void td_pb_ring_append(pb_table *t, pb_ring *ring, uint32_t record) {
    pb_record *r = PB_RECORD(t, record);
    r->previous = ring->count ? PB_RECORD(t, ring->first)->previous : record;
    if (ring->count == 0) ring->first = record;
    r->next = ring->first;
    PB_RECORD(t, r->previous)->next = record;
    PB_RECORD(t, r->next)->previous = record;
    ring->count++;
}

/* A sweep copies what stays into new arrays, which have room for all, so nothing moves or fails meanwhile. */
typedef struct sweep {
    pb_table *table;
    td_buffer records, families, slots, texts, letters; /* The old arrays. */
    uint32_t *new_records, *new_texts;
    uint32_t age;
} sweep;

static uint32_t sweep_families(sweep *s, uint32_t first);

static uint32_t sweep_text(sweep *s, uint64_t index) {
    pb_table *t = s->table;
    if (index == 0 || s->new_texts[index]) return s->new_texts[index];
    pb_text old = TD_ITEMS(s->texts, pb_text)[index];
    pb_text text = {(uint32_t)t->letters.size, old.size};
    s->new_texts[index] = (uint32_t)TD_COUNT(t->texts, pb_text);
    td_append(&t->texts, td_span(&text, sizeof text));
    td_append(&t->letters, td_span(s->letters.data + old.start, old.size));
    return s->new_texts[index];
}

static void sweep_columns(sweep *s, uint32_t parent, const pb_record *record) {
    pb_table *t = s->table;
    for (uint32_t id = PB_COLUMN(t, parent)->first_child; id; id = PB_COLUMN(t, id)->next_sibling) {
        const pb_column *col = PB_COLUMN(t, id);
        if (col->slot >= record->width) continue;
        pb_slot *slot = PB_SLOT(t, record->slots + col->slot);
        if (col->form == PB_GROUP) sweep_columns(s, id, record);
        if (col->form == PB_LIST) slot->step = sweep_families(s, (uint32_t)slot->step);
        if (col->form == PB_TEXT) slot->value = sweep_text(s, slot->value);
    }
}

static pb_ring sweep_ring(sweep *s, pb_ring old, uint32_t kind) {
    pb_table *t = s->table;
    pb_ring ring = {0, 0};
    uint32_t index = old.first;
    for (; old.count > 0; old.count--, index = TD_ITEMS(s->records, pb_record)[index].next) {
        pb_record record = TD_ITEMS(s->records, pb_record)[index];
        if (t->now - record.used >= s->age) continue;
        td_bytes slots = td_span(TD_ITEMS(s->slots, pb_slot) + record.slots, record.width * sizeof(pb_slot));
        record.slots = (uint32_t)TD_COUNT(t->slots, pb_slot);
        s->new_records[index] = (uint32_t)TD_COUNT(t->records, pb_record);
        td_append(&t->slots, slots);
        td_append(&t->records, td_span(&record, sizeof record));
        td_pb_ring_append(t, &ring, s->new_records[index]);
        sweep_columns(s, kind, &record);
    }
    return ring;
}

static uint32_t sweep_families(sweep *s, uint32_t first) {
    pb_table *t = s->table;
    uint32_t new_first = 0;
    uint32_t *link = &new_first;
    for (uint32_t index = first; index; index = TD_ITEMS(s->families, pb_family)[index].next) {
        pb_family family = TD_ITEMS(s->families, pb_family)[index];
        family.awake = sweep_ring(s, family.awake, family.kind);
        family.asleep = sweep_ring(s, family.asleep, family.kind);
        family.next = 0;
        if (family.awake.count + family.asleep.count == 0) continue;
        *link = (uint32_t)TD_COUNT(t->families, pb_family);
        td_append(&t->families, td_span(&family, sizeof family));
        link = &PB_FAMILY(t, *link)->next;
    }
    return new_first;
}

/* Replaces an array with one that has only its item 0 and as much room, and returns the old one. */
static td_buffer renew(td_buffer *array, size_t first_item, bool *failed) {
    td_buffer old = *array;
    *array = td_buffer_on(old.heap);
    if (td_reserve(array, old.size + 1)) td_push_zeros(array, first_item);
    *failed |= array->failed;
    return old;
}

static bool run_sweep(pb_table *t, uint32_t age) {
    td_heap *heap = t->columns.heap;
    size_t records = TD_COUNT(t->records, pb_record);
    sweep s;
    s.table = t;
    s.age = age;
    s.new_records = (uint32_t *)td_alloc_zeroed(heap, (records + TD_COUNT(t->texts, pb_text)) * sizeof(uint32_t));
    if (!s.new_records) return false;
    s.new_texts = s.new_records + records;
    bool failed = false;
    s.records = renew(&t->records, sizeof(pb_record), &failed);
    s.families = renew(&t->families, sizeof(pb_family), &failed);
    s.slots = renew(&t->slots, 0, &failed);
    s.texts = renew(&t->texts, sizeof(pb_text), &failed);
    s.letters = renew(&t->letters, 0, &failed);
    if (!failed) t->root = sweep_families(&s, t->root);
    for (size_t id = 0; id < TD_COUNT(t->columns, pb_column); id++) {
        pb_column *col = PB_COLUMN(t, id);
        col->latest = s.new_records[col->latest];
        for (size_t i = 0; i < 4 && col->form == PB_TEXT; i++) col->recent[i] = s.new_texts[col->recent[i]];
    }
    td_buffer *old[] = {&s.records, &s.families, &s.slots, &s.texts, &s.letters};
    for (size_t i = 0; i < sizeof old / sizeof *old; i++) td_buffer_free(old[i]);
    td_free(heap, s.new_records);
    return !failed;
}

bool td_pb_shrink(pb_table *t, size_t live, bool block) {
    size_t needed = schema_weight(t) + live;
    size_t capacity = TD_MIN(needed + needed / 4 + (block ? 8192 : 2048), 98304);
    if (td_pb_weight(t) <= capacity) return true;
    uint32_t oldest = 0;
    for (size_t i = 1; i < TD_COUNT(t->records, pb_record); i++) oldest = TD_MAX(oldest, t->now - PB_RECORD(t, i)->used);
    for (uint32_t age = 1u << TD_MIN(td_bitlen(oldest), 16); age > 0 && td_pb_weight(t) > capacity - capacity / 8; age /= 2) {
        if (!run_sweep(t, age)) return false;
    }
    return true;
}
