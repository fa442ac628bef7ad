package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.util.Map;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.annotation.DeleteOperation;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.lang.Nullable;

/** {@code /actuator/ratelimitrules}. */
@WebEndpoint(id = RulesEndpoint.ID, defaultAccess = Access.READ_ONLY)
@SuppressWarnings("deprecation") // Boot 3 takes a parameter as optional only with Spring's own Nullable.
public record RulesEndpoint(RuleOperations rules, Times times, NestedField nested) {

    public static final String ID = "ratelimitrules";

    @ReadOperation
    public Map<String, Object> all() {
        return rules.all();
    }

    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> one(@Selector String rule) {
        return Answers.of(() -> rules.one(rule));
    }

    @WriteOperation
    public WebEndpointResponse<Map<String, Object>> change(
            SecurityContext security,
            @Selector String rule,
            @Nullable String settings,
            @Nullable String restore,
            @Nullable String version,
            @Nullable String dryRun,
            @Nullable String expiresIn,
            @Nullable String expiresAt,
            @Nullable String reason) {
        return Answers.ofChange(security, author -> {
            Change change = Change.of(author, reason, times.lifetime(expiresIn, expiresAt));
            Long expected = version == null ? null : versionOf("version", version);
            boolean isDryRun = isTrue("dryRun", dryRun);
            if (restore != null && (settings != null || change.lifetime() != null)) {
                throw new InvalidSettingException(
                        "restore: It is given beside settings or an end.",
                        "Restore first, and then make the other change.");
            }
            return rules.result(
                    restore != null
                            ? rules.admin().restoreRule(rule, versionOf("restore", restore), expected, isDryRun, change)
                            : rules.admin()
                                    .changeRule(
                                            rule,
                                            settings == null ? Map.of() : nested.map(settings),
                                            expected,
                                            isDryRun,
                                            change),
                    isDryRun);
        });
    }

    @DeleteOperation
    public WebEndpointResponse<Map<String, Object>> takeBack(
            SecurityContext security, @Selector String rule, @Nullable String version, @Nullable String reason) {
        return Answers.ofChange(
                security,
                author -> rules.result(
                        rules.admin()
                                .restoreRule(
                                        rule,
                                        0,
                                        version == null ? null : versionOf("version", version),
                                        false,
                                        Change.of(author, reason, null)),
                        false));
    }

    private static long versionOf(String field, String text) {
        if (!text.strip().matches("\\d{1,15}")) {
            throw new InvalidSettingException(
                    field + ": " + Text.quote(text) + " is not a version.",
                    "Give a whole number, as the rule's history has them.");
        }
        return Long.parseLong(text.strip());
    }

    private static boolean isTrue(String field, @Nullable String text) {
        if (text != null && !text.strip().matches("(?i)true|false")) {
            throw new InvalidSettingException(
                    field + ": " + Text.quote(text) + " is neither true nor false.", "Write one of those.");
        }
        return text != null && Boolean.parseBoolean(text.strip());
    }
}
