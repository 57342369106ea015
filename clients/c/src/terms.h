/* This end's offer, and what it agrees on with the peer's. Each end works that out alone, with the same result. */
#ifndef TD_TERMS_H
#define TD_TERMS_H

#include "schema.h"
#include "wire.h"

/* In the order of preference for what the client sends. */
enum td_codec {
    TD_CODEC_LEARNED,
    TD_CODEC_PROTOBUF,
    TD_CODEC_FIELDS2,
    TD_CODEC_FIELDS,
    TD_CODEC_MASK,
    TD_CODEC_VCDIFF,
    TD_CODEC_RAW,
    TD_CODECS
};

enum { TD_MAX_OFFER = 64 << 10 };

/* A codec together with its schema, if it has one. */
typedef struct td_format {
    enum td_codec codec;
    bool streams; /* Both ends have its streaming form. */
    uint32_t id;
    const td_schema *schema;
    td_schema *part; /* The schema again, if it is only a part of the local one. */
    struct td_format *made_before;
} td_format;

td_decoder *td_decoder_of(const td_format *format);
bool td_same_format(const td_format *a, const td_format *b);

typedef struct td_catalog {
    td_buffer schemas, codecs, lists, offer;
    unsigned version;
    bool watched;
} td_catalog;

td_status td_catalog_init(td_catalog *catalog, td_env *env, const td_config *config);

typedef struct td_formats {
    const td_format *out, *in;
    uint16_t stream;
} td_formats;

typedef struct td_terms {
    unsigned version;
    uint32_t streams, records, memory; /* The smaller of the two ends' limits. */
    uint32_t peer_snapshot, peer_queue;
    bool sends_keep_alives, gets_keep_alives, short_frames;
    td_formats usual;
    td_buffer special;
    td_format raw, *made;
} td_terms;

/* Returns TD_MALFORMED for an offer that cannot be read, and TD_INCOMPATIBLE. The terms need freeing in any case. */
td_status td_negotiate(td_terms *terms, td_env *env, const td_catalog *catalog, td_bytes offer);
void td_terms_free(td_terms *terms);
td_formats td_formats_of(const td_terms *terms, uint16_t stream);

#endif
