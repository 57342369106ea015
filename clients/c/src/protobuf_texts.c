/* Short strings, which are recalled, edited or spelled out. */
#include "protobuf.h"

enum { LONGEST_TEXT = 127 };

static size_t edit_text(pb_decoder *d, const pb_column *col, td_bytes old, uint8_t *text) {
    unsigned last = 0;
    unsigned earlier = 0;
    for (uint32_t i = 0; i < old.size; i++) {
        unsigned rate = td_pb_pace(&d->table->letter_uses);
        unsigned low = td_pb_mixed(d, rate, PB_EDIT, col->id, i, last, i << 2 | (last == 0) | 2u * (earlier == 0), last == 0);
        unsigned unmoved = low == 8;
        unsigned high =
            td_pb_mixed(d, rate, PB_EDIT, col->id | 4096u, i << 1 | unmoved, low, (last & 240) << 1 | unmoved, 2 + unmoved);
        earlier = last;
        last = ((high << 4 | low) - 8) & 255;
        text[i] = (uint8_t)(old.data[i] + last);
    }
    return old.size;
}

static size_t spell_text(pb_decoder *d, const pb_column *col, td_bytes like, uint8_t *text) {
    uint64_t size = td_pb_count(d, PB_TEXT_SIZE, col->id);
    uint64_t shared = td_pb_count(d, PB_SHARED, col->id);
    if (!td_pb_require(d, size <= LONGEST_TEXT && shared <= TD_MIN(size, like.size))) return 0;
    td_copy(text, like.data, (size_t)shared);
    for (uint32_t i = (uint32_t)shared; i < size; i++) {
        unsigned before = i ? text[i - 1] : 0;
        unsigned rate = td_pb_pace(&d->table->letter_uses);
        unsigned high = td_pb_mixed(d, rate, PB_LETTER, col->id, 0, before >> 4, i, before);
        text[i] = (uint8_t)(high << 4 | td_pb_mixed(d, rate / 2, PB_LETTER, 4096 | high, 0, col->id, before, high + 256));
    }
    return (size_t)size;
}

void td_pb_decode_text(pb_decoder *d, const pb_column *col, pb_slot *s, unsigned mode) {
    pb_table *t = d->table;
    uint32_t count = (uint32_t)TD_COUNT(t->texts, pb_text);
    if (!td_pb_require(d, mode >= PB_RECENT && mode <= PB_KNOWN)) return;
    if (mode == PB_KNOWN || mode < PB_RESIDUAL) {
        s->value = mode == PB_KNOWN ? td_uniform(&d->range, count) : col->recent[mode - PB_RECENT];
        return;
    }
    uint8_t letters[LONGEST_TEXT];
    size_t size = mode == PB_RESIDUAL ? edit_text(d, col, td_pb_text(t, s->value), letters)
                                      : spell_text(d, col, td_pb_text(t, s->value ? s->value : col->recent[0]), letters);
    pb_text text = {(uint32_t)t->letters.size, (uint32_t)size};
    td_append(&t->texts, td_span(&text, sizeof text));
    td_append(&t->letters, td_span(letters, size));
    if (td_pb_expect(d, !t->texts.failed && !t->letters.failed, TD_MEMORY) && td_pb_spend_and_weigh(d, 0)) s->value = count;
}
