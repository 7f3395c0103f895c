icefence_requires(libcurl>=7.80 libcrypto libdeflate libxxhash expat)
