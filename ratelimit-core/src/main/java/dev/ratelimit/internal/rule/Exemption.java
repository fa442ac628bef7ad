package dev.ratelimit.internal.rule;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Whom a rule skips.
 *
 * @param entries as they were written
 * @param authorities with each role as its {@code ROLE_} authority
 */
public record Exemption(List<String> entries, Predicate<String> addresses, Set<String> authorities) {
    private static final Pattern GRANT = Pattern.compile("(?i)(role|authority) ?: ?(.*)");
    private static final String ROLE_PREFIX = "ROLE_";

    /** {@code networks} reads the entries that name no role or authority. */
    public static Exemption parse(List<String> entries, Function<List<String>, Predicate<String>> networks) {
        List<String> ranges = new ArrayList<>();
        Set<String> authorities = new HashSet<>();
        for (String entry : entries) {
            Matcher grant = GRANT.matcher(entry);
            if (!grant.matches()) {
                ranges.add(entry);
            } else if (grant.group(2).isEmpty()) {
                throw new InvalidSettingException(
                        Text.quote(entry) + " has no name.", "Write role:ADMIN or authority:SCOPE_admin.");
            } else {
                boolean bareRole = grant.group(1).equalsIgnoreCase("role")
                        && !grant.group(2).startsWith(ROLE_PREFIX);
                authorities.add((bareRole ? ROLE_PREFIX : "") + grant.group(2));
            }
        }
        try {
            return new Exemption(entries, networks.apply(ranges), Set.copyOf(authorities));
        } catch (InvalidSettingException e) {
            throw new InvalidSettingException(
                    e.problem(), e.fix() + " For a login, write role:NAME or authority:NAME.");
        }
    }
}
