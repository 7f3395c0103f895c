#include "support.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

arena test_scope;
error test_error;

/* No test may ask a real metadata service. This port is ours, and refuses every connection. */
__attribute__((constructor)) static void leave_the_clouds(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int closed = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(closed, (struct sockaddr *)&address, size) != 0 ||
        getsockname(closed, (struct sockaddr *)&address, &size) != 0)
        abort();
    char url[32];
    snprintf(url, sizeof url, "http://127.0.0.1:%d", ntohs(address.sin_port));
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    setenv("NO_GCE_CHECK", "true", 1);
    setenv("AZURE_POD_IDENTITY_AUTHORITY_HOST", url, 1);
    setenv("https_proxy", url, 1); /* the way to every store and token endpoint of a cloud */
    setenv("no_proxy", "127.0.0.1", 1);
    /* A CI runner's own identity would lead to its own service. */
    unsetenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    unsetenv("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    unsetenv("IDENTITY_ENDPOINT");
    unsetenv("GOOGLE_APPLICATION_CREDENTIALS");
    setenv("CLOUDSDK_CONFIG", "/nonexistent/gcloud", 1);
}

static char *swap(char *text, char from, char to) {
    for (char *at = text; (at = strchr(at, from));)
        *at = to;
    return text;
}

json *test_json(const char *text) {
    json *root = NULL;
    slice quoted = slice_of(swap(text_copy(&test_scope, text), '\'', '"'));
    ASSERT_OK(json_parse(&test_scope, quoted, &root, &test_error));
    return root;
}

const char *test_json_text(const json *node) {
    buf out = buf_make(&test_scope, 16 * MIB);
    json_write(&out, node);
    return swap(out.data, '"', '\'');
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(int exit_status, void *path) {
    (void)exit_status;
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(path);
}

const char *test_folder(void) {
    char *path = text_format(&test_scope, "%s/icefence-unit-XXXXXX", P_tmpdir);
    cr_assert_not_null(mkdtemp(path));
    on_exit(remove_folder, strdup(path)); /* a test may free its scope */
    return path;
}
