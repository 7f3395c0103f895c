/* Finds a bucket that is in another region than we thought. S3 refuses such a request (301, 307 or
 * 400) and names the right region, which the process then remembers for that bucket.
 *
 * Only the name is taken from the reply. Amazon's own host name is built from it, and a configured
 * endpoint stays as it is, so no reply can lead a credential to another host. */
#include "storage/s3.h"

#include "base/trace.h"
#include "base/xml.h"

#include <pthread.h>
#include <stdatomic.h>
#include <xxhash.h>

enum {
    MOST_BUCKETS = 256 /* after that, the oldest is learned again */
};

typedef struct {
    uint64_t bucket;
    region_name region;
} lesson;

static struct {
    pthread_mutex_t mutex;
    atomic_size_t count; /* of all that were ever added */
    lesson lessons[MOST_BUCKETS];
} learned = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static uint64_t key_of(const object_store *service, const location *object) {
    slice endpoint = slice_of(service->endpoint);
    return XXH3_64bits_withSeed(object->bucket, strlen(object->bucket),
                                XXH3_64bits(endpoint.data, endpoint.size) + object->store);
}

/* The caller holds the mutex. */
static lesson *find(uint64_t bucket) {
    for (size_t i = 0; i < learned.count && i < MOST_BUCKETS; i++)
        if (learned.lessons[i].bucket == bucket)
            return &learned.lessons[i];
    return NULL;
}

region_name s3_learned_region(const object_store *service, const location *object) {
    region_name region = {""};
    if (learned.count == 0)
        return region;
    pthread_mutex_lock(&learned.mutex);
    const lesson *known = find(key_of(service, object));
    if (known)
        region = known->region;
    pthread_mutex_unlock(&learned.mutex);
    return region;
}

bool s3_learn_region(const object_tries *tries, const http_response *refusal) {
    SCRATCH(scope);
    if (refusal->code != 301 && refusal->code != 307 && refusal->code != 400)
        return false;
    const char *region = pairs_get_any_case(&refusal->headers, "x-amz-bucket-region");
    if (!region)
        region = xml_find(&scope, refusal->body, "Error/Region");
    lesson taught = {key_of(tries->service, tries->object), {""}};
    if (!region || !*region || strlen(region) >= sizeof taught.region.text ||
        region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")] ||
        text_equal(region, tries->region.text))
        return false;
    memcpy(taught.region.text, region, strlen(region));
    pthread_mutex_lock(&learned.mutex);
    lesson *known = find(taught.bucket);
    *(known ? known : &learned.lessons[learned.count++ % MOST_BUCKETS]) = taught;
    pthread_mutex_unlock(&learned.mutex);
    TRACE("storage", "the bucket %s is in the region %s", tries->object->bucket, region);
    return true;
}
