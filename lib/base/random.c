/* Random numbers and UUIDs, drawn through the `os` table so that a simulated run can be repeated.
 */
#include "base/random.h"

#include "base/os.h"

uint64_t random_u64(void) {
    uint64_t number = 0;
    os->random(&number, sizeof number);
    return number;
}

uuid_text uuid_format(const uint8_t bytes[16]) {
    static const char digits[] = "0123456789abcdef";
    uuid_text result = {{0}};
    char *out = result.text;
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *out++ = '-';
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
    return result;
}

static uuid_text with_version(uint8_t bytes[16], int version) {
    bytes[6] = (uint8_t)((bytes[6] & 0x0f) | version << 4);
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return uuid_format(bytes);
}

uuid_text uuid_v4(void) {
    uint8_t bytes[16];
    os->random(bytes, sizeof bytes);
    return with_version(bytes, 4);
}

uuid_text uuid_v7(void) {
    uint8_t bytes[16];
    os->random(bytes, sizeof bytes);
    uint64_t now = (uint64_t)os->wall_ms();
    for (int i = 0; i < 6; i++)
        bytes[i] = (uint8_t)(now >> (40 - 8 * i));
    return with_version(bytes, 7);
}
