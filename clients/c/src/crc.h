/* CRC-32C. */
#ifndef TD_CRC_H
#define TD_CRC_H

#include "base.h"

/* The tables serve processors that have no instruction for it. */
typedef struct td_crc {
    uint32_t tables[8][256];
} td_crc;

void td_crc_init(td_crc *crc);

/* Continues sum, which starts at 0, over more bytes. */
uint32_t td_crc_update(const td_crc *crc, uint32_t sum, td_bytes bytes);

#endif
