/* The memo, the events and the records of fields. */
#include "fields.h"

enum { KEEP, CHANGE, REMOVE, CREATE };
enum { OWN_SAMPLE, DEFAULT_BODY, PREVIOUS_BODY, NEXT_BODY, SAMPLES };
enum { MOST_SAMPLES = 64, LARGEST_SAMPLE = 2048, SAMPLE_BYTES = 8192, OLDEST = 8 };

#define EVEN TD_PROB(2048, 0)
#define INIT_SYMBOLS(symbols, seen, ...)                                                                                         \
    td_symbols_init(symbols, seen, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* For each of its two tables, it is followed by the set of parts that have a model, and the offsets of those. */
typedef struct type_model {
    uint64_t first_id;
    uint32_t generation;
    td_prob busy[16][4], comes_or_goes[16][2], comes[16][2], surprise[2], new_part[2][2], new_generation;
    td_symbols type_gap, id[2], reference[2];
} type_model;

typedef struct sample {
    td_key key;
    uint32_t size;
} sample;

typedef struct walk {
    td_fields_decoder d;
    td_cursor next;
    const uint8_t *base, *copied;
    td_bytes old_entities;
    td_key previous;
    bool has_previous;
    /* Where the previous record's body lies in the target, once that is copied. */
    size_t previous_body, previous_end;
} walk;

uint64_t td_fields_number(td_fields_decoder *d, td_symbols *symbols) { return td_fields_magnitude(&d->range, symbols, 0); }

static void init_numbers(td_symbols *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) INIT_SYMBOLS(&symbols[i], 4, 8, 4, 4, 4, 4, 3, 3, 2, 2, 2, 1);
}

static void init_shared(td_shared_model *m) {
    td_symbols *numbers[] = {&m->part_gap, &m->generation_step, &m->odd_float, &m->growth, &m->drop, &m->head, &m->tail};
    td_zero(m, sizeof *m);
    m->more[0] = TD_PROB(512, 1);
    m->more[1] = EVEN;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) init_numbers(numbers[i], 1);
    for (size_t i = 0; i < 9; i++) INIT_SYMBOLS(&m->low[i], 32, 1);
}

static void init_type(type_model *m) {
    static const uint16_t busy[9] = {128, 2048, 1024, 3072, 1024, 2560, 2048, 3840, 1024};
    for (size_t i = 0; i < 16; i++) {
        for (size_t j = 0; j < 4; j++) m->busy[i][j] = TD_PROB(busy[TD_MIN(i, 8)], 1);
        for (size_t j = 0; j < 2; j++) m->comes_or_goes[i][j] = i >= 1 && i <= 7 ? TD_PROB(256, 1) : TD_PROB(2048, 1);
        for (size_t j = 0; j < 2; j++) m->comes[i][j] = EVEN;
    }
    for (size_t i = 0; i < 2; i++) m->surprise[i] = EVEN;
    for (size_t i = 0; i < 4; i++) m->new_part[i / 2][i % 2] = EVEN;
    m->new_generation = TD_PROB(256, 0);
    init_numbers(&m->type_gap, 1);
    init_numbers(m->id, 2);
    INIT_SYMBOLS(&m->reference[0], 4, 0, 8, 16, 4, 8, 4, 2, 1);
    INIT_SYMBOLS(&m->reference[1], 4, 32, 2, 4, 2, 4, 2, 1);
}

static void init_part(td_part_model *m) {
    static const uint16_t changed[4] = {512, 2048, 1024, 3072};
    for (size_t i = 0; i < 32; i++) m->changed[i] = TD_PROB(changed[i % 4], 0);
    for (size_t i = 0; i < 3; i++) m->sign[i] = TD_PROB(2048, 7);
    INIT_SYMBOLS(&m->length, 4, 4, 8, 8, 8, 8, 8, 8, 8, 8, 8, 6, 4, 3, 2, 2, 4);
}

static void init_lane(td_lane_model *m, bool is_float) {
    init_part(&m->part);
    if (is_float) INIT_SYMBOLS(&m->part.mode[0], 0, 64, 4, 48, 16, 8, 8, 2);
    if (!is_float) INIT_SYMBOLS(&m->part.mode[0], 0, 96, 0, 0, 16, 16, 16, 2);
    m->part.mode[1] = m->part.mode[0];
    m->part.size = is_float ? 7680 : 0;
    m->trial.form = 1;
}

static void init_blob(td_blob_model *m) {
    static const uint16_t adds[4] = {1536, 1024, 128, 1536};
    static const uint16_t patches[4] = {2560, 256, 512, 1536};
    init_part(&m->part);
    for (size_t i = 16; i < 32; i++) m->part.changed[i] = EVEN;
    INIT_SYMBOLS(&m->part.mode[0], 4, 4, 1);
    INIT_SYMBOLS(&m->part.mode[1], 16, 4, 1, 4, 6, 4, 4, 16, 12, 1);
    for (size_t i = 0; i < 4; i++) m->adds[i] = TD_PROB(adds[i], 1);
    for (size_t i = 0; i < 4; i++) m->patches[i] = TD_PROB(patches[i], 1);
    for (size_t i = 0; i < 8; i++) m->jumps[i / 2][i % 2] = i ? TD_PROB(768, 1) : TD_PROB(3968, 1);
    for (size_t i = 0; i < 3; i++) m->to_end[i] = EVEN;
    init_numbers(m->run, 3);
    init_numbers(&m->change, 1);
    init_numbers(&m->jump, 1);
}

TD_INLINE uint32_t parts_of(const td_layout *layout) { return layout->size.lanes + layout->size.blobs; }

TD_INLINE uint32_t words_of(const td_layout *layout) { return (parts_of(layout) + 63) / 64; }

TD_INLINE uint32_t table_size(const td_layout *layout) { return 8 * words_of(layout) + (parts_of(layout) + 1) / 2 * 8; }

/* Returns the offset of new zeros among the models, or zero. */
static uint32_t add_model(td_fields_decoder *d, size_t size) {
    uint32_t offset = (uint32_t)d->memo->models.size;
    return td_push_zeros(&d->memo->models, (size + 7) / 8 * 8) ? offset : td_fields_fail(d, TD_MEMORY);
}

static uint32_t add_type_model(td_fields_decoder *d, const td_layout *layout) {
    uint32_t offset = add_model(d, sizeof(type_model) + 2 * (size_t)table_size(layout));
    if (offset) init_type(TD_MODEL(d, type_model, offset));
    TD_MODEL(d, uint32_t, 0)[layout->place] = offset;
    return offset;
}

/* Returns the offset of a layout's model, or zero if there is no memory for it. */
TD_INLINE uint32_t model_of(td_fields_decoder *d, const td_layout *layout) {
    uint32_t offset = TD_MODEL(d, uint32_t, 0)[layout->place];
    return offset ? offset : add_type_model(d, layout);
}

static bool read_new_parts(td_fields_decoder *d, td_fields_record *r, uint32_t type, uint32_t known) {
    const td_layout *layout = r->layout;
    for (uint32_t from = 0; td_bit(&d->range, &TD_MODEL(d, type_model, type)->new_part[r->table][from > 0]);) {
        uint64_t gap = td_fields_number(d, &d->memo->shared.part_gap);
        uint32_t part = from + (uint32_t)gap;
        if (gap >= parts_of(layout) - from || TD_MODEL(d, uint32_t, r->slots)[part]) return td_fields_fail(d, TD_MALFORMED);
        bool is_lane = part < layout->size.lanes;
        uint32_t model = add_model(d, is_lane ? sizeof(td_lane_model) : sizeof(td_blob_model));
        if (!model) return false;
        if (is_lane) init_lane(TD_MODEL(d, td_lane_model, model), layout->lanes[part].lane_class == TD_FLOAT);
        if (!is_lane) init_blob(TD_MODEL(d, td_blob_model, model));
        TD_MODEL(d, uint32_t, r->slots)[part] = model;
        TD_MODEL(d, uint64_t, known)[part / 64] |= (uint64_t)1 << part % 64;
        r->changed[part / 64] |= (uint64_t)1 << part % 64;
        from = part + 1;
    }
    return true;
}

static bool read_flags(td_fields_decoder *d, td_fields_record *r, bool *surprise) {
    const td_layout *layout = r->layout;
    uint32_t type = model_of(d, layout);
    if (!type) return false;
    uint32_t words = words_of(layout);
    uint32_t known = type + (uint32_t)sizeof(type_model) + r->table * table_size(layout);
    r->slots = known + 8 * words;
    uint64_t any_hot = 0;
    for (uint32_t word = 0; word < words && r->last; word++) any_hot |= r->last[word] | r->earlier[word];
    *surprise = !any_hot || td_bit(&d->range, &TD_MODEL(d, type_model, type)->surprise[*surprise]);

    td_range range = d->range;
    uint8_t *models = d->memo->models.data;
    const uint32_t *slots = TD_MODEL(d, uint32_t, r->slots);
    unsigned surprised = 0;
    for (uint32_t word = 0; word < words; word++) {
        uint64_t last = r->last ? r->last[word] : 0;
        uint64_t earlier = r->last ? r->earlier[word] : 0;
        uint64_t changed = 0;
        unsigned before = 0;
        for (uint64_t left = *surprise ? TD_MODEL(d, uint64_t, known)[word] : last | earlier; left; left &= left - 1) {
            int bit = td_lowest_bit(left);
            uint32_t part = 64 * word + (uint32_t)bit;
            unsigned heat = (unsigned)((last >> bit & 1) + 2 * (earlier >> bit & 1));
            unsigned zero = part < layout->size.lanes && td_load_lane(&layout->lanes[part], r->old.data) == 0;
            td_part_model *m = (td_part_model *)(void *)(models + slots[part]);
            before = td_bit(&range, &m->changed[heat + r->kind + 4 * before + 8 * surprised + 16 * zero]);
            changed |= (uint64_t)before << bit;
            surprised |= before & (heat == 0);
        }
        r->changed[word] = changed;
    }
    d->range = range;
    return !*surprise || read_new_parts(d, r, type, known);
}

static bool read_flags_and_lanes(td_fields_decoder *d, td_fields_record *r, bool *surprise) {
    td_extent size = r->layout->size;
    if (!read_flags(d, r, surprise) || !td_fields_room(d, size.fixed)) return false;
    if (!td_reserve(&d->steps, size.lanes * sizeof(int64_t))) return td_fields_fail(d, TD_MEMORY);
    uint8_t *lanes = d->out->data + d->out->size;
    d->out->size += size.fixed;
    td_copy(lanes, r->old.data, size.fixed);
    td_fields_read_lanes(d, r, lanes);
    return d->status == TD_OK;
}

static void read_blobs(td_fields_decoder *d, const td_fields_record *r) {
    const td_layout *layout = r->layout;
    td_reader old = td_reader_on(td_after(r->old, layout->size.fixed));
    for (uint32_t i = 0; i < layout->size.blobs && d->status == TD_OK; i++) {
        uint32_t part = layout->size.lanes + i;
        const uint8_t *start = old.at;
        td_bytes blob = td_read_blob(&old);
        if (r->changed[part / 64] >> part % 64 & 1) {
            td_fields_read_blob(d, r, TD_MODEL(d, uint32_t, r->slots)[part], &layout->blobs[i], blob);
        } else if (td_fields_room(d, (size_t)(old.at - start))) {
            td_append(d->out, td_span(start, (size_t)(old.at - start)));
        }
    }
}

static void begin_record(td_fields_record *r, const td_layout *layout, unsigned table, unsigned kind, td_bytes old) {
    td_zero(r, offsetof(td_fields_record, changed));
    r->layout = layout;
    r->table = table;
    r->kind = kind;
    r->old = old;
}

void td_fields_read_row(td_fields_decoder *d, const td_layout *row, unsigned table, unsigned kind, td_bytes old) {
    td_fields_record r;
    bool surprise = true;
    begin_record(&r, row, table, kind, old);
    if (read_flags_and_lanes(d, &r, &surprise)) read_blobs(d, &r);
}

td_bytes td_fields_reference(td_fields_decoder *d, const td_layout *layout, td_bytes body) {
    td_buffer *copy = &d->references[d->depth];
    td_clear(copy);
    if (body.size > 0) td_append(copy, body);
    if (body.size == 0) td_push_zeros(copy, layout->size.fixed + layout->size.blobs);
    if (copy->failed) td_fields_fail(d, TD_MEMORY);
    return td_contents(copy);
}

/* ---- Entities ---- */

/* Notes an entity in the target's memo. changed is null if it was kept or created, and last if it had no memory. */
static void remember(td_fields_decoder *d, td_entity_memory head, const td_layout *layout, const uint64_t *changed,
                     const uint64_t *last) {
    td_buffer *entities = &d->memo->entities;
    uint32_t words = words_of(layout);
    uint32_t lanes = changed ? layout->size.lanes : 0;
    if (!td_reserve(entities, 8 * (size_t)(1 + 2 * words + lanes))) {
        td_fields_fail(d, TD_MEMORY);
        return;
    }
    uint64_t *start = (uint64_t *)(void *)(entities->data + entities->size);
    uint64_t *at = start + 1 + 2 * words;
    for (uint32_t word = 0; word < words; word++) {
        start[1 + word] = changed ? changed[word] : 0;
        start[1 + words + word] = last ? last[word] : 0;
        uint64_t left = 64 * word < lanes ? td_low_bits(changed[word], (int)TD_MIN(lanes - 64 * word, 64)) : 0;
        for (; left; left &= left - 1) *at++ = TD_ITEMS(d->steps, uint64_t)[64 * word + (uint32_t)td_lowest_bit(left)];
    }
    head.size = (uint16_t)(at - start);
    TD_MEMCPY(start, &head, sizeof head);
    entities->size += 8 * (size_t)head.size;
}

static void copy_up_to(walk *w, const uint8_t *end) {
    size_t size = (size_t)(end - w->copied);
    if (td_fields_room(&w->d, size)) td_append(w->d.out, td_span(w->copied, size));
    w->copied = end;
}

static void finish_body(walk *w, const td_fields_record *r, size_t start) {
    td_fields_decoder *d = &w->d;
    read_blobs(d, r);
    if (d->status != TD_OK || !td_fields_room(d, 0)) return;
    if (!td_body_is_valid(r->layout, td_after(td_contents(d->out), start))) td_fields_fail(d, TD_MALFORMED);
    w->previous_body = start;
    w->previous_end = d->out->size;
}

static void drop_sample(td_fields_memo *memo, size_t index) {
    const sample *samples = TD_ITEMS(memo->samples, sample);
    size_t offset = 0;
    for (size_t i = 0; i < index; i++) offset += samples[i].size;
    td_erase(&memo->sample_bodies, offset, samples[index].size);
    td_erase(&memo->samples, index * sizeof(sample), sizeof(sample));
}

static void add_sample(td_fields_decoder *d, td_key key, td_bytes body) {
    td_fields_memo *memo = d->memo;
    if (body.size == 0 || body.size > LARGEST_SAMPLE) return;
    while (TD_COUNT(memo->samples, sample) >= MOST_SAMPLES || memo->sample_bodies.size + body.size > SAMPLE_BYTES)
        drop_sample(memo, 0);
    sample added = {key, (uint32_t)body.size};
    td_append(&memo->samples, td_span(&added, sizeof added));
    td_append(&memo->sample_bodies, body);
    if (memo->samples.failed || memo->sample_bodies.failed) td_fields_fail(d, TD_MEMORY);
}

/* Finds the newest sample of an entity, or else that of its type which has this many newer ones. */
static bool find_sample(const td_fields_memo *memo, td_key key, bool own, unsigned newer, size_t *index, td_bytes *body) {
    size_t offset = memo->sample_bodies.size;
    for (*index = TD_COUNT(memo->samples, sample); *index > 0;) {
        --*index;
        const sample *each = &TD_ITEMS(memo->samples, sample)[*index];
        offset -= each->size;
        if (each->key.type != key.type || (own && (each->key.id != key.id || each->key.generation != key.generation))) continue;
        *body = td_span(memo->sample_bodies.data + offset, each->size);
        if (newer == 0) return true;
        newer--;
    }
    return false;
}

static bool read_key(walk *w, td_key *key) {
    td_fields_decoder *d = &w->d;
    const td_schema *schema = w->next.schema;
    bool has_next = w->next.record.size > 0;
    uint32_t last_type = has_next ? w->next.key.type : schema->type_count - 1;
    key->type = w->has_previous ? w->previous.type : 0;
    if (key->type < last_type) {
        uint32_t first = model_of(d, &schema->types[key->type]);
        if (!first) return false;
        uint64_t gap = td_fields_number(d, &TD_MODEL(d, type_model, first)->type_gap);
        if (gap > last_type - key->type) return td_fields_fail(d, TD_MALFORMED);
        key->type += (uint32_t)gap;
    }
    uint32_t offset = model_of(d, &schema->types[key->type]);
    if (!offset) return false;
    type_model *m = TD_MODEL(d, type_model, offset);
    if (w->has_previous && w->previous.type == key->type) {
        key->id = w->previous.id + 1 + td_fields_number(d, &m->id[0]);
    } else {
        m->first_id += (uint64_t)td_unzigzag(td_fields_number(d, &m->id[1]));
        key->id = m->first_id;
    }
    if (td_bit(&d->range, &m->new_generation))
        m->generation += (uint32_t)td_unzigzag(td_fields_number(d, &d->memo->shared.generation_step));
    key->generation = m->generation;
    bool in_order = (!w->has_previous || td_key_before(w->previous, *key)) && (!has_next || td_key_before(*key, w->next.key));
    return in_order || td_fields_fail(d, TD_MALFORMED);
}

/* Reads which body a new entity starts from. */
static bool read_reference(walk *w, td_key key, td_fields_record *r) {
    td_fields_decoder *d = &w->d;
    const td_layout *layout = &w->next.schema->types[key.type];
    size_t index = 0;
    td_bytes body = td_span(NULL, 0);
    bool has_own = find_sample(d->memo, key, true, 0, &index, &body);
    if (has_own) {
        body = td_fields_reference(d, layout, body);
        drop_sample(d->memo, index);
    }
    type_model *m = TD_MODEL(d, type_model, model_of(d, layout));
    unsigned choice = parts_of(layout) ? td_symbol(&d->range, &m->reference[has_own]) : DEFAULT_BODY;
    bool found = has_own;
    if (choice == DEFAULT_BODY) {
        found = true;
        body.size = 0;
    } else if (choice == PREVIOUS_BODY) {
        found = w->has_previous && w->previous.type == key.type;
        body = td_span(d->out->data + w->previous_body, w->previous_end - w->previous_body);
    } else if (choice == NEXT_BODY) {
        found = w->next.record.size > 0 && w->next.key.type == key.type;
        body = w->next.body;
    } else if (choice >= SAMPLES) {
        found = find_sample(d->memo, key, false, choice - SAMPLES, &index, &body);
    }
    if (!found) return td_fields_fail(d, TD_MALFORMED);
    /* The next body is read where it lies. Else a few bits could have a large one copied for each of many small entities. */
    if (choice != OWN_SAMPLE && choice != NEXT_BODY) body = td_fields_reference(d, layout, body);
    begin_record(r, layout, 1, choice >= SAMPLES ? 3 : TD_MIN(choice, 2), body);
    r->forgets_long_rows = choice != OWN_SAMPLE;
    return d->status == TD_OK;
}

static void create(walk *w) {
    td_fields_decoder *d = &w->d;
    td_fields_record r;
    td_key key;
    copy_up_to(w, w->next.record.data);
    if (d->status != TD_OK || !read_key(w, &key) || !read_reference(w, key, &r)) return;
    remember(d, (td_entity_memory){(uint32_t)d->out->size, 0, 0, 0}, r.layout, NULL, NULL);
    td_append_key(d->out, key);
    if (d->out->failed) td_fields_fail(d, TD_MEMORY);
    size_t start = d->out->size;
    if (read_flags_and_lanes(d, &r, &d->surprise)) finish_body(w, &r, start);
    w->previous = key;
    w->has_previous = true;
}

/* Keeps or changes the baseline's next record. sets are those of its memory, or null. */
static void carry_over(walk *w, td_entity_memory known, const uint64_t *sets, unsigned event) {
    td_fields_decoder *d = &w->d;
    const td_layout *layout = &w->next.schema->types[w->next.key.type];
    td_entity_memory head = {(uint32_t)(d->out->size + (size_t)(w->next.record.data - w->copied)), 0,
                             (uint8_t)((known.changes * 2u + event) & 7), (uint8_t)TD_MIN(known.age + 1, OLDEST)};
    w->previous = w->next.key;
    w->has_previous = true;
    if (event == KEEP) {
        if (head.changes != 0 || head.age < OLDEST) remember(d, head, layout, NULL, sets);
        w->previous_end = head.record + w->next.record.size;
        w->previous_body = w->previous_end - w->next.body.size;
        return;
    }
    td_fields_record r;
    begin_record(&r, layout, 0, 0, w->next.body);
    if (sets) {
        r.last = sets;
        r.earlier = sets + words_of(layout);
        r.last_steps = (const int64_t *)(r.earlier + words_of(layout));
    }
    copy_up_to(w, w->next.body.data);
    w->copied = w->next.rest.at;
    size_t start = d->out->size;
    if (!read_flags_and_lanes(d, &r, &d->surprise)) return;
    remember(d, head, layout, r.changed, sets);
    finish_body(w, &r, start);
}

static unsigned read_event(walk *w, unsigned before) {
    td_fields_decoder *d = &w->d;
    uint32_t offset = model_of(d, &w->next.schema->types[w->next.key.type]);
    if (!offset) return KEEP;
    type_model *m = TD_MODEL(d, type_model, offset);
    td_entity_memory known = {0, 0, 0, OLDEST};
    const uint64_t *sets = NULL;
    if (w->old_entities.size > 0) {
        td_entity_memory first;
        TD_MEMCPY(&first, w->old_entities.data, sizeof first);
        if (first.record == (size_t)(w->next.record.data - w->base)) {
            known = first;
            sets = (const uint64_t *)(const void *)w->old_entities.data + 1;
        }
    }
    unsigned c = known.changes != 0 || known.age == OLDEST ? known.changes : 8u + known.age;
    unsigned event = KEEP;
    if (td_bit(&d->range, &m->busy[c][before])) event = CHANGE;
    if (event == CHANGE && td_bit(&d->range, &m->comes_or_goes[c][before >= REMOVE])) event = REMOVE;
    if (event == REMOVE && td_bit(&d->range, &m->comes[c][before == CREATE])) {
        create(w);
        return CREATE;
    }
    if (event == REMOVE) {
        copy_up_to(w, w->next.record.data);
        w->copied = w->next.rest.at;
        add_sample(d, w->next.key, w->next.body);
    } else {
        carry_over(w, known, sets, event);
    }
    w->old_entities = td_after(w->old_entities, 8 * (size_t)known.size);
    td_cursor_next(&w->next);
    return event;
}

static void release(td_heap *heap, td_memo *memo) {
    td_fields_memo *own = (td_fields_memo *)memo;
    td_buffer_free(&own->models);
    td_buffer_free(&own->samples);
    td_buffer_free(&own->sample_bodies);
    td_buffer_free(&own->entities);
    td_free(heap, own);
}

static td_fields_memo *copy_memo(td_heap *heap, const td_schema *schema, const td_fields_memo *old) {
    td_fields_memo *memo = (td_fields_memo *)td_alloc(heap, sizeof *memo);
    if (!memo) return NULL;
    memo->memo.release = release;
    memo->models = td_buffer_on(heap);
    memo->samples = td_buffer_on(heap);
    memo->sample_bodies = td_buffer_on(heap);
    memo->entities = td_buffer_on(heap);
    if (old) {
        memo->shared = old->shared;
        td_append(&memo->models, td_contents(&old->models));
        td_append(&memo->samples, td_contents(&old->samples));
        td_append(&memo->sample_bodies, td_contents(&old->sample_bodies));
        td_reserve(&memo->entities, old->entities.size + old->entities.size / 8 + 512);
    } else {
        init_shared(&memo->shared);
        td_push_zeros(&memo->models, (schema->place_count + 1) / 2 * (size_t)8);
    }
    if (!memo->models.failed && !memo->samples.failed && !memo->sample_bodies.failed) return memo;
    release(heap, &memo->memo);
    return NULL;
}

static void read_events(walk *w) {
    td_fields_decoder *d = &w->d;
    unsigned event = KEEP;
    while (d->status == TD_OK && w->next.record.size > 0) event = read_event(w, event);
    if (w->next.rest.failed) td_fields_fail(d, TD_MALFORMED);
    for (; d->status == TD_OK && td_bit(&d->range, &d->memo->shared.more[event == CREATE]); event = CREATE) create(w);
    if (d->status == TD_OK) copy_up_to(w, w->next.record.data);
}

static td_status decode(const td_delta *delta, td_buffer *out, td_memo **result, bool edits_all) {
    const td_fields_memo *old = (const td_fields_memo *)delta->memo;
    walk w;
    td_fields_decoder *d = &w.d;
    td_zero(&w, sizeof w);
    d->memo = copy_memo(out->heap, delta->schema, old);
    if (!d->memo) return TD_MEMORY;
    td_range_start(&d->range, delta->payload);
    d->edits_all = edits_all;
    d->out = out;
    d->limit = delta->limit;
    d->steps = td_buffer_on(out->heap);
    for (size_t i = 0; i < TD_MAX_ROW_DEPTH; i++) d->references[i] = d->steps;
    w.base = delta->base.data;
    w.copied = delta->base.data;
    w.old_entities = old ? td_contents(&old->entities) : td_span(NULL, 0);
    td_cursor_open(&w.next, delta->schema, delta->base);
    if (!td_reserve(out, delta->base.size + delta->base.size / 32)) td_fields_fail(d, TD_MEMORY);
    read_events(&w);

    td_buffer_free(&d->steps);
    for (size_t i = 0; i < TD_MAX_ROW_DEPTH; i++) td_buffer_free(&d->references[i]);
    bool is_full = !old && delta->base.size == 0;
    if (d->status != TD_OK || is_full) release(out->heap, &d->memo->memo);
    if (d->status != TD_OK) return d->status;
    if (is_full) d->memo = copy_memo(out->heap, delta->schema, NULL);
    if (!d->memo) return TD_MEMORY;
    td_fit(&d->memo->models);
    td_fit(&d->memo->entities);
    *result = &d->memo->memo;
    return TD_OK;
}

td_status td_decode_fields(const td_delta *delta, td_buffer *out, td_memo **memo) { return decode(delta, out, memo, false); }

td_status td_decode_fields2(const td_delta *delta, td_buffer *out, td_memo **memo) { return decode(delta, out, memo, true); }
