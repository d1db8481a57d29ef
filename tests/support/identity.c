#include "support/identity.h"

#include "support/child.h"

struct identity identity_make(const struct certificates *trusting, const char *hosts, int days)
{
    const char *directory = scratch_directory("identity");
    struct identity made = {formatted("%s/cert.pem", directory),
                            formatted("%s/key.pem", directory)};

    (void)MUST_RUN("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-days",
                   formatted("%d", days), "-subj", formatted("/CN=%s", strrchr(directory, '/') + 1),
                   "-addext", formatted("subjectAltName=%s", hosts), "-out", made.cert_file,
                   "-keyout", made.key_file);
    write_whole_file(trusting->ca_file, formatted("%s%s", read_whole_file(trusting->ca_file),
                                                  read_whole_file(made.cert_file)));
    return made;
}
