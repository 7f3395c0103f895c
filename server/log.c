/* Writes the server's log, one JSON object per line. A request that may change something is
 * logged with its caller, its outcome, and the old and new metadata file of each table. */
#include "base/os.h"
#include "server/call.h"

static json_writer begin_line(buf *line, const char *event) {
    json_writer to = {.out = line};
    json_begin_object(&to, NULL);
    json_put_text(&to, "time", time_to_iso(os->wall_ms()).text);
    json_put_optional_text(&to, "event", event);
    return to;
}

static void end_line(const server_settings *settings, json_writer *to) {
    json_end_object(to);
    buf_char(to->out, '\n');
    if (settings->log && to->out->failure == OK)
        settings->log(settings->log_context, buf_contents(to->out));
}

void server_log(const server *catalog, const char *event, const char *message) {
    SCRATCH(work);
    buf line = buf_make(&work, MIB);
    json_writer to = begin_line(&line, event);
    json_put_optional_text(&to, "message", message);
    end_line(&catalog->settings, &to);
}

void call_log(const call *c, const char *event, const char *outcome, const char *problem,
              int64_t duration_us) {
    SCRATCH(work);
    for (size_t i = 0; i == 0 || i < c->audit.count; i++) {
        audit_entry entry =
            c->audit.count ? c->audit.items[i] : (audit_entry){.name = c->object.shown};
        buf line = buf_make(&work, MIB);
        json_writer to = begin_line(&line, event);
        json_put_optional_text(&to, "who", c->caller ? c->caller->name : "anonymous");
        json_put_optional_text(&to, c->is_view ? "view" : "table", entry.name);
        json_put_optional_text(&to, "namespace", entry.name ? NULL : c->space.shown);
        json_put_optional_text(&to, "old", entry.old_location);
        json_put_optional_text(&to, "new", entry.new_location);
        json_put_optional_text(&to, "outcome", outcome);
        json_put_optional_text(&to, "error", problem);
        json_put_int(&to, "status", c->reply.code);
        json_put_int(&to, "us", duration_us);
        end_line(&c->server->settings, &to);
    }
}
