/* Walks a document with simdjson's On-Demand parser, and calls the visitor for each token. A
 * container that the visitor skips is handed over as raw text. Each thread keeps one parser, and so
 * reuses its buffers. */
#include "json_walk.h"

#include <simdjson.h>

namespace {

namespace od = simdjson::ondemand;
using simdjson::error_code;

static_assert(JSON_WALK_PADDING >= simdjson::SIMDJSON_PADDING, "callers must pad more");

// A parser's buffers are several times its input, so one huge document must not pin them.
constexpr size_t largest_kept_parser = size_t{16} << 20;
// Never produced by On-Demand iteration, so it can carry the visitor's request to stop.
constexpr error_code stopped = simdjson::UNEXPECTED_ERROR;

#define WALK_TRY(call)                                                                             \
    do {                                                                                           \
        if (const error_code failure = (call)) {                                                   \
            return failure;                                                                        \
        }                                                                                          \
    } while (false)

struct walker {
    json_visitor visit;
    void *context;

    error_code emit(json_token &token, json_token_kind kind, std::string_view text = {}) const {
        token.kind = kind;
        token.text = text.data();
        token.size = text.size();
        return visit(context, &token) == WALK_STOP ? stopped : simdjson::SUCCESS;
    }

    error_code children(od::object &object) const {
        for (auto member : object) {
            od::field field;
            std::string_view key;
            WALK_TRY(std::move(member).get(field));
            WALK_TRY(field.unescaped_key().get(key));
            json_token token{};
            token.key = key.data();
            token.key_size = key.size();
            WALK_TRY(value(field.value(), token));
        }
        return simdjson::SUCCESS;
    }

    error_code children(od::array &array) const {
        for (auto item : array) {
            od::value element;
            WALK_TRY(item.get(element));
            json_token token{};
            WALK_TRY(value(element, token));
        }
        return simdjson::SUCCESS;
    }

    template <typename Container, typename Source>
    error_code container(Source &source, json_token &token, json_token_kind kind) const {
        Container opened;
        WALK_TRY(source.get(opened));
        token.kind = kind;
        const json_walk_step step = visit(context, &token);
        if (step == WALK_STOP) {
            return stopped;
        }
        if (step == WALK_SKIP) {
            std::string_view text;
            WALK_TRY(opened.raw_json().get(text));
            return emit(token, TOKEN_SKIPPED, text);
        }
        WALK_TRY(children(opened));
        return emit(token, TOKEN_END);
    }

    error_code number(od::value &source, json_token &token) const {
        std::string_view text = source.raw_json_token();
        if (source.get_int64().get(token.integer) == simdjson::SUCCESS) {
            return emit(token, TOKEN_INTEGER);
        }
        double checked = 0;
        WALK_TRY(source.get_double().get(checked));
        return emit(token, TOKEN_NUMBER, text.substr(0, text.find_first_of(" \t\r\n")));
    }

    error_code value(od::value &source, json_token &token) const {
        od::json_type type{};
        WALK_TRY(source.type().get(type));
        std::string_view text;
        bool flag = false;
        switch (type) {
        case od::json_type::object:
            return container<od::object>(source, token, TOKEN_OBJECT);
        case od::json_type::array:
            return container<od::array>(source, token, TOKEN_ARRAY);
        case od::json_type::number:
            return number(source, token);
        case od::json_type::string:
            WALK_TRY(source.get_string().get(text));
            return emit(token, TOKEN_STRING, text);
        case od::json_type::boolean:
            WALK_TRY(source.get_bool().get(flag));
            token.integer = flag ? 1 : 0;
            return emit(token, TOKEN_BOOL);
        default:
            WALK_TRY(source.is_null().get(flag));
            return flag ? emit(token, TOKEN_NULL) : simdjson::N_ATOM_ERROR;
        }
    }

    error_code document(od::parser &parser, const char *text, size_t size) const {
        od::document root;
        od::json_type type{};
        json_token token{};
        WALK_TRY(parser.iterate(text, size, size + JSON_WALK_PADDING).get(root));
        WALK_TRY(root.type().get(type));
        WALK_TRY(type == od::json_type::array ? container<od::array>(root, token, TOKEN_ARRAY)
                                              : container<od::object>(root, token, TOKEN_OBJECT));
        const bool at_end = root.current_location().error() == simdjson::OUT_OF_BOUNDS;
        return at_end ? simdjson::SUCCESS : simdjson::TRAILING_CONTENT;
    }
};

const char *describe(error_code failure) {
    switch (failure) {
    case simdjson::EMPTY:
        return "it is empty";
    case simdjson::UTF8_ERROR:
        return "it is not UTF-8";
    case simdjson::UNCLOSED_STRING:
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
        return "it is cut off";
    case simdjson::TRAILING_CONTENT:
        return "text follows its end";
    case simdjson::NUMBER_ERROR:
        return "a number is malformed";
    case simdjson::STRING_ERROR:
    case simdjson::UNESCAPED_CHARS:
        return "a string is malformed";
    default:
        return "it is cut off or has a syntax error";
    }
}

} // namespace

json_walk_result json_walk(const char *text, size_t size, json_visitor visit, void *context,
                           const char **reason) {
    thread_local od::parser kept;
    od::parser temporary;
    const error_code failure =
        walker{visit, context}.document(size > largest_kept_parser ? temporary : kept, text, size);
    *reason = describe(failure);
    if (failure == simdjson::SUCCESS) {
        return WALK_DONE;
    }
    if (failure == stopped) {
        return WALK_STOPPED;
    }
    return failure == simdjson::MEMALLOC ? WALK_NO_MEMORY : WALK_MALFORMED;
}
