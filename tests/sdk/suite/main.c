#include "cases.h"

struct scene scene_around(struct picketd *daemon)
{
    struct scene scene = {.daemon = daemon, .proxy = proxy_start(daemon->port)};

    scene.wire = picketd_connect(daemon);
    scene.library = adapter_at(proxy_address(scene.proxy));
    take(scene.library, "first", "first");
    call(scene.library, "ok", "release first");
    return scene;
}

int64_t holder_number(struct wire *wire, const char *name, const char *key)
{
    return json_integer_value(json_object_get(status_entry(wire, name, "holders", 0), key));
}

const char *holder_text(struct wire *wire, const char *name, const char *key)
{
    return text_at(status_entry(wire, name, "holders", 0), key);
}

void await_free(struct wire *wire, const char *name)
{
    AWAIT_WITHIN(15 * SECOND, holder_count(wire, name) == 0);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create(library_name());

    add_access_cases(suite);
    add_store_cases(suite);
    add_option_cases(suite);
    add_wait_cases(suite);
    add_loss_cases(suite);
    add_retry_cases(suite);
    add_reclaim_cases(suite);
    return suite;
}
