#include "catalog.h"

static const struct {
    const char *name;
    unsigned bit;
    td_decoder *decode;
} known[TD_CODECS] = {
    {"learned", TD_LEARNED, td_decode_learned},
    {"protobuf", TD_PROTOBUF, td_decode_protobuf},
    {"fields2", TD_FIELDS, td_decode_fields2},
    {"fields", TD_FIELDS, td_decode_fields},
    {"mask", TD_MASK, td_decode_mask},
    {"vcdiff", TD_VCDIFF, td_decode_vcdiff},
    {"raw", TD_RAW, td_decode_raw},
};

td_bytes td_codec_name(enum td_codec codec) { return td_text(known[codec].name, TD_MAX_CODEC_NAME); }

td_bytes td_description_of(const td_schema *schema) { return schema ? td_contents(&schema->description) : td_span(NULL, 0); }

td_decoder *td_decoder_of(const td_format *format) { return known[format->codec].decode; }

bool td_same_format(const td_format *a, const td_format *b) {
    return a == b ||
           (a->codec == b->codec && a->id == b->id && td_equal(td_description_of(a->schema), td_description_of(b->schema)));
}

static td_status add_schema(td_catalog *c, td_env *env, td_bytes canonical, const td_schema **schema) {
    td_schema *parsed = NULL;
    td_status status = td_schema_parse(env->heap, canonical, &parsed);
    if (status == TD_MEMORY) return td_no_memory(env);
    if (status != TD_OK) return td_because(env, status, "a schema is not canonical bytes");
    for (size_t i = 0; i < TD_COUNT(c->schemas, td_schema *); i++) {
        *schema = TD_ITEMS(c->schemas, td_schema *)[i];
        if (!td_equal(td_description_of(*schema), td_description_of(parsed))) continue;
        td_schema_free(parsed);
        return TD_OK;
    }
    *schema = parsed;
    td_append(&c->schemas, td_span(&parsed, sizeof parsed));
    return c->schemas.failed ? td_no_memory(env) : TD_OK;
}

static size_t index_of(td_catalog *c, td_own_codec wanted) {
    size_t count = TD_COUNT(c->codecs, td_own_codec);
    for (size_t i = 0; i < count; i++) {
        const td_own_codec *each = &TD_ITEMS(c->codecs, td_own_codec)[i];
        if (each->codec == wanted.codec && each->schema == wanted.schema) return i;
    }
    td_append(&c->codecs, td_span(&wanted, sizeof wanted));
    return count;
}

static td_status add_list(td_catalog *c, td_env *env, int stream, unsigned codecs, const td_schema *schema) {
    const unsigned structured = TD_FIELDS | TD_MASK;
    if (codecs >= 2 * TD_RAW) return td_because(env, TD_CONFIG, "codecs has an unknown bit");
    if (codecs & structured && !schema) return td_because(env, TD_CONFIG, "TD_FIELDS and TD_MASK need a schema");
    if (codecs == 0) codecs = TD_LEARNED | TD_PROTOBUF | TD_VCDIFF | (schema ? structured : 0);
    td_own_list list = {stream, 0, {0}};
    for (int codec = 0; codec < TD_CODECS; codec++) {
        if (!(codecs & known[codec].bit)) continue;
        size_t index = index_of(c, (td_own_codec){(enum td_codec)codec, known[codec].bit & structured ? schema : NULL});
        if (index >= TD_MAX_CODECS) return td_because(env, TD_CONFIG, "there are too many schemas");
        list.indexes[list.count] = (uint8_t)index;
        list.count++;
    }
    td_append(&c->lists, td_span(&list, sizeof list));
    return c->lists.failed || c->codecs.failed ? td_no_memory(env) : TD_OK;
}

const td_own_list *td_own_list_of(const td_catalog *c, int stream) {
    const td_own_list *lists = TD_ITEMS(c->lists, td_own_list);
    for (size_t i = 1; i < TD_COUNT(c->lists, td_own_list); i++) {
        if (lists[i].stream == stream) return &lists[i];
    }
    return lists;
}

static void write_offer(td_catalog *c, const td_env *env, bool short_frames) {
    const td_limits *l = &env->limits;
    const td_own_codec *codecs = TD_ITEMS(c->codecs, td_own_codec);
    size_t count = TD_COUNT(c->codecs, td_own_codec);
    const uint64_t numbers[] = {1, c->version, l->incoming, l->streams, l->pending_records, l->queue_bytes, env->memory, count};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) td_append_varint(&c->offer, numbers[i]);
    for (size_t i = 0; i < count; i++) {
        td_append_sized(&c->offer, td_codec_name(codecs[i].codec));
        td_append_sized(&c->offer, td_description_of(codecs[i].schema));
    }
    for (size_t i = 0; i < TD_COUNT(c->lists, td_own_list); i++) {
        const td_own_list *list = &TD_ITEMS(c->lists, td_own_list)[i];
        if (i > 0) td_append_varint(&c->offer, (uint64_t)list->stream);
        td_append_sized(&c->offer, td_span(list->indexes, list->count));
        if (i == 0) td_append_varint(&c->offer, TD_COUNT(c->lists, td_own_list) - 1);
    }
    if (c->version < 2) return;
    td_append_varint(&c->offer, (c->watched ? TD_OFFERS_WATCHED : 0u) | (short_frames ? TD_OFFERS_SHORT_FRAMES : 0u));
    for (size_t i = 0; i < count; i++) td_append_varint(&c->offer, codecs[i].codec <= TD_CODEC_PROTOBUF);
}

td_status td_catalog_init(td_catalog *c, td_env *env, const td_config *config) {
    td_buffer empty = td_buffer_on(env->heap);
    *c = (td_catalog){empty, empty, empty, empty, config->max_version == 1 ? 1 : 2, config->watched && !config->session};
    const td_schema *usual = NULL;
    td_status status = config->schema.size ? add_schema(c, env, config->schema, &usual) : TD_OK;
    if (status == TD_OK) status = add_list(c, env, TD_DEFAULT_LIST, config->codecs, usual);
    if (config->stream_count > TD_MAX_LISTS) return td_because(env, TD_CONFIG, "there are more than 1,024 stream configs");
    for (size_t i = 0; i < config->stream_count && status == TD_OK; i++) {
        const td_stream_config *stream = &config->streams[i];
        const td_schema *schema = usual;
        for (size_t j = 0; j < i; j++) {
            if (config->streams[j].stream == stream->stream) return td_because(env, TD_CONFIG, "a stream has two configs");
        }
        if (stream->codecs == 0 && stream->schema.size == 0) continue;
        if (stream->schema.size) status = add_schema(c, env, stream->schema, &schema);
        if (status == TD_OK) status = add_list(c, env, stream->stream, stream->codecs ? stream->codecs : config->codecs, schema);
    }
    if (status != TD_OK) return status;
    write_offer(c, env, config->short_frames);
    if (c->offer.size > TD_MAX_OFFER)
        return td_because(env, TD_CONFIG, "the schemas take more than 64 KiB of the handshake; list fewer codecs");
    return c->offer.failed ? td_no_memory(env) : TD_OK;
}
