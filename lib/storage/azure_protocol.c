/* The Blob API: how a request is addressed and authorized, the words of a listing, and uploads in
 * blocks. Azure has no way to abort those; it hides them, and drops them after a week. */
#include "storage/azure.h"

#include "auth/azure_shared_key.h"
#include "base/url.h"

#include <strings.h>

/* The first version whose listings mark folders, and the last that never encodes their names. */
#define API_VERSION "2020-10-02"

static status choose_keys(const object_store *service, const credentials *given,
                          azure_account *account, error *err) {
    const credential_provider *provider = service->credentials.provider;
    if (provider != &azure_keys_provider && provider != &azure_environment_provider) {
        account->key = given->secret_key;
        account->sas = given->session_token;
        account->token = given->token;
    } else if (!account->key && !account->sas && !account->token) {
        return FAIL(err, ERR_CONFIG,
                    "the Azure keys are for another account than %s; set adls.sas-token.%s, or use "
                    "an identity",
                    account->name, account->name);
    }
    return OK;
}

static status write_account_url(buf *url, const object_tries *tries, const azure_account *account,
                                error *err) {
    /* That of a grant is the catalog's, unless it is a copy of ours. */
    const char *endpoint = account->endpoint;
    if (!endpoint && !text_equal(tries->service->endpoint,
                                 pairs_get(&tries->store->properties, "adls.endpoint")))
        endpoint = tries->service->endpoint;
    if (!endpoint && !account->host)
        return FAIL(err, ERR_CONFIG,
                    "its host is not in one of Azure's domains; if it may have the storage keys, "
                    "set adls.endpoint");
    slice text = slice_of(endpoint);
    while (text.size > 0 && text.data[text.size - 1] == '/')
        text.size--;
    if (endpoint)
        buf_slice(url, text);
    else
        buf_format(url, "https://%s", account->host);
    return OK;
}

/* A SAS is a query already, but is often copied with its "?". */
static status write_sas(buf *url, const char *sas, bool is_first, error *err) {
    sas += *sas == '?';
    if (strpbrk(sas, " \t\r\n#") || !strstr(sas, "sig="))
        return FAIL(err, ERR_CONFIG,
                    "adls.sas-token is not a SAS; copy it whole, as in sv=...&sig=...");
    buf_format(url, "%c%s", is_first ? '?' : '&', sas);
    return OK;
}

static status address(arena *scope, object_tries *tries, const object_call *call,
                      const credentials *keys, http_request *request, error *err) {
    azure_account account;
    TRY(azure_own_account(scope, tries->store, tries->service, tries->object, &account, err));
    TRY(choose_keys(tries->service, keys, &account, err));
    buf url = buf_make(scope, 16 * LOCATION_MOST_BYTES);
    TRY(write_account_url(&url, tries, &account, err));
    buf_char(&url, '/');
    url_encode(&url, slice_of(account.container));
    if (!call->on_bucket) {
        buf_char(&url, '/');
        url_encode_path(&url, slice_of(tries->object->path));
    }
    if (call->query)
        buf_format(&url, "?%s", call->query);
    if (account.sas)
        TRY(write_sas(&url, account.sas, !call->query, err));
    TRY(buf_finish(&url, "the URL", &request->url, err));

    pairs *headers = &request->headers;
    TRY_ALLOC(pairs_add(scope, headers, "x-ms-version", API_VERSION), err);
    if (call->purpose == CALL_CREATE)
        TRY_ALLOC(pairs_add(scope, headers, "x-ms-blob-type", "BlockBlob"), err);
    if (!account.sas && account.key)
        return azure_shared_key_sign(scope, account.name, account.key, request, err);
    if (!account.sas && account.token)
        TRY_ALLOC(pairs_add(scope, headers, "Authorization",
                            text_format(scope, "Bearer %s", account.token)),
                  err);
    return OK;
}

static void write_listing_query(buf *query, const char *prefix, const char *token) {
    url_add_parameter(query, "restype", "container");
    url_add_parameter(query, "comp", "list");
    url_add_parameter(query, "include", "metadata");
    if (*prefix)
        url_add_parameter(query, "prefix", prefix);
    if (token)
        url_add_parameter(query, "marker", token);
}

/* A folder is listed like an empty file. Data Lake accounts mark it by its type, and Hadoop's
 * driver for plain accounts by its metadata. */
static status read_listing(void *context, const char *path, const char *text, error *err) {
    listing_page *into = context;
    if (!text_starts_with(path, "EnumerationResults"))
        return OK;
    path += strlen("EnumerationResults");
    if (text_equal(path, "/Blobs/Blob/Name"))
        TRY_ALLOC(into->current.key = text_copy(into->scope, text), err);
    else if (text_equal(path, "/Blobs/Blob/Properties/Content-Length"))
        slice_to_int64(slice_of(text), &into->current.size);
    else if (text_equal(path, "/Blobs/Blob/Properties/Last-Modified"))
        time_parse(text, &into->current.modified_ms);
    else if (text_equal(path, "/Blobs/Blob/Properties/ResourceType"))
        into->current.is_folder |= text_equal(text, "directory");
    else if (strcasecmp(path, "/Blobs/Blob/Metadata/hdi_isfolder") == 0)
        into->current.is_folder |= strcasecmp(text, "true") == 0;
    else if (text_equal(path, "/NextMarker") && *text)
        TRY_ALLOC(into->next_token = text_copy(into->scope, text), err);
    else if (*path == '\0')
        into->complete = true;
    into->truncated = into->next_token != NULL;
    return text_equal(path, "/Blobs/Blob") ? listing_add_current(into, err) : OK;
}

/* Ids must be base64, and of one length. Any eight digits are both. */
#define BLOCK_ID "%08zu"

static void write_part_query(buf *query, const object_upload *upload, size_t part) {
    (void)upload;
    buf_format(query, "comp=block&blockid=" BLOCK_ID, part);
}

static status finish_upload(const object_upload *upload, error *err) {
    SCRATCH(scope);
    buf blocks = buf_make(&scope, MIB);
    buf_text(&blocks, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
    for (size_t i = 0; i < upload->parts; i++)
        buf_format(&blocks, "<Latest>" BLOCK_ID "</Latest>", i);
    buf_text(&blocks, "</BlockList>");
    TRY(buf_check(&blocks, "the list of blocks", err));
    object_call call = {.method = "PUT",
                        .purpose = CALL_FINISH,
                        .query = "comp=blocklist",
                        .body = buf_contents(&blocks)};
    return object_send_checked(&scope, upload->store, upload->file, call, &(http_response){0}, err);
}

const object_protocol azure_protocol = {
    .address = address,
    .write_listing_query = write_listing_query,
    .read_listing = read_listing,
    .write_part_query = write_part_query,
    .finish_upload = finish_upload,
};
