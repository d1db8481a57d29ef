#include "support/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "support/internal.h"

#define DAY_SECONDS 86400L
#define LOOPBACK_NAMES "DNS:localhost,IP:127.0.0.1,IP:::1"

struct signer {
    X509 *certificate;
    EVP_PKEY *key;
};

static void require(bool succeeded)
{
    if (!succeeded)
        fixture_fail("cannot make a certificate: %s", ERR_error_string(ERR_get_error(), NULL));
}

static void extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    require(extension != NULL && X509_add_ext(certificate, extension, -1) == 1);
    X509_EXTENSION_free(extension);
}

/* Without an `issuer`, the result is an authority that signs itself. */
static struct signer issue(const char *name, const char *hosts, const struct signer *issuer)
{
    static long serial;
    struct signer made = {X509_new(), EVP_EC_gen("P-256")};
    struct signer by = issuer != NULL ? *issuer : made;
    X509 *certificate = made.certificate;

    require(certificate != NULL && made.key != NULL);
    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate), ++serial);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS);
    X509_gmtime_adj(X509_getm_notAfter(certificate), DAY_SECONDS);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                               (const unsigned char *)name, -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(by.certificate));
    X509_set_pubkey(certificate, made.key);
    if (issuer == NULL)
        extend(certificate, by.certificate, NID_basic_constraints, "critical,CA:TRUE");
    else
        extend(certificate, by.certificate, NID_subject_alt_name, hosts);
    require(X509_sign(certificate, by.key, EVP_sha256()) > 0);
    return made;
}

static const char *save_pem(BIO *pem, const char *path)
{
    char *data;
    long size = BIO_get_mem_data(pem, &data);

    write_whole_file(path, formatted("%.*s", (int)size, data));
    BIO_free(pem);
    return path;
}

/* Frees `signer`. */
static struct identity save(struct signer signer, const char *directory, const char *name)
{
    BIO *certificate = BIO_new(BIO_s_mem());
    BIO *key = BIO_new(BIO_s_mem());

    require(PEM_write_bio_X509(certificate, signer.certificate) == 1 &&
            PEM_write_bio_PrivateKey(key, signer.key, NULL, NULL, 0, NULL, NULL) == 1);
    X509_free(signer.certificate);
    EVP_PKEY_free(signer.key);
    return (struct identity){save_pem(certificate, formatted("%s/%s.pem", directory, name)),
                             save_pem(key, formatted("%s/%s.key", directory, name))};
}

const struct certificates *certificates_make(void)
{
    struct certificates *set = fixture_allocate(sizeof *set);
    const char *directory = scratch_directory("tls");
    struct signer ca = issue("test CA", NULL, NULL);
    struct signer wrong_ca = issue("wrong CA", NULL, NULL);

    set->server = save(issue("server", LOOPBACK_NAMES, &ca), directory, "server");
    set->renewed_server = save(issue("renewed", LOOPBACK_NAMES, &ca), directory, "renewed");
    set->client = save(issue("client", LOOPBACK_NAMES, &ca), directory, "client");
    set->wrong_name = save(issue("wrong name", "DNS:wrong.invalid", &ca), directory, "wrong-name");
    set->stranger = save(issue("stranger", LOOPBACK_NAMES, &wrong_ca), directory, "stranger");
    set->ca_file = save(ca, directory, "ca").cert_file;
    set->wrong_ca_file = save(wrong_ca, directory, "wrong-ca").cert_file;
    return set;
}
