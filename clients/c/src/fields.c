/* Walks the baseline, and reads which entities are kept, changed, removed and created. */
#include "fields.h"

enum { KEEP, CHANGE, REMOVE, CREATE };
enum { OWN_SAMPLE, DEFAULT_BODY, PREVIOUS_BODY, NEXT_BODY, SAMPLES };
enum { OLDEST = 8 };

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

/* Notes an entity in the target's memo. changed is null if it was kept or created, and last if it had no memory. */
static void remember(td_fields_decoder *d, td_entity_memory head, const td_layout *layout, const uint64_t *changed,
                     const uint64_t *last) {
    td_buffer *entities = &d->memo->entities;
    uint32_t words = td_fields_words_of(layout);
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
    td_fields_read_blobs(d, r);
    if (d->status != TD_OK || !td_fields_room(d, 0)) return;
    if (!td_body_is_valid(r->layout, td_after(td_contents(d->out), start))) td_fields_fail(d, TD_MALFORMED);
    w->previous_body = start;
    w->previous_end = d->out->size;
}

static bool read_key(walk *w, td_key *key) {
    td_fields_decoder *d = &w->d;
    const td_schema *schema = w->next.schema;
    bool has_next = w->next.record.size > 0;
    uint32_t last_type = has_next ? w->next.key.type : schema->type_count - 1;
    key->type = w->has_previous ? w->previous.type : 0;
    if (key->type < last_type) {
        uint32_t first = td_fields_model_of(d, &schema->types[key->type]);
        if (!first) return false;
        uint64_t gap = td_fields_number(d, &TD_MODEL(d, td_type_model, first)->type_gap);
        if (gap > last_type - key->type) return td_fields_fail(d, TD_MALFORMED);
        key->type += (uint32_t)gap;
    }
    uint32_t offset = td_fields_model_of(d, &schema->types[key->type]);
    if (!offset) return false;
    td_type_model *m = TD_MODEL(d, td_type_model, offset);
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
    bool has_own = td_fields_find_sample(d->memo, key, true, 0, &index, &body);
    if (has_own) {
        body = td_fields_reference(d, layout, body);
        td_fields_drop_sample(d->memo, index);
    }
    td_type_model *m = TD_MODEL(d, td_type_model, td_fields_model_of(d, layout));
    unsigned choice = td_fields_parts_of(layout) ? td_symbol(&d->range, &m->reference[has_own]) : DEFAULT_BODY;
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
        found = td_fields_find_sample(d->memo, key, false, choice - SAMPLES, &index, &body);
    }
    if (!found) return td_fields_fail(d, TD_MALFORMED);
    /* The next body is read where it lies. Else a few bits could have a large one copied for each of many small entities. */
    if (choice != OWN_SAMPLE && choice != NEXT_BODY) body = td_fields_reference(d, layout, body);
    td_fields_begin_record(r, layout, 1, choice >= SAMPLES ? 3 : TD_MIN(choice, 2), body);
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
    if (td_fields_read_head(d, &r, &d->surprise)) finish_body(w, &r, start);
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
    td_fields_begin_record(&r, layout, 0, 0, w->next.body);
    if (sets) {
        r.last = sets;
        r.earlier = sets + td_fields_words_of(layout);
        r.last_steps = (const int64_t *)(r.earlier + td_fields_words_of(layout));
    }
    copy_up_to(w, w->next.body.data);
    w->copied = w->next.rest.at;
    size_t start = d->out->size;
    if (!td_fields_read_head(d, &r, &d->surprise)) return;
    remember(d, head, layout, r.changed, sets);
    finish_body(w, &r, start);
}

static unsigned read_event(walk *w, unsigned before) {
    td_fields_decoder *d = &w->d;
    uint32_t offset = td_fields_model_of(d, &w->next.schema->types[w->next.key.type]);
    if (!offset) return KEEP;
    td_type_model *m = TD_MODEL(d, td_type_model, offset);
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
        td_fields_add_sample(d, w->next.key, w->next.body);
    } else {
        carry_over(w, known, sets, event);
    }
    w->old_entities = td_after(w->old_entities, 8 * (size_t)known.size);
    td_cursor_next(&w->next);
    return event;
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
    d->memo = td_fields_copy_memo(out->heap, delta->schema, old);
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
    if (d->status != TD_OK || is_full) td_fields_release_memo(out->heap, &d->memo->memo);
    if (d->status != TD_OK) return d->status;
    if (is_full) d->memo = td_fields_copy_memo(out->heap, delta->schema, NULL);
    if (!d->memo) return TD_MEMORY;
    td_fit(&d->memo->models);
    td_fit(&d->memo->entities);
    *result = &d->memo->memo;
    return TD_OK;
}

td_status td_decode_fields(const td_delta *delta, td_buffer *out, td_memo **memo) { return decode(delta, out, memo, false); }

td_status td_decode_fields2(const td_delta *delta, td_buffer *out, td_memo **memo) { return decode(delta, out, memo, true); }
