package picket;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Arrays;
import java.util.Base64;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;

/** Makes a TLS context from the PEM files that Picket's other clients read. */
final class Tls {
    private static final Pattern KEY =
        Pattern.compile("-----BEGIN (RSA |EC )?PRIVATE KEY-----([A-Za-z0-9+/=\\s]+)-----END");

    private Tls() {}

    /** Any of the files may be null. */
    static SSLContext context(Path ca, Path cert, Path key) {
        if ((cert == null) != (key == null)) {
            throw PicketException.invalid("give both a certificate and its key, or neither");
        }
        Path reading = ca;
        try {
            TrustManager[] trust = ca == null ? null : trust(ca);
            reading = cert;
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(cert == null ? null : identity(cert, key), trust, null);
            return context;
        } catch (IOException | GeneralSecurityException | IllegalArgumentException e) {
            throw PicketException.invalid("cannot use the certificate " + reading + ": " + e);
        }
    }

    private static TrustManager[] trust(Path file) throws IOException, GeneralSecurityException {
        KeyStore store = emptyStore();
        for (Certificate certificate : certificates(file)) {
            store.setCertificateEntry("authority " + store.size(), certificate);
        }
        TrustManagerFactory factory =
            TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init(store);
        return factory.getTrustManagers();
    }

    private static KeyManager[] identity(Path cert, Path key)
        throws IOException, GeneralSecurityException {
        Certificate[] chain = certificates(cert);
        KeyStore store = emptyStore();
        store.setKeyEntry("client", privateKey(key, chain[0].getPublicKey()), new char[0], chain);
        KeyManagerFactory factory =
            KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        factory.init(store, new char[0]);
        return factory.getKeyManagers();
    }

    /** The default type would spend 10,000 rounds of hashing on a key that stays in memory. */
    private static KeyStore emptyStore() throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        return store;
    }

    private static Certificate[] certificates(Path file) throws IOException, CertificateException {
        try (InputStream input = Files.newInputStream(file)) {
            var found = CertificateFactory.getInstance("X.509").generateCertificates(input);
            if (found.isEmpty()) {
                throw new CertificateException("the file holds no certificate");
            }
            return found.toArray(new Certificate[0]);
        }
    }

    private static PrivateKey privateKey(Path file, PublicKey pair)
        throws IOException, GeneralSecurityException {
        Matcher pem = KEY.matcher(Files.readString(file, StandardCharsets.ISO_8859_1));
        if (!pem.find()) {
            throw new IOException(file + " holds no private key without a passphrase");
        }
        byte[] key = Base64.getMimeDecoder().decode(pem.group(2));
        if (pem.group(1) != null) {
            // Java reads only PKCS #8, which is a version, the algorithm, and the older form.
            key = der(0x30, new byte[] {2, 1, 0}, algorithm(pair), der(0x04, key));
        }
        return KeyFactory.getInstance(pair.getAlgorithm())
            .generatePrivate(new PKCS8EncodedKeySpec(key));
    }

    /** An encoded public key is a sequence that starts with its algorithm. */
    private static byte[] algorithm(PublicKey key) {
        byte[] encoded = key.getEncoded();
        int start = 2 + (encoded[1] < 0 ? encoded[1] & 0x7f : 0);
        return Arrays.copyOfRange(encoded, start, start + 2 + encoded[start + 1]);
    }

    private static byte[] der(int type, byte[]... parts) {
        int size = Arrays.stream(parts).mapToInt(part -> part.length).sum();
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        out.write(type);
        if (size > 0xff) {
            out.write(0x82);
            out.write(size >> 8);
        } else if (size > 0x7f) {
            out.write(0x81);
        }
        out.write(size);
        Arrays.stream(parts).forEach(out::writeBytes);
        return out.toByteArray();
    }
}
