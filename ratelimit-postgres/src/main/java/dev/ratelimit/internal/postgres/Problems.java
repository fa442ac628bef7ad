package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.failure.ProblemException;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.sql.SQLException;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The failures that need a person, with their fixes. A pooler gives most errors one SQLSTATE, so the message counts
 * too.
 */
enum Problems {
    TLS(
            "\\b(SSL|TLS)\\b.*(error|support|failed|certificate|key)|could not be verified|SSLSocketFactory|no encryption|SSL required",
            "fails the TLS handshake, or demands TLS",
            "Check sslmode and sslrootcert in the URL, and that the certificate names this host."),
    CREDENTIALS(
            "^28|authentication failed|no password was provided|no such user",
            "refuses the login",
            "Correct ratelimit.postgres.username and password, or the application's own, and check pg_hba.conf."),
    CONNECTIONS(
            "^53300|no more connections allowed",
            "has no connection left",
            "Each node needs two. Raise max_connections or the user's connection limit, or make the application's pool smaller."),
    DATABASE("^3D000|no such database", "has no such database", "Create it, or correct the URL."),
    TABLES(
            "^(" + Problems.UNDEFINED_TABLE + "|3F000|42703)",
            "lacks the limiter's tables",
            "Run " + Schema.FILE
                    + " from the ratelimit-postgres jar, and for a billed rule statements.sql beside it. Or check ratelimit.postgres.schema, or set ratelimit.postgres.initialize-schema=always."),
    LEFT_BEHIND(
            "^" + Problems.TABLES_LEFT_BEHIND,
            "has the limiter's tables in another schema than the one that the pool's connection-init-sql selects",
            "Set ratelimit.postgres.schema to that schema to keep them, or to another to start afresh."),
    PERMISSION(
            "^42501",
            "denies the limiter's user a right",
            "Grant it USAGE on the schema, and SELECT, INSERT, UPDATE and DELETE on the ratelimit_ tables. To make them it needs CREATE too, or else run "
                    + Schema.FILE + " as their owner."),
    READ_ONLY("^25006|specified targetServerType", "is read-only", "Promote it, or point the URL at the primary."),
    STUCK(
            "^" + Problems.UNFINISHED,
            "does not finish a commit",
            "Check its disk, and that the standbys in synchronous_standby_names are there."),
    DISK("^53100", "has a full disk", "Make room on it.");

    static final String UNDEFINED_TABLE = "42P01";
    static final String TABLES_LEFT_BEHIND = "RL001";
    static final String UNFINISHED = "40003";

    private final Pattern stateAndMessage;
    private final String cause;
    private final String fix;

    Problems(String stateAndMessage, String cause, String fix) {
        this.stateAndMessage = Pattern.compile(stateAndMessage);
        this.cause = cause;
        this.fix = fix;
    }

    static StoreUnavailableException explain(SQLException failure) {
        String message =
                String.valueOf(failure.getMessage()).lines().findFirst().orElse("");
        return new StoreUnavailableException(
                "PostgreSQL is unavailable",
                Stream.of(values())
                        .filter(kind -> kind.stateAndMessage
                                .matcher(failure.getSQLState() + " " + message)
                                .find())
                        .findFirst()
                        .<Throwable>map(kind -> new ProblemException(
                                kind.name(),
                                "PostgreSQL " + kind.cause + ": " + Text.quote(message) + ". " + kind.fix,
                                failure))
                        // The driver's message says more than that of its cause, which the log would show.
                        .orElseGet(() -> new StoreUnavailableException(message, null)));
    }
}
