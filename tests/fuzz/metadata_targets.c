/* Table metadata, as a reader and as the server take it, and the commits that change it. */
#include "targets.h"

#include "clickhouse/pinned.h"
#include "server/requirements.h"
#include "table/verify.h"

static status render_select(arena *scope, const table_metadata *table, error *err) {
    static const reader_findings no_faults;
    pinned_table pinned = {.metadata = table,
                           .snapshot = table->snapshot_count ? table->snapshots : NULL,
                           .schema = table->current_schema,
                           .findings = &no_faults,
                           .head_differs = true};
    pairs summary;
    if (pinned.snapshot)
        TRY(snapshot_summary(scope, pinned.snapshot, &summary, err));
    TRY(location_parse(scope, "/t", &pinned.folder, err));
    TRY(location_parse(scope, "/t/1.metadata.json", &pinned.metadata_file, err));
    buf sql = buf_make(scope, MIB);
    TRY(pinned_select(&sql, &pinned, err));
    REQUIRE(!strchr(buf_contents(&sql).data, '\n'));
    return OK;
}

/* What the server writes, it must be able to read again. */
static status render_document(arena *scope, const document *in, slice *text, error *err) {
    rendered_document rendered;
    document again;
    TRY(document_render(scope, in, &rendered, err));
    buf padded = buf_make(scope, rendered.text.size);
    buf_slice(&padded, rendered.text);
    *text = buf_contents(&padded);
    REQUIRE(document_parse(scope, *text, in->is_view, &again, err) == OK);
    return OK;
}

status fuzz_metadata(arena *scope, slice input, error *err) {
    document stored;
    slice text;
    if (input.size > 0 && input.data[0] != '\x1f' && /* its gzip limit is too large to fuzz */
        document_parse(scope, input, false, &stored, err) == OK)
        TRY(render_document(scope, &stored, &text, err));
    table_metadata table;
    TRY(metadata_parse_file(scope, input, MIB, &table, err));
    TRY(verify_consistency(&table, err));
    return render_select(scope, &table, err);
}

static const document *sample_document(void) {
    static arena scope;
    static document parsed;
    error failure = {0}, *err = &failure;
    if (!parsed.root)
        REQUIRE(document_parse(&scope, sample_metadata_text(), false, &parsed, err) == OK);
    return &parsed;
}

status fuzz_commit_request(arena *scope, slice input, error *err) {
    json *body = NULL, *updates = NULL;
    TRY(json_parse_padded(scope, input, NULL, &body, err));
    bool creates = json_get(body, "name") != NULL, is_view = json_get(body, "view-version") != NULL;
    commit_body commit = {0};
    if (creates)
        TRY(edit_creation_updates(scope, body, is_view, &updates, err));
    else
        TRY(commit_body_read(body, false, true, &commit, err));
    metadata_edit edit = {.scope = scope,
                          .base = creates || commit.creates ? NULL : sample_document(),
                          .base_location = "s3://b/t/1.metadata.json",
                          .default_location = "s3://b/t",
                          .is_view = creates && is_view,
                          .now_ms = 2000};
    if (edit.base)
        TRY(requirements_check(&commit, edit.base, err));
    TRY(edit_apply(&edit, creates ? updates : commit.updates, err));
    TRY(requirements_check_ref_moves(&commit, &edit, err));
    TRY(edit_finish(&edit, err));

    /* Whatever the server accepts, a reader must too. */
    slice text;
    table_metadata table;
    TRY(render_document(scope, &edit.draft, &text, err));
    REQUIRE(edit.is_view || (metadata_parse_file(scope, text, MIB, &table, err) == OK &&
                             verify_consistency(&table, err) == OK));
    return OK;
}
