#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns a block of exactly the line's bytes, so that the sanitizer notices a read past its end; or NULL after the last line. */
static uint8_t *read_hex_line(size_t *size) {
    static char line[1 << 20];
    if (fgets(line, sizeof line, stdin) == NULL) return NULL;
    *size = strlen(line) / 2;
    uint8_t *bytes = malloc(*size > 0 ? *size : 1);
    for (size_t i = 0; bytes != NULL && i < *size; i++) {
        const char digits[] = {line[2 * i], line[2 * i + 1], 0};
        bytes[i] = (uint8_t)strtoul(digits, NULL, 16);
    }
    return bytes;
}
