icefence_requires(libzstd snappy liblz4 libmurmurhash)
