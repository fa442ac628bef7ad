package dev.ratelimit.internal.postgres;

import java.security.GeneralSecurityException;
import java.util.Properties;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import org.jspecify.annotations.Nullable;
import org.postgresql.ssl.NonValidatingFactory;
import org.postgresql.ssl.WrappedFactory;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.boot.ssl.SslManagerBundle;
import org.springframework.boot.ssl.pem.PemSslStoreBundle;
import org.springframework.boot.ssl.pem.PemSslStoreDetails;
import org.springframework.core.io.ClassPathResource;

/**
 * Gives the JDBC driver the TLS of R2DBC's driver, which trusts the JVM's store by default and takes PEM files from the
 * classpath too. The JDBC driver makes it by name, and checks the host's name by itself.
 */
public final class R2dbcSocketFactory extends WrappedFactory {
    public R2dbcSocketFactory(Properties options) throws GeneralSecurityException {
        PemSslStoreDetails own = PemSslStoreDetails.forCertificate(locate(options.getProperty("sslcert")))
                .withPrivateKey(locate(options.getProperty("sslkey")))
                .withPrivateKeyPassword(options.getProperty("sslpassword"));
        PemSslStoreDetails trusted = PemSslStoreDetails.forCertificate(locate(options.getProperty("sslrootcert")));
        SslManagerBundle managers =
                SslBundle.of(new PemSslStoreBundle(own, trusted)).getManagers();
        boolean verifies = options.getProperty("sslmode", "").startsWith("verify");
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(
                managers.getKeyManagers(),
                verifies
                        ? managers.getTrustManagers()
                        : new TrustManager[] {new NonValidatingFactory.NonValidatingTM()},
                null);
        factory = context.getSocketFactory();
    }

    private static @Nullable String locate(@Nullable String file) {
        return file != null && new ClassPathResource(file).exists() ? "classpath:" + file : file;
    }
}
