/*
 * Any bytes as the configuration file: it loads, or is refused with a message.
 *
 * A configuration names other files. The linker sends those reads here instead, so
 * that whatever the fuzzer invents, nothing outside this process is touched.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "config/config.h"
#include "fuzz.h"

char *__wrap_secret_read(const char *path, const char **error);
SSL_CTX *__wrap_tls_server_context(const struct tls_files *files, char error[TLS_ERROR_MAX]);
SSL_CTX *__wrap_tls_client_context(const struct tls_files *files, char error[TLS_ERROR_MAX]);

char *__wrap_secret_read(const char *path, const char **error)
{
    *error = "is missing";
    return strstr(path, "missing") == NULL ? must_copy("a secret") : NULL;
}

SSL_CTX *__wrap_tls_server_context(const struct tls_files *files, char error[TLS_ERROR_MAX])
{
    if (files->ca_file == NULL)
        return SSL_CTX_new(TLS_method());
    snprintf(error, TLS_ERROR_MAX, "cannot load %s", files->ca_file);
    return NULL;
}

SSL_CTX *__wrap_tls_client_context(const struct tls_files *files, char error[TLS_ERROR_MAX])
{
    return __wrap_tls_server_context(files, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("picketd.yaml", 0);
    char path[32];
    char error[CONFIG_ERROR_MAX] = "";

    REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/dev/fd/%d", file);

    struct config *config = config_load(&(struct flags){.config_file = path}, error);

    REQUIRE(config != NULL || error[0] != '\0');
    if (config != NULL) {
        struct buffer changed = {0};

        REQUIRE(config->listen.count > 0 && config->default_ttl <= config->max_ttl);
        REQUIRE(!config_needs_restart(config, config, &changed));
    }
    config_free(config);
    close(file);
    return 0;
}
