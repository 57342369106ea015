/* What fields has learned: its models as they start, and the samples of removed entities. */
#include "fields.h"

enum { MOST_SAMPLES = 64, LARGEST_SAMPLE = 2048, SAMPLE_BYTES = 8192 };

#define EVEN TD_PROB(2048, 0)
#define INIT_SYMBOLS(symbols, seen, ...)                                                                                         \
    td_symbols_init(symbols, seen, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

typedef struct sample {
    td_key key;
    uint32_t size;
} sample;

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

static void init_type(td_type_model *m) {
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

/* Returns the offset of new zeros among the models, or zero. */
static uint32_t add_model(td_fields_decoder *d, size_t size) {
    uint32_t offset = (uint32_t)d->memo->models.size;
    return td_push_zeros(&d->memo->models, (size + 7) / 8 * 8) ? offset : td_fields_fail(d, TD_MEMORY);
}

uint32_t td_fields_add_type_model(td_fields_decoder *d, const td_layout *layout) {
    uint32_t offset = add_model(d, sizeof(td_type_model) + 2 * (size_t)td_fields_table_size(layout));
    if (offset) init_type(TD_MODEL(d, td_type_model, offset));
    TD_MODEL(d, uint32_t, 0)[layout->place] = offset;
    return offset;
}

uint32_t td_fields_add_part_model(td_fields_decoder *d, const td_layout *layout, uint32_t part) {
    bool is_lane = part < layout->size.lanes;
    uint32_t model = add_model(d, is_lane ? sizeof(td_lane_model) : sizeof(td_blob_model));
    if (model && is_lane) init_lane(TD_MODEL(d, td_lane_model, model), layout->lanes[part].lane_class == TD_FLOAT);
    if (model && !is_lane) init_blob(TD_MODEL(d, td_blob_model, model));
    return model;
}

void td_fields_drop_sample(td_fields_memo *memo, size_t index) {
    const sample *samples = TD_ITEMS(memo->samples, sample);
    size_t offset = 0;
    for (size_t i = 0; i < index; i++) offset += samples[i].size;
    td_erase(&memo->sample_bodies, offset, samples[index].size);
    td_erase(&memo->samples, index * sizeof(sample), sizeof(sample));
}

void td_fields_add_sample(td_fields_decoder *d, td_key key, td_bytes body) {
    td_fields_memo *memo = d->memo;
    if (body.size == 0 || body.size > LARGEST_SAMPLE) return;
    while (TD_COUNT(memo->samples, sample) >= MOST_SAMPLES || memo->sample_bodies.size + body.size > SAMPLE_BYTES)
        td_fields_drop_sample(memo, 0);
    sample added = {key, (uint32_t)body.size};
    td_append(&memo->samples, td_span(&added, sizeof added));
    td_append(&memo->sample_bodies, body);
    if (memo->samples.failed || memo->sample_bodies.failed) td_fields_fail(d, TD_MEMORY);
}

/* Finds the newest sample of an entity, or else that of its type which has this many newer ones. */
bool td_fields_find_sample(const td_fields_memo *memo, td_key key, bool own, unsigned newer, size_t *index, td_bytes *body) {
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

void td_fields_release_memo(td_heap *heap, td_memo *memo) {
    td_fields_memo *own = (td_fields_memo *)memo;
    td_buffer_free(&own->models);
    td_buffer_free(&own->samples);
    td_buffer_free(&own->sample_bodies);
    td_buffer_free(&own->entities);
    td_free(heap, own);
}

td_fields_memo *td_fields_copy_memo(td_heap *heap, const td_schema *schema, const td_fields_memo *old) {
    td_fields_memo *memo = (td_fields_memo *)td_alloc(heap, sizeof *memo);
    if (!memo) return NULL;
    memo->memo.release = td_fields_release_memo;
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
    td_fields_release_memo(heap, &memo->memo);
    return NULL;
}
