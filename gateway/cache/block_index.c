/* A hash table with a fixed number of chains. Keys already hold a hash, so none is computed. */
#include "gateway/cache/block_index.h"

enum {
    BYTES_PER_BUCKET = 16 * 1024,
    MOST_BUCKETS = 1 << 18
};

bool index_init(arena *owner, block_index *index, size_t capacity) {
    size_t count = capacity / BYTES_PER_BUCKET + 1;
    index->bucket_count = count < MOST_BUCKETS ? count : MOST_BUCKETS;
    index->buckets = NEW_ARRAY(owner, struct index_bucket, index->bucket_count);
    TAILQ_INIT(&index->by_use);
    return index->buckets != NULL;
}

static struct index_bucket *bucket_of(const block_index *index, const block_key *key) {
    return &index->buckets[(key->file[0] + key->number) % index->bucket_count];
}

index_entry *index_find(const block_index *index, const block_key *key) {
    index_entry *entry = LIST_FIRST(bucket_of(index, key));
    while (entry && memcmp(&entry->key, key, sizeof *key) != 0)
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

void index_add(block_index *index, index_entry *entry) {
    struct index_bucket *bucket = bucket_of(index, &entry->key);
    LIST_INSERT_HEAD(bucket, entry, in_bucket);
    TAILQ_INSERT_TAIL(&index->by_use, entry, by_use);
}

void index_remove(block_index *index, index_entry *entry) {
    LIST_REMOVE(entry, in_bucket);
    TAILQ_REMOVE(&index->by_use, entry, by_use);
}

void index_mark_used(block_index *index, index_entry *entry) {
    TAILQ_REMOVE(&index->by_use, entry, by_use);
    TAILQ_INSERT_TAIL(&index->by_use, entry, by_use);
}

void index_mark_least_used(block_index *index, index_entry *entry) {
    TAILQ_REMOVE(&index->by_use, entry, by_use);
    TAILQ_INSERT_HEAD(&index->by_use, entry, by_use);
}
