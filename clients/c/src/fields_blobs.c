#include "fields.h"

enum { KEEP, PATCH, ADD, NOTHING_YET };

typedef struct blob {
    td_fields_decoder *d;
    uint32_t model;
    const td_blob_shape *shape;
    td_bytes old;
    size_t start; /* Where the new bytes begin in the target. */

    /* For items. */
    bool text;
    size_t width, stride;
    int bits;

    /* For rows: the offset of each old one and of their end, the last new one, and how many old bytes were patched. */
    td_buffer offsets;
    size_t previous, patched;
} blob;

static td_blob_model *model_of(const blob *b) { return TD_MODEL(b->d, td_blob_model, b->model); }

static uint64_t difference(blob *b, td_part_model *m, uint64_t from) {
    uint64_t size = td_fields_magnitude(&b->d->range, &m->length, TD_MAX(((m->size + 128) >> 8) - 9, 0));
    m->size += (256 * td_bitlen(size) - m->size) >> 3;
    return td_low_bits(from + (uint64_t)td_unzigzag(size), b->bits);
}

/* These three count in items, for which the caller has made room. */
static void keep_items(blob *b, size_t first, size_t count) {
    td_append(b->d->out, td_span(b->old.data + first * b->width, count * b->width));
}

static void patch_items(blob *b, size_t first, size_t count) {
    td_part_model *m = &model_of(b)->part;
    unsigned flags = 0;
    for (size_t i = first; i < first + count; i++) {
        uint64_t item = td_load(b->old.data + i * b->width, b->width);
        bool changes = td_bit(&b->d->range, &m->changed[16 + flags]);
        flags = (flags << 1 | changes) & 15;
        td_append_fixed(b->d->out, b->width, changes ? difference(b, m, item) : item);
    }
}

static void add_items(blob *b, size_t count) {
    td_part_model *m = &model_of(b)->part;
    td_buffer *out = b->d->out;
    size_t back = b->stride * b->width;
    for (; count > 0; count--) {
        uint64_t item;
        if (b->text) {
            unsigned high = td_symbol(&b->d->range, &m->mode[1]);
            item = high << 4 | td_symbol(&b->d->range, &b->d->memo->shared.low[TD_MIN(high, 8)]);
        } else {
            item = difference(b, m, out->size - b->start >= back ? td_load(out->data + out->size - back, b->width) : 0);
        }
        td_append_fixed(out, b->width, item);
    }
}

/* Reads how many elements the new blob has, each of at least this size, and makes room for them. */
static bool read_count(blob *b, td_symbols *symbols, size_t had, size_t size, size_t *count) {
    int64_t read = td_add((int64_t)had, td_unzigzag(td_fields_number(b->d, symbols)));
    if (read < 0) return td_fields_fail(b->d, TD_MALFORMED);
    *count = (size_t)read;
    return td_fields_room(b->d, (uint64_t)TD_MIN(read, INT32_MAX) * size);
}

static void read_splice(blob *b) {
    td_fields_decoder *d = b->d;
    td_shared_model *shared = &d->memo->shared;
    size_t had = b->old.size / b->width;
    size_t count = 0;
    if (!read_count(b, &shared->growth, had, b->width, &count)) return;
    uint64_t dropped = had ? td_fields_number(d, &shared->drop) : 0;
    uint64_t head = had ? td_fields_number(d, &shared->head) : 0;
    uint64_t tail = had ? td_fields_number(d, &shared->tail) : 0;
    if (dropped > had || head > TD_MIN(had - dropped, count) || tail > TD_MIN(had - dropped, count) - head) {
        td_fields_fail(d, TD_MALFORMED);
        return;
    }
    size_t middle = count - (size_t)(head + tail);
    size_t patched = TD_MIN(had - (size_t)(dropped + head + tail), middle);
    if (b->text && patched > 0 && !td_bit(&d->range, &model_of(b)->part.sign[1])) patched = 0;
    keep_items(b, (size_t)dropped, (size_t)head);
    patch_items(b, (size_t)(dropped + head), patched);
    add_items(b, middle - patched);
    keep_items(b, had - (size_t)tail, (size_t)tail);
}

static void edit_rows(blob *b, unsigned action, size_t first, size_t count) {
    td_fields_decoder *d = b->d;
    const td_layout *layout = b->shape->row;
    const uint32_t *offsets = TD_ITEMS(b->offsets, uint32_t);
    for (size_t i = first; i < first + count && d->status == TD_OK; i++) {
        size_t start = d->out->size;
        td_bytes old = action == ADD ? td_span(NULL, 0) : td_span(b->old.data + offsets[i], offsets[i + 1] - offsets[i]);
        if (action == ADD) {
            old = td_fields_reference(d, layout, td_after(td_contents(d->out), b->previous));
            if (d->status == TD_OK) td_fields_read_row(d, layout, 1, start == b->start ? 1 : 2, old);
        } else if (action == PATCH) {
            b->patched += old.size;
            if (b->patched > b->old.size) td_fields_fail(d, TD_MALFORMED);
            td_fields_read_row(d, layout, 0, 0, old);
        } else if (td_fields_room(d, old.size)) {
            td_append(d->out, old);
        }
        b->previous = start;
    }
}

static void edit(blob *b, unsigned action, size_t first, size_t count) {
    if (b->shape->row) {
        edit_rows(b, action, first, count);
    } else if (action == KEEP) {
        keep_items(b, first * b->stride, count * b->stride);
    } else if (action == PATCH) {
        patch_items(b, first * b->stride, count * b->stride);
    } else {
        add_items(b, count * b->stride);
    }
}

static bool read_script(blob *b, size_t had, size_t element_size) {
    td_fields_decoder *d = b->d;
    size_t count = 0;
    if (!read_count(b, &model_of(b)->change, had, element_size, &count)) return false;
    if (had == 0) edit(b, ADD, 0, count);
    unsigned before = NOTHING_YET;
    uint64_t next = 0;
    for (size_t made = 0; had > 0 && made < count && d->status == TD_OK;) {
        td_blob_model *m = model_of(b);
        unsigned action = td_bit(&d->range, &m->adds[before]) ? ADD : td_bit(&d->range, &m->patches[before]) ? PATCH : KEEP;
        size_t most = count - made;
        if (action != ADD) {
            if (td_bit(&d->range, &m->jumps[before][action])) next += (uint64_t)td_unzigzag(td_fields_number(d, &m->jump));
            if (next >= had) return td_fields_fail(d, TD_MALFORMED);
            most = TD_MIN(most, had - (size_t)next);
        }
        uint64_t more = most == 1 || td_bit(&d->range, &m->to_end[action]) ? most - 1 : td_fields_number(d, &m->run[action]);
        if (more >= most) return td_fields_fail(d, TD_MALFORMED);
        edit(b, action, (size_t)next, (size_t)more + 1);
        if (action != ADD) next += more + 1;
        made += (size_t)more + 1;
        before = action;
    }
    return true;
}

static void read_rows(blob *b) {
    td_fields_decoder *d = b->d;
    td_reader rows = td_reader_on(b->old);
    for (bool more = true; more;) {
        uint32_t offset = (uint32_t)(b->old.size - rows.left);
        td_append(&b->offsets, td_span(&offset, sizeof offset));
        more = rows.left > 0;
        if (more) td_read_body(&rows, b->shape->row);
    }
    if (rows.failed) td_fields_fail(d, TD_MALFORMED);
    if (b->offsets.failed) td_fields_fail(d, TD_MEMORY);
    b->previous = b->start;
    d->depth++;
    if (d->status == TD_OK)
        read_script(b, TD_COUNT(b->offsets, uint32_t) - 1, b->shape->row->size.fixed + b->shape->row->size.blobs);
    d->depth--;
    td_buffer_free(&b->offsets);
}

static void read_items(blob *b, bool as_edits) {
    td_fields_decoder *d = b->d;
    td_shared_model *shared = &d->memo->shared;
    td_part_model *m = &model_of(b)->part;
    if (td_bit(&d->range, &m->sign[0])) {
        const td_phrase *phrase = &shared->phrases[td_symbol(&d->range, &m->mode[0])];
        if (td_fields_room(d, phrase->size)) td_append(d->out, td_span(phrase->bytes, phrase->size));
        return;
    }
    if (as_edits) read_script(b, b->old.size / (b->stride * b->width), b->stride * b->width);
    if (!as_edits) read_splice(b);
    size_t size = d->out->size - b->start;
    if (!b->text || size >= 32 || d->status != TD_OK) return;
    shared->next_phrase = shared->next_phrase % 15 + 1;
    shared->phrases[shared->next_phrase].size = (uint8_t)size;
    td_copy(shared->phrases[shared->next_phrase].bytes, d->out->data + b->start, size);
}

void td_fields_read_blob(td_fields_decoder *d, const td_fields_record *r, uint32_t model, const td_blob_shape *shape,
                         td_bytes old) {
    if (!td_fields_room(d, 1)) return;
    td_append_fixed(d->out, 1, 0);
    blob b = {d, model, shape, old, d->out->size, true, 1, 1, 8, td_buffer_on(d->out->heap), 0, 0};
    bool as_edits = d->edits_all || d->depth > 0;
    if (shape->kind == TD_NUMBERS) {
        b.text = false;
        b.width = shape->value[0].width;
        b.bits = shape->value[shape->value_lanes - 1].bits;
        b.stride = (size_t)shape->value_lanes * shape->len;
    }
    if (shape->row && (as_edits || shape->kind != TD_STRINGS)) {
        if (r->forgets_long_rows && old.size > 512) b.old.size = 0;
        read_rows(&b);
    } else {
        read_items(&b, as_edits);
    }
    td_patch_varint(d->out, b.start - 1, d->out->size - b.start);
    if (d->out->failed) td_fields_fail(d, TD_MEMORY);
}
