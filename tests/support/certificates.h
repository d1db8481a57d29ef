/* Freshly made TLS certificates, as PEM files in the scratch directory. */
#ifndef SUPPORT_CERTIFICATES_H
#define SUPPORT_CERTIFICATES_H

struct identity {
    const char *cert_file;
    const char *key_file;
};

/* Each serves for a client and for a server. All but one name localhost, 127.0.0.1 and ::1. */
struct certificates {
    const char *ca_file;
    struct identity server;
    struct identity renewed_server; /* another key and serial number, for reloads */
    struct identity client;
    struct identity wrong_name; /* signed by ca_file, for wrong.invalid only */

    const char *wrong_ca_file;
    struct identity stranger; /* signed by wrong_ca_file */
};

const struct certificates *certificates_make(void);

#endif
