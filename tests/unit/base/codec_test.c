#include "base/codec.h"
#include "support.h"

#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

static char plain[200000];

static slice compressed(codec_kind codec) {
    static char packed[2 * sizeof plain];
    size_t size = sizeof packed;
    for (size_t i = 0; i < sizeof plain; i++)
        plain[i] = (char)(i / 5000);
    if (codec == CODEC_DEFLATE) {
        buf out = buf_make(&test_scope, MIB);
        ASSERT_OK(codec_deflate((slice){plain, sizeof plain}, &out, &test_error));
        return buf_contents(&out);
    }
    if (codec == CODEC_SNAPPY)
        cr_assert_eq(snappy_compress(plain, sizeof plain, packed, &size), SNAPPY_OK);
    else if (codec == CODEC_ZSTD)
        size = ZSTD_compress(packed, size, plain, sizeof plain, 1);
    else
        size = (size_t)LZ4_compress_default(plain, packed, sizeof plain, (int)size);
    return (slice){packed, size};
}

Test(codec, appends_up_to_the_cap_and_no_further) {
    for (codec_kind codec = CODEC_DEFLATE; codec <= CODEC_LZ4; codec++) {
        slice data = compressed(codec);
        buf out = buf_make(&test_scope, sizeof plain + 1);
        buf_char(&out, '>');
        ASSERT_OK(codec_decompress(codec, data, &out, &test_error));
        cr_assert(slice_equal((slice){out.data + 1, out.size - 1}, (slice){plain, sizeof plain}));
        buf_truncate(&out, 2);
        ASSERT_FAILS(codec_decompress(codec, data, &out, &test_error), ERR_LIMIT, "size limit");
    }
}

Test(codec, a_cut_off_stream_is_refused) {
    for (codec_kind codec = CODEC_DEFLATE; codec <= CODEC_LZ4; codec++) {
        slice data = compressed(codec);
        data.size -= 3;
        buf out = buf_make(&test_scope, 4 * MIB);
        ASSERT_FAILS(codec_decompress(codec, data, &out, &test_error), ERR_MALFORMED, "damaged");
    }
}
