#include "crc.h"

void td_crc_init(td_crc *crc) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t sum = byte;
        for (int table = 0; table < 8; table++) {
            for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0x82f63b78u : 0);
            crc->tables[table][byte] = sum;
        }
    }
}

#if defined(TD_X86_DISPATCH)
__attribute__((target("sse4.2"))) static uint32_t update_words(uint32_t sum, const uint8_t *at, size_t words) {
    uint64_t wide = sum;
    for (size_t i = 0; i < words; i++) wide = __builtin_ia32_crc32di(wide, td_load(at + 8 * i, 8));
    return (uint32_t)wide;
}
#define HAS_INSTRUCTION __builtin_cpu_supports("sse4.2")
#elif defined(TD_BUILTINS) && defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
static uint32_t update_words(uint32_t sum, const uint8_t *at, size_t words) {
    for (size_t i = 0; i < words; i++) sum = __crc32cd(sum, td_load(at + 8 * i, 8));
    return sum;
}
#define HAS_INSTRUCTION true
#endif

uint32_t td_crc_update(const td_crc *crc, uint32_t sum, td_bytes bytes) {
    const uint32_t(*table)[256] = crc->tables;
    size_t done = 0;
    sum = ~sum;
#ifdef HAS_INSTRUCTION
    if (HAS_INSTRUCTION) {
        sum = update_words(sum, bytes.data, bytes.size / 8);
        done = bytes.size / 8 * 8;
    }
#endif
    for (; done + 8 <= bytes.size; done += 8) {
        uint32_t low = (uint32_t)td_load(bytes.data + done, 4) ^ sum;
        const uint8_t *high = bytes.data + done + 4;
        sum = table[7][low & 255] ^ table[6][low >> 8 & 255] ^ table[5][low >> 16 & 255] ^ table[4][low >> 24] ^
              table[3][high[0]] ^ table[2][high[1]] ^ table[1][high[2]] ^ table[0][high[3]];
    }
    for (; done < bytes.size; done++) sum = sum >> 8 ^ table[0][(sum ^ bytes.data[done]) & 255];
    return ~sum;
}
