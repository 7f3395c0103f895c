/* Writes the server's log, one JSON object per line. A request that may change something is
 * logged with its caller, its outcome, and the old and new metadata file of each table. */
#include "base/os.h"
#include "server/call.h"

static void add_text(buf *line, const char *key, const char *text) {
    if (!text)
        return;
    buf_format(line, ",\"%s\":", key);
    json_write_string(line, slice_of(text));
}

static buf begin_line(arena *scope, const char *event) {
    buf line = buf_make(scope, MIB);
    buf_format(&line, "{\"time\":\"%s\"", time_to_iso(os->wall_ms()).text);
    add_text(&line, "event", event);
    return line;
}

static void end_line(const server_settings *settings, buf *line) {
    buf_text(line, "}\n");
    if (settings->log && line->failure == OK)
        settings->log(settings->log_context, buf_contents(line));
}

void server_log(const server *catalog, const char *event, const char *message) {
    SCRATCH(work);
    buf line = begin_line(&work, event);
    add_text(&line, "message", message);
    end_line(&catalog->settings, &line);
}

void call_log(const call *c, const char *event, const char *outcome, const char *problem,
              int64_t duration_us) {
    SCRATCH(work);
    for (size_t i = 0; i == 0 || i < c->audit.count; i++) {
        audit_entry entry =
            c->audit.count ? c->audit.items[i] : (audit_entry){.name = c->object.shown};
        buf line = begin_line(&work, event);
        add_text(&line, "who", c->caller ? c->caller->name : "anonymous");
        add_text(&line, c->is_view ? "view" : "table", entry.name);
        add_text(&line, "namespace", entry.name ? NULL : c->space.shown);
        add_text(&line, "old", entry.old_location);
        add_text(&line, "new", entry.new_location);
        add_text(&line, "outcome", outcome);
        add_text(&line, "error", problem);
        buf_format(&line, ",\"status\":%d,\"us\":%lld", c->reply.code, (long long)duration_us);
        end_line(&c->server->settings, &line);
    }
}
