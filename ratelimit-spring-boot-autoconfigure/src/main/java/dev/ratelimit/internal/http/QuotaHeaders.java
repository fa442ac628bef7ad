package dev.ratelimit.internal.http;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.internal.engine.LimitQuota;
import dev.ratelimit.internal.origin.Refusals;
import dev.ratelimit.internal.store.Reading;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;

/** Writes quotas as headers, in place of any that an earlier stage wrote. */
public final class QuotaHeaders {

    public static final String LIMIT = "X-RateLimit-Limit";
    public static final String REMAINING = "X-RateLimit-Remaining";
    public static final String RESET = "X-RateLimit-Reset";
    public static final String DRAFT = "RateLimit";
    public static final String DRAFT_POLICY = "RateLimit-Policy";

    private static final long MAX_FIELD_INTEGER = 999_999_999_999_999L;
    private static final Pattern NOT_OF_A_REFUSAL =
            Pattern.compile("(?i)content-(type|length|disposition|encoding|range)|transfer-encoding"
                    + "|etag|last-modified|expires|surrogate-control|x-accel-expires|.*cache-control|retry-after");

    private static final Comparator<Quota> MOST_PRESSING = Comparator.comparing(Quota::isViolated)
            .thenComparingLong(QuotaHeaders::refusedForMicros)
            .thenComparing(quota -> quota.getWindow().isPresent())
            .thenComparing(Comparator.comparingLong(Quota::getRemaining).reversed())
            .thenComparing(Quota::getResetAt);

    private final boolean classic;
    private final boolean draft;
    private final List<String> names = new ArrayList<>();
    private final String exposed;

    public QuotaHeaders(boolean classic, boolean draft) {
        this.classic = classic;
        this.draft = draft;
        names.addAll(classic ? List.of(LIMIT, REMAINING, RESET) : List.of());
        names.addAll(draft ? List.of(DRAFT, DRAFT_POLICY) : List.of());
        this.exposed = Stream.concat(names.stream(), Stream.of(HttpHeaders.RETRY_AFTER))
                .collect(Collectors.joining(", "));
    }

    public List<String> names() {
        return names;
    }

    /** {@code headers} sets a header, by name and value. */
    public void write(Collection<Quota> all, BiConsumer<String, String> headers) {
        Collection<Quota> quotas = all;
        for (Quota quota : all) {
            if (!isShown(quota)) {
                quotas = all.stream().filter(QuotaHeaders::isShown).toList();
            }
        }
        if (quotas.isEmpty()) {
            return;
        }
        if (classic) {
            Quota shown = Collections.max(quotas, MOST_PRESSING);
            headers.accept(LIMIT, Long.toString(shown.getLimit()));
            headers.accept(REMAINING, Long.toString(shown.getRemaining()));
            headers.accept(
                    RESET,
                    Long.toString(shown.getResetAt().plusNanos(999_999_999).getEpochSecond()));
        }
        if (draft) {
            StringJoiner policies = new StringJoiner(", ");
            StringJoiner states = new StringJoiner(", ");
            for (Quota quota : quotas) {
                String name = quoted(quota);
                policies.add(name + policy(quota));
                states.add(name + state(quota));
            }
            headers.accept(DRAFT_POLICY, policies.toString());
            headers.accept(DRAFT, states.toString());
        }
    }

    private static boolean isShown(Quota quota) {
        return !(quota instanceof LimitQuota limit)
                || limit.verdict().rule().showsQuota()
                || limit.verdict().blocks();
    }

    /** The value of Access-Control-Expose-Headers that lets a page's scripts read the quota headers. */
    public String exposed() {
        return exposed;
    }

    /** Whether a header that was set earlier describes another body, lets a cache keep it, or shows an older quota. */
    public boolean isOutdatedByRefusal(String name) {
        return NOT_OF_A_REFUSAL.matcher(name).matches() || names.stream().anyMatch(name::equalsIgnoreCase);
    }

    /** Writes a refusal's headers, and gives its status. {@code quotas} are those of the whole request. */
    public int refuse(Decision decision, Collection<Quota> quotas, BiConsumer<String, String> headers) {
        HttpStatus status = ProblemBody.statusOf(decision);
        if (status != HttpStatus.SERVICE_UNAVAILABLE) {
            write(quotas, headers);
        }
        headers.accept(HttpHeaders.CACHE_CONTROL, "no-store");
        decision.getRetryAfter()
                .ifPresent(wait -> headers.accept(HttpHeaders.RETRY_AFTER, Long.toString(Refusals.seconds(wait))));
        return status.value();
    }

    private static long refusedForMicros(Quota quota) {
        if (quota instanceof LimitQuota limit && limit.isViolated()) {
            return limit.reading().fit() == Reading.Fit.NEVER ? Long.MAX_VALUE : limit.waitMicros();
        }
        return 0;
    }

    private static String policy(Quota quota) {
        long count = quota instanceof LimitQuota limit ? limit.reading().count() : quota.getLimit();
        Duration window = quota.getWindow().orElse(null);
        if (window == null) {
            return ";q=" + count + ";qu=\"concurrent-requests\"";
        }
        // The draft has whole seconds only, so the count is scaled to keep the rate.
        long seconds = Refusals.seconds(window);
        long scaled = window.toMillis() % 1000 == 0
                ? count
                : Math.min(MAX_FIELD_INTEGER, (long)
                        ((double) count * (double) seconds * 1000 / (double) window.toMillis()));
        return ";q=" + scaled + ";w=" + seconds;
    }

    private static String state(Quota quota) {
        String time = quota instanceof LimitQuota limit && quota.getWindow().isPresent()
                ? ";t=" + Refusals.seconds(Duration.of(limit.windowMicros(), ChronoUnit.MICROS))
                : "";
        return ";r=" + quota.getRemaining() + time;
    }

    /** The policy's name as a string of JSON or of a structured field. */
    static String quoted(Quota quota) {
        String policy = quota.getPolicy();
        StringBuilder quoted = new StringBuilder(policy.length() + 2).append('"');
        for (int i = 0; i < policy.length(); i = policy.offsetByCodePoints(i, 1)) {
            char letter = policy.charAt(i);
            boolean isSafe = (letter < 128 && Character.isLetterOrDigit(letter)) || letter == '.' || letter == '-';
            quoted.append(isSafe ? letter : '_');
        }
        return quoted.append('"').toString();
    }
}
