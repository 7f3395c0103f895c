/* Random numbers and UUIDs. */
#ifndef ICEFENCE_BASE_RANDOM_H
#define ICEFENCE_BASE_RANDOM_H

#include <stdint.h>

typedef struct {
    char text[37];
} uuid_text;

uint64_t random_u64(void);
uuid_text uuid_v4(void);

/* Begins with the current time. */
uuid_text uuid_v7(void);

uuid_text uuid_format(const uint8_t bytes[16]);

#endif
