/* The announcements of new columns, with which a payload of records begins. */
#include "protobuf.h"

enum { END, SIBLING, CHILD, AFTER_UP, AFTER_ANY, INSIDE_ANY, FRAMING };

static void announce_column(pb_decoder *d, unsigned what) {
    pb_table *t = d->table;
    uint32_t id = (uint32_t)TD_COUNT(t->columns, pb_column);
    pb_column *col = (pb_column *)td_pb_add_zeros(d, &t->columns, sizeof *col);
    if (!col) return;
    pb_column *anchor = what >= AFTER_ANY ? PB_COLUMN(t, td_uniform(&d->range, id)) : col - 1;
    if (what == AFTER_UP) anchor = PB_COLUMN(t, anchor->parent);
    pb_column *parent = what == CHILD || what == INSIDE_ANY ? anchor : PB_COLUMN(t, anchor->parent);
    col->id = (uint16_t)id;
    col->parent = parent->id;
    col->depth = (uint8_t)(parent->depth + 1);
    col->form = (uint8_t)td_pb_plain(d, PB_FORM, anchor->form * 2u | (parent == anchor));
    uint32_t before = parent == anchor || col->form == PB_KIND ? 0 : anchor->number;
    col->number = (before + (uint32_t)td_unzigzag(td_pb_count(d, PB_NUMBER, col->form))) & ((1u << 29) - 1);
    if (col->form == PB_GROUP) col->style = (uint8_t)td_pb_plain(d, PB_STYLE, col->number == 0);
    if (col->form == PB_GROUP || col->form == PB_BYTE) {
        col->bias = (int8_t)td_unzigzag(td_pb_count(d, PB_BIAS, col->form));
        td_pb_count(d, PB_MARK, col->form);
    }
    td_pb_require(d, col->form <= PB_KIND && col->style <= 10 && id < 4096 && col->depth <= 48);
    if (!td_pb_require(d, parent->form >= PB_GROUP && (parent->form == PB_LIST) == (col->form == PB_KIND))) return;
    col->kind = col->form == PB_KIND ? col->id : parent->kind;
    if (col->form != PB_KIND) {
        col->slot = PB_COLUMN(t, col->kind)->width;
        PB_COLUMN(t, col->kind)->width = (uint16_t)(col->slot + (col->form == PB_FIXED64 ? 2 : 1));
    }
    uint16_t *link = parent == anchor ? &parent->first_child : &anchor->next_sibling;
    col->next_sibling = *link;
    *link = col->id;
}

void td_pb_read_announcements(pb_decoder *d) {
    const pb_table *t = d->table;
    unsigned what = END;
    while (td_pb_spend_and_weigh(d, 2)) {
        what = td_pb_plain(d, PB_ANNOUNCE, what << 4 | PB_COLUMN(t, TD_COUNT(t->columns, pb_column) - 1)->form);
        if (!td_pb_require(d, what <= FRAMING) || what == END) return;
        if (what == FRAMING) td_raw(&d->range, 32);
        if (what != FRAMING) announce_column(d, what);
    }
}
