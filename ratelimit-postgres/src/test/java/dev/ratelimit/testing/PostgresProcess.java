package dev.ratelimit.testing;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** A PostgreSQL server that can be frozen, killed and started again. It ends with this JVM at the latest. */
public final class PostgresProcess implements AutoCloseable {
    private final int port = Ports.free();
    private final Unprivileged program = new Unprivileged();
    private final Path data = program.directory().resolve("data");

    /** Makes a new database with these lines of configuration, without starting it. Only the user postgres needs no password. */
    public PostgresProcess(String... configuration) {
        program.run(
                "initdb",
                "-D",
                data.toString(),
                "-U",
                "postgres",
                "-E",
                "UTF8",
                "--no-locale",
                "--no-sync",
                "-A",
                "trust");
        program.write(
                data.resolve("pg_hba.conf"),
                "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n");
        configure(configuration);
    }

    /** A read-only standby. */
    public PostgresProcess(PostgresProcess primary) {
        program.run(
                "pg_basebackup",
                "-D",
                data.toString(),
                "-h",
                "127.0.0.1",
                "-p",
                "" + primary.port,
                "-U",
                "postgres",
                "-R",
                "-c",
                "fast",
                "--no-sync");
        configure();
    }

    private void configure(String... lines) {
        program.write(
                data.resolve("postgresql.conf"),
                "port = " + port + "\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
                        + String.join("\n", lines) + "\n");
    }

    /** It then serves with this certificate, and refuses other users a connection without TLS. */
    public PostgresProcess requiring(Certificate certificate) throws IOException {
        program.write(data.resolve("server.crt"), Files.readString(certificate.file()));
        program.write(data.resolve("server.key"), Files.readString(certificate.key()));
        program.write(data.resolve("postgresql.auto.conf"), "ssl = on\n");
        program.write(
                data.resolve("pg_hba.conf"),
                "host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n");
        return this;
    }

    public PostgresProcess start() {
        program.start("ready to accept", "postgres", "-D", data.toString());
        return this;
    }

    public int port() {
        return port;
    }

    public Sql sql() {
        return Sql.at(port);
    }

    public String log() {
        return program.log();
    }

    public void freeze() {
        program.signalAll("STOP");
    }

    public void thaw() {
        program.signalAll("CONT");
    }

    /** A crash, from which the next start recovers. */
    public void kill() {
        program.kill();
    }

    @Override
    public void close() {
        program.close();
    }
}
