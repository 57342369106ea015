/* One body: which of its parts change, and then those parts. */
#include "fields.h"

uint64_t td_fields_number(td_fields_decoder *d, td_symbols *symbols) { return td_fields_magnitude(&d->range, symbols, 0); }

static bool read_new_parts(td_fields_decoder *d, td_fields_record *r, uint32_t type, uint32_t known) {
    const td_layout *layout = r->layout;
    for (uint32_t from = 0; td_bit(&d->range, &TD_MODEL(d, td_type_model, type)->new_part[r->table][from > 0]);) {
        uint64_t gap = td_fields_number(d, &d->memo->shared.part_gap);
        uint32_t part = from + (uint32_t)gap;
        if (gap >= td_fields_parts_of(layout) - from || TD_MODEL(d, uint32_t, r->slots)[part])
            return td_fields_fail(d, TD_MALFORMED);
        uint32_t model = td_fields_add_part_model(d, layout, part);
        if (!model) return false;
        TD_MODEL(d, uint32_t, r->slots)[part] = model;
        TD_MODEL(d, uint64_t, known)[part / 64] |= (uint64_t)1 << part % 64;
        r->changed[part / 64] |= (uint64_t)1 << part % 64;
        from = part + 1;
    }
    return true;
}

static bool read_flags(td_fields_decoder *d, td_fields_record *r, bool *surprise) {
    const td_layout *layout = r->layout;
    uint32_t type = td_fields_model_of(d, layout);
    if (!type) return false;
    uint32_t words = td_fields_words_of(layout);
    uint32_t known = type + (uint32_t)sizeof(td_type_model) + r->table * td_fields_table_size(layout);
    r->slots = known + 8 * words;
    uint64_t any_hot = 0;
    for (uint32_t word = 0; word < words && r->last; word++) any_hot |= r->last[word] | r->earlier[word];
    *surprise = !any_hot || td_bit(&d->range, &TD_MODEL(d, td_type_model, type)->surprise[*surprise]);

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

bool td_fields_read_head(td_fields_decoder *d, td_fields_record *r, bool *surprise) {
    td_extent size = r->layout->size;
    if (!read_flags(d, r, surprise) || !td_fields_room(d, size.fixed)) return false;
    if (!td_reserve(&d->steps, size.lanes * sizeof(int64_t))) return td_fields_fail(d, TD_MEMORY);
    uint8_t *lanes = d->out->data + d->out->size;
    d->out->size += size.fixed;
    td_copy(lanes, r->old.data, size.fixed);
    td_fields_read_lanes(d, r, lanes);
    return d->status == TD_OK;
}

void td_fields_read_blobs(td_fields_decoder *d, const td_fields_record *r) {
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

void td_fields_read_row(td_fields_decoder *d, const td_layout *row, unsigned table, unsigned kind, td_bytes old) {
    td_fields_record r;
    bool surprise = true;
    td_fields_begin_record(&r, row, table, kind, old);
    if (td_fields_read_head(d, &r, &surprise)) td_fields_read_blobs(d, &r);
}

td_bytes td_fields_reference(td_fields_decoder *d, const td_layout *layout, td_bytes body) {
    td_buffer *copy = &d->references[d->depth];
    td_clear(copy);
    if (body.size > 0) td_append(copy, body);
    if (body.size == 0) td_push_zeros(copy, layout->size.fixed + layout->size.blobs);
    if (copy->failed) td_fields_fail(d, TD_MEMORY);
    return td_contents(copy);
}
