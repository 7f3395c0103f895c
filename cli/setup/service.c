/* Works out which user ClickHouse runs as, from the owners of our files or else by its usual name,
 * and lists the configured files which that user cannot read. */
#include "cli/setup/service.h"

#include <sys/stat.h>
#include <unistd.h>

bool service_find(const char *config_path, const char *state_dir, file_rights *out) {
    file_rights file, folder;
    rights_for_user(NULL, 0, out);
    if (out->user != 0)
        return true;
    if (rights_of(config_path, &file) && rights_of(state_dir, &folder) && folder.user != 0 &&
        file.group != 0 && file.group == folder.group && (file.mode & S_IRGRP)) {
        *out = folder;
        return true;
    }
    return rights_for_user(SERVICE_USER, 0, out);
}

static status note_unreadable(arena *scope, const char *path, const file_rights *service,
                              text_list *out, error *err) {
    TRY_ALLOC(rights_reach(path, service, R_OK) || text_list_add(scope, out, path), err);
    return OK;
}

status service_unreadable(arena *scope, const config *settings, const config_key *const *declared,
                          const file_rights *service, text_list *out, error *err) {
    for (size_t i = 0; i < settings->sections.count; i++) {
        const config_section *section = &settings->sections.items[i];
        const char *kind = text_format(scope, "%s%s", section->kind, section->name ? "." : "");
        TRY_ALLOC(kind, err);
        for (size_t k = 0; k < section->secret_files.count; k++)
            TRY(note_unreadable(scope, section->secret_files.items[k].path, service, out, err));
        for (size_t k = 0; k < section->values.count; k++) {
            const pair *item = &section->values.items[k];
            const config_key *key = config_find_key(declared, kind, item->key);
            if (key && key->type == CONFIG_PATH && !text_equal(item->key, "state-dir") &&
                !text_equal(item->key, "cache-dir"))
                TRY(note_unreadable(scope, item->value, service, out, err));
        }
    }
    return OK;
}
