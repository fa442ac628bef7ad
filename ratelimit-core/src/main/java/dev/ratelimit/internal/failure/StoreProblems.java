package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.rule.Text;
import java.security.cert.CertificateException;
import java.util.Comparator;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * Names the faults that won't pass by themselves, with their fix. Each is logged once, and shown in health until it is
 * over.
 */
public final class StoreProblems {
    private static final Log LOG = LogFactory.getLog(StoreProblems.class);
    private static final int MAX_CAUSES = 10;
    private static final long REPEAT_NANOS = TimeUnit.MINUTES.toNanos(10);

    private enum Kind {
        CLOCK("NOTIME", "refuses TIME in scripts", "Set ratelimit.redis.clock=application, or allow the command."),
        CREDENTIALS(
                "WRONGPASS|NOAUTH|invalid password|AUTH .* without any password",
                "refuses the credentials",
                "Correct the user name and the password."),
        PERMISSION(
                "NOPERM|ACL failure|executing the script can't",
                "denies a command or a key",
                "Give the limiter's user the ACL from its manual. ACL LOG on the server names what was denied."),
        BARE_ADDRESS(
                "No subject alternative names (matching IP|present)",
                "is reached at an IP address that its certificate doesn't name",
                "Connect by the host name. If a cluster announces bare addresses, set cluster-announce-hostname and"
                        + " cluster-preferred-endpoint-type on it, or use its non-clustered endpoint. Otherwise add"
                        + " ?verifyPeer=CA to ratelimit.redis.url, or for the application's Redis call useSsl().verifyPeer(SslVerifyMode.CA) in a LettuceClientConfigurationBuilderCustomizer."),
        TLS(
                "(?!)",
                "fails the TLS handshake",
                "Check that the SSL bundle trusts the server's certificate and has any client certificate that it asks for, and that the certificate names this host.");

        private final Pattern message;
        private final String cause;
        private final String fix;

        Kind(String message, String cause, String fix) {
            this.message = Pattern.compile(message);
            this.cause = cause;
            this.fix = fix;
        }
    }

    private record Finding(String problem, long atNanos) {}

    private final Map<String, Long> loggedNanos = new ConcurrentHashMap<>();
    private final Map<String, Finding> problems = new ConcurrentHashMap<>();

    /** The latest problem, or null while there is none. */
    public @Nullable String problem() {
        return problems.values().stream()
                .max(Comparator.comparingLong(Finding::atNanos))
                .map(Finding::problem)
                .orElse(null);
    }

    /** Returns true if the failure is of such a kind, and so has been logged. */
    public boolean report(String subject, Throwable failure, String consequence) {
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++, cause = cause.getCause()) {
            ProblemException problem = problemIn(cause);
            if (problem != null) {
                problems.put(subject, new Finding(String.valueOf(problem.getMessage()), System.nanoTime()));
                Long last = loggedNanos.get(problem.kind());
                if (last == null || System.nanoTime() - last > REPEAT_NANOS) {
                    loggedNanos.put(problem.kind(), System.nanoTime());
                    LOG.warn(consequence + " " + problem.getMessage());
                }
                return true;
            }
        }
        return false;
    }

    /** For work that is tried again and again: a failure of no known kind ends the problem of an earlier try. */
    public void reportLatest(String subject, Throwable failure, String consequence) {
        if (!report(subject, failure, consequence)) {
            resolved(subject);
        }
    }

    public void resolved(String subject) {
        problems.remove(subject);
    }

    private static @Nullable ProblemException problemIn(Throwable cause) {
        if (cause instanceof ProblemException named) {
            return named;
        }
        Kind kind = kindOf(cause);
        return kind == null
                ? null
                : new ProblemException(
                        kind.name(),
                        "The server " + kind.cause + ": " + Text.quote(String.valueOf(cause.getMessage())) + ". "
                                + kind.fix,
                        cause);
    }

    private static @Nullable Kind kindOf(Throwable cause) {
        return Stream.of(Kind.values())
                .filter(kind ->
                        kind.message.matcher(String.valueOf(cause.getMessage())).find())
                .findFirst()
                .orElse(cause instanceof SSLException || cause instanceof CertificateException ? Kind.TLS : null);
    }
}
