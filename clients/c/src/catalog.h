/* The codecs and schemas that this end has, and its offer of them for the handshake. */
#ifndef TD_CATALOG_H
#define TD_CATALOG_H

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

enum { TD_MAX_OFFER = 64 << 10, TD_MAX_CODECS = 255, TD_MAX_LISTS = 1024, TD_MAX_CODEC_NAME = 64 };
enum { TD_OFFERS_WATCHED = 1, TD_OFFERS_SHORT_FRAMES = 2 };
enum { TD_DEFAULT_LIST = -1 };

/* A codec together with its schema, if it has one. */
typedef struct td_format {
    enum td_codec codec;
    bool streams; /* Both ends have its streaming form. */
    uint32_t id;
    const td_schema *schema;
    td_schema *part; /* The schema again, if it is only a part of the local one. */
    struct td_format *made_before;
} td_format;

td_bytes td_codec_name(enum td_codec codec);

/* Returns what the handshake carries of a schema, which may be NULL. */
td_bytes td_description_of(const td_schema *schema);
td_decoder *td_decoder_of(const td_format *format);
bool td_same_format(const td_format *a, const td_format *b);

typedef struct td_own_codec {
    enum td_codec codec;
    const td_schema *schema;
} td_own_codec;

/* The first is the default list. */
typedef struct td_own_list {
    int stream;
    uint8_t count, indexes[TD_CODECS];
} td_own_list;

typedef struct td_catalog {
    td_buffer schemas, codecs, lists, offer;
    unsigned version;
    bool watched;
} td_catalog;

td_status td_catalog_init(td_catalog *catalog, td_env *env, const td_config *config);
const td_own_list *td_own_list_of(const td_catalog *catalog, int stream);

#endif
