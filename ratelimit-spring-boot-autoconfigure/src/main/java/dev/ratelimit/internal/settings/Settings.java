package dev.ratelimit.internal.settings;

import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.http.ForwardedHeader;
import dev.ratelimit.internal.http.Networks;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.PlanSource;
import dev.ratelimit.internal.rule.Text;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.ZoneId;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;
import org.springframework.util.StringUtils;

/**
 * All settings but the rules, after they have been checked. They are read once, at start-up.
 *
 * @param isNamed whether the namespace is the application's own choice
 * @param instances null to learn the number through the store
 * @param plan null if there is none, or if it is {@code role}, which each rule reads for itself
 */
public record Settings(
        RateLimitProperties typed,
        KeyParts keyParts,
        String namespace,
        boolean isNamed,
        Duration timeout,
        @Nullable Duration connectTimeout,
        @Nullable Integer instances,
        Networks trustedProxies,
        ForwardedHeader forwardedHeader,
        int ipv6Prefix,
        @Nullable KeyPart plan,
        ZoneId zone,
        Set<String> headers,
        int maxWaiting,
        int memoryCapacity,
        Duration billingKeep) {

    static final String CLASSIC_HEADERS = "x-ratelimit";
    static final String DRAFT_HEADERS = "draft-10";

    private static RateLimitProperties bind(Environment environment) {
        BindHandler withoutRules = new BindHandler() {
            @Override
            public <T> @Nullable Bindable<T> onStart(
                    ConfigurationPropertyName name, Bindable<T> target, BindContext context) {
                return name.equals(RuleBinder.RULES) ? null : target;
            }
        };
        return Binder.get(environment)
                .bindOrCreate(RateLimitProperties.PREFIX, Bindable.of(RateLimitProperties.class), withoutRules);
    }

    public static Settings read(ConfigurableEnvironment environment, KeyParts keyParts) {
        PropertyNames.checkSettings(environment);
        RateLimitProperties typed = bind(environment);
        String instances = Values.optional(typed.instances());
        String connectTimeout = Values.optional(typed.redis().connectTimeout());
        String plan = Values.optional(typed.plan());
        String application = environment.getProperty("spring.application.name", "application");
        String header = Objects.requireNonNullElse(Values.optional(typed.forwardedHeader()), ForwardedHeader.DEFAULT);
        return new Settings(
                typed,
                keyParts,
                Objects.requireNonNullElse(Values.optional(typed.namespace()), application),
                Values.optional(typed.namespace()) != null
                        || StringUtils.hasText(environment.getProperty("spring.application.name")),
                Values.duration("timeout", typed.timeout(), Duration.ofMillis(1), Duration.ofMinutes(1)),
                connectTimeout == null
                        ? Binder.get(environment)
                                .bind("spring.data.redis.connect-timeout", Duration.class)
                                .orElse(null)
                        : Values.duration(
                                "redis.connect-timeout", connectTimeout, Duration.ofMillis(1), Duration.ofMinutes(1)),
                instances == null ? null : (int) Values.whole("instances", instances, 1, 100_000),
                Values.read("trusted-proxies", () -> Networks.parse(Values.items(typed.trustedProxies()))),
                Values.read("forwarded-header", () -> ForwardedHeader.parse(header)),
                (int) Values.whole("ipv6-prefix", typed.ipv6Prefix(), 1, 128),
                plan == null || plan.equalsIgnoreCase(PlanSource.ByRole.NAME)
                        ? null
                        : Values.read("plan", () -> keyParts.parse(plan)),
                zone(typed.zone()),
                headers(typed.headers()),
                (int) Values.whole("max-waiting", typed.maxWaiting(), 1, 1_000_000),
                (int) Values.whole("memory.capacity", typed.memory().capacity(), 1_000, 1_000_000_000),
                Values.duration("billing.keep", typed.billing().keep(), Duration.ofDays(1), Duration.ofDays(366)));
    }

    private static ZoneId zone(String text) {
        String id = Text.plainSpaces(text);
        try {
            return ZoneId.of(ZoneId.getAvailableZoneIds().stream()
                    .filter(id::equalsIgnoreCase)
                    .findFirst()
                    .orElse(id));
        } catch (DateTimeException e) {
            throw Values.invalid(
                    "zone", Text.quote(text) + " is not a time zone.", "Write UTC, or a name such as Europe/Berlin.");
        }
    }

    private static Set<String> headers(List<String> typed) {
        Set<String> styles = new HashSet<>();
        for (String style : Values.items(typed)) {
            styles.add(Stream.of(CLASSIC_HEADERS, DRAFT_HEADERS, "none")
                    .filter(known -> PropertyNames.uniform(known).equals(PropertyNames.uniform(style)))
                    .findFirst()
                    .orElseThrow(() -> Values.invalid(
                            "headers",
                            Text.quote(style) + " is not a header style.",
                            "Use x-ratelimit, draft-10, both, or none.")));
        }
        if (styles.contains("none") && styles.size() > 1) {
            throw Values.invalid("headers", "It has none beside a style.", "Keep one or the other.");
        }
        return styles;
    }

    public QuotaHeaders quotaHeaders() {
        return new QuotaHeaders(headers.contains(CLASSIC_HEADERS), headers.contains(DRAFT_HEADERS));
    }

    /** The hash tag of the keys that a namespace's nodes share. Part of the stored format. */
    public String namespaceTag() {
        return Digests.of(namespace, Digests.BUCKET_CHARS);
    }

    /** A record's default text would show the passwords in URLs. */
    @Override
    public String toString() {
        return "Settings of " + namespace;
    }
}
