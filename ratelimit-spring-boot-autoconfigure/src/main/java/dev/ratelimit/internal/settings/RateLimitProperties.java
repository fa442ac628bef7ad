package dev.ratelimit.internal.settings;

import dev.ratelimit.internal.rule.FailurePolicy;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The properties as typed. Numbers and durations stay text here, because the binder would read 1.5 as 1, and 15 as
 * milliseconds. This is no bean, so that a refresh with a mistake in it can't break the running rules.
 *
 * @param enabled Whether anything is limited.
 * @param store Where counts are kept.
 * @param namespace Applications that share it share limits. Defaults to spring.application.name.
 * @param timeout The longest a request waits for a store.
 * @param onFailure What a rule does while its store is unavailable.
 * @param instances The number of nodes that a fallback limit is divided by. Learned through the store by default, and 4 until then.
 * @param trustedProxies The addresses or CIDR ranges of your proxies. The limiter believes a forwarded address only from these.
 * @param forwardedHeader The header in which trusted proxies name the client.
 * @param ipv6Prefix The length of the network by which IPv6 clients are counted.
 * @param plan The key source that names a caller's plan, or role, or ip.
 * @param zone Where fixed windows of a day or a month begin.
 * @param headers Quota header styles: x-ratelimit, draft-10, or none.
 * @param rememberRefusals Whether a repeat of a refused request is refused without asking the store.
 * @param maxWaiting How many requests may wait for a turn on one node.
 * @param rules Rules by name.
 */
@ConfigurationProperties(RateLimitProperties.PREFIX)
public record RateLimitProperties(
        @DefaultValue("true") boolean enabled,
        @DefaultValue("auto") StoreChoice store,
        @DefaultValue Redis redis,
        @DefaultValue Postgres postgres,
        @DefaultValue Memory memory,
        @Nullable String namespace,
        @DefaultValue("100ms") String timeout,
        @DefaultValue("local") FailurePolicy onFailure,
        @Nullable String instances,
        @DefaultValue List<String> trustedProxies,
        @DefaultValue("X-Forwarded-For") String forwardedHeader,
        @DefaultValue("64") String ipv6Prefix,
        @Nullable String plan,
        @DefaultValue("UTC") String zone,
        @DefaultValue("x-ratelimit") List<String> headers,
        @DefaultValue("true") boolean rememberRefusals,
        @DefaultValue("100") String maxWaiting,
        @DefaultValue Billing billing,
        @DefaultValue Insight insight,
        @DefaultValue Graphql graphql,
        @DefaultValue Health health,
        @DefaultValue Region region,
        @DefaultValue Map<String, RuleProperties> rules) {

    static final String PREFIX = "ratelimit";

    public enum StoreChoice {
        AUTO,
        REDIS,
        POSTGRES,
        MEMORY
    }

    public enum SchemaChoice {
        ALWAYS,
        NEVER
    }

    enum ClockChoice {
        SERVER,
        APPLICATION
    }

    /**
     * How Redis is used.
     *
     * @param url A Redis for the limiter alone, which changes nothing else in the application. Defaults to the application's.
     * @param clock Whose clock the limits run on.
     * @param sharded Whether each script call must keep to one hash tag. Learned from the server by default.
     * @param connectTimeout The longest that connecting may take. Defaults to the application's, or else 5s.
     */
    public record Redis(
            @Nullable String url,
            @DefaultValue("server") ClockChoice clock,
            @Nullable Boolean sharded,
            @Nullable String connectTimeout,
            @DefaultValue Ssl ssl) {
        public boolean usesApplicationClock() {
            return clock == ClockChoice.APPLICATION;
        }
    }

    /**
     * TLS for the limiter's own Redis.
     *
     * @param bundle The name of an SSL bundle for ratelimit.redis.url.
     */
    public record Ssl(@Nullable String bundle) {}

    /**
     * How PostgreSQL is used.
     *
     * @param url A JDBC URL. Defaults to that of the application's database.
     * @param username The user to log in as.
     * @param password That user's password.
     * @param schema Where the tables are. Defaults to the connection's.
     * @param initializeSchema Whether the limiter makes its tables if they are missing.
     */
    public record Postgres(
            @Nullable String url,
            @Nullable String username,
            @Nullable String password,
            @Nullable String schema,
            @DefaultValue("always") SchemaChoice initializeSchema) {}

    /**
     * The in-memory store, which also stands in while another is unavailable.
     *
     * @param capacity The buckets that it holds. A sliding log takes one more for each 8 requests in it.
     */
    record Memory(@DefaultValue("100000") String capacity) {}

    /**
     * For billed rules.
     *
     * @param keep How long ended periods and the ids of closed grants are kept.
     * @param journal The folder for what a node serves while its store is away. The default is under java.io.tmpdir.
     */
    public record Billing(
            @DefaultValue("100d") String keep, @Nullable String journal) {}

    /**
     * Summaries of who uses each rule.
     *
     * @param enabled Whether nodes share summaries of their callers.
     * @param keep How far back they reach.
     * @param reveal The key sources whose values are stored as names. Any other shows as its digest.
     */
    public record Insight(
            @DefaultValue("false") boolean enabled,
            @DefaultValue("24h") String keep,

            @DefaultValue({"ip", "user", "claim", "path", "route", "method"})
            List<String> reveal) {}

    /**
     * For Spring for GraphQL.
     *
     * @param rule The rule that each operation pays, by the objects that it returns.
     */
    public record Graphql(@Nullable String rule) {}

    /**
     * The health component.
     *
     * @param degradedStatus The status to report while a store is unavailable.
     */
    public record Health(@DefaultValue("UP") String degradedStatus) {}

    /**
     * For rules with a global scope.
     *
     * @param name This region.
     * @param shares Starting weights by region.
     * @param coordinator The URL of a Redis that regions report to, so that shares move.
     * @param rebalance How often regions report.
     */
    public record Region(
            @Nullable String name,
            @DefaultValue Map<String, String> shares,
            @Nullable String coordinator,
            @DefaultValue("5s") String rebalance) {}
}
