#include "web/assets.h"

#define HTML "text/html; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"

#define MODULE(DO, name) DO(name##_js, "/" #name ".js", "page/" #name ".js", SCRIPT)

/* Each has a symbol, a path to ask for, a file in src/web and a type. */
#define EACH_ASSET(DO)                                                                             \
    DO(index_html, "/", "page/index.html", HTML)                                                   \
    DO(style_css, "/style.css", "page/style.css", "text/css; charset=utf-8")                       \
    DO(icon_svg, "/icon.svg", "page/icon.svg", "image/svg+xml")                                    \
    DO(openapi_json, "/openapi.json", "openapi.json", JSON_TYPE)                                   \
    MODULE(DO, api)                                                                                \
    MODULE(DO, banner)                                                                             \
    MODULE(DO, dom)                                                                                \
    MODULE(DO, format)                                                                             \
    MODULE(DO, health)                                                                             \
    MODULE(DO, lock)                                                                               \
    MODULE(DO, locks)                                                                              \
    MODULE(DO, main)                                                                               \
    MODULE(DO, overview)                                                                           \
    MODULE(DO, plot)                                                                               \
    MODULE(DO, poll)                                                                               \
    MODULE(DO, revoke)                                                                             \
    MODULE(DO, signin)                                                                             \
    MODULE(DO, timeline)                                                                           \
    MODULE(DO, widgets)

/* The assembler includes the file, and ends it with a NUL. */
#define EMBED(symbol, path, file, type)                                                            \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl asset_" #symbol "\n.hidden asset_" #symbol "\n"                                \
            "asset_" #symbol ": .incbin \"src/web/" file "\"\n"                                    \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char asset_##symbol[] __attribute__((visibility("hidden")));

#define DESCRIBE(symbol, path, file, type) {path, type, asset_##symbol},

EACH_ASSET(EMBED)

static const struct {
    const char *path;
    const char *type;
    const char *content;
} assets[] = {EACH_ASSET(DESCRIBE)};

bool assets_serve(struct text path, struct web_response *response)
{
    for (size_t i = 0; i < COUNT_OF(assets); i++) {
        if (text_equal(path, text_of(assets[i].path))) {
            response_start(response, HTTP_STATUS_OK);
            response->type = assets[i].type;
            buffer_add(&response->body, text_of(assets[i].content));
            return true;
        }
    }
    return false;
}
