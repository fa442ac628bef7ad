package dev.ratelimit.testing;

import java.io.IOException;
import java.nio.file.Path;
import org.springframework.util.Assert;

/** A self-signed certificate for 127.0.0.1. */
public record Certificate(Path file, Path key) {
    public static Certificate create(Path directory, String name) throws IOException {
        Certificate made = new Certificate(directory.resolve(name + ".pem"), directory.resolve(name + "-key.pem"));
        Process openssl = new ProcessBuilder(
                        "openssl",
                        "req",
                        "-x509",
                        "-newkey",
                        "rsa:2048",
                        "-nodes",
                        "-days",
                        "1",
                        "-subj",
                        "/CN=" + name,
                        "-addext",
                        "subjectAltName=IP:127.0.0.1",
                        "-keyout",
                        made.key.toString(),
                        "-out",
                        made.file.toString())
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        Assert.state(openssl.onExit().join().exitValue() == 0, "openssl failed");
        return made;
    }

    /** The lines for a Redis that serves with it, and asks clients for it too. */
    public String serving(int port) {
        return "tls-port " + port + "\ntls-cert-file " + file + "\ntls-key-file " + key + "\ntls-ca-cert-file " + file;
    }

    /** The properties of an SSL bundle named "redis" that trusts it and presents it. */
    public String[] bundle() {
        String bundle = "spring.ssl.bundle.pem.redis.";
        return new String[] {
            bundle + "truststore.certificate=" + file,
            bundle + "keystore.certificate=" + file,
            bundle + "keystore.private-key=" + key
        };
    }
}
