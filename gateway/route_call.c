/* The route through which workers have their calls run here, on this process's caches. */
#include "gateway/routes.h"

enum {
    DECLINED = 204
};

status route_call(gateway *self, arena *scope, const gateway_request *request, httpd_reply *reply,
                  error *err) {
    buf answer = buf_make(scope, largest_answer);
    bool answered = false;
    TRY(shared_call_answer(&self->terms, self->client, &request->query, &answer, &answered, err));
    if (answered)
        return reply_with(scope, "application/octet-stream", &answer, reply, err);
    reply->code = DECLINED;
    return OK;
}
