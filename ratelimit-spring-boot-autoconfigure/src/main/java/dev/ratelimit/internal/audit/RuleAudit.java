package dev.ratelimit.internal.audit;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.HandlerPaths;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Condition;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;

/** Finds the settings of one rule that are accepted, and can't have their effect. */
final class RuleAudit {
    private static final Pattern SECRET = Pattern.compile("(?i)(api.?key|token|secret|authorization|cookie)$");

    private final Rule rule;
    private final List<String> found = new ArrayList<>(0);

    private RuleAudit(Rule rule) {
        this.rule = rule;
    }

    static List<String> of(Rule rule) {
        RuleAudit audit = new RuleAudit(rule);
        audit.keys();
        audit.secrets();
        audit.conditions();
        audit.counting();
        if (!rule.match().isEmpty()) {

            audit.routes();
            audit.messages();
        }
        return audit.found;
    }

    private void noteIf(boolean holds, String setting, String text) {
        if (holds) {
            found.add(rule.about(setting) + text);
        }
    }

    private void keys() {
        for (KeyPart part : rule.allKeyParts()) {
            List<KeySource> sources = part.sources();
            sources.subList(0, sources.size() - 1).stream()
                    .filter(KeySource::isAlwaysThere)
                    .limit(1)
                    .forEach(always -> found.add(rule.about(rule.key().contains(part) ? "key" : "fair-by") + "In '"
                            + part + "', every request has a value for " + always
                            + ", so the sources after it are never read. Put it last."));
        }
        noteIf(
                rule.missingKey() != MissingKey.ADDRESS
                        && !rule.match().isEmpty()
                        && rule.loginName() == null
                        && !BilledRule.isBilled(rule)
                        && rule.allKeyParts().stream().noneMatch(KeyPart::canBeMissing),
                "missing-key",
                "Every request has a value for the key " + rule.key()
                        + ", so missing-key never applies. Remove it, or remove from the key the source that always has a value, such as ip.");
    }

    private void conditions() {
        Set<String> compared = new HashSet<>();
        boolean isBeyondHttp = !rule.match().isEmpty() && rule.httpMatch().isEmpty();
        for (Condition condition : rule.when()) {
            List<KeySource> sources = condition.sources().distinct().toList();
            KeySource source = sources.get(0);
            boolean isExact = condition.authorities().isEmpty()
                    && condition.comparisons().stream()
                            .allMatch(each ->
                                    each.pattern() != null && each.pattern().isExact());
            noteIf(
                    sources.size() == 1
                            && isExact
                            && source.type() != KeySource.Type.CLAIM
                            && !compared.add(source.tag()),
                    "when",
                    "All of its entries must hold, and two of them give a value for " + source
                            + ", so the rule may never apply. To accept either value, join the two in one entry, as in a | b.");
            noteIf(
                    isBeyondHttp && sources.stream().allMatch(each -> each.type() == KeySource.Type.PARAM),
                    "when",
                    "Only an HTTP request has parameters, so the rule's match never applies. Use a header.");
        }
    }

    private void secrets() {
        rule.key().stream()
                .flatMap(part -> part.sources().stream())
                .forEach(source -> noteIf(
                        BilledRule.isBilled(rule)
                                && SECRET.matcher(source.name()).find(),
                        "key",
                        "A billed rule stores and shows its customers' names, and " + source
                                + " looks like a secret. Use user, a claim, or a bean that gives the customer's id."));
    }

    private void counting() {

        if (rule.hasOnlyConcurrencyLimits()) {
            String text = "It applies to rates, and the rule has only concurrency limits. Add a rate, or remove it.";
            noteIf(rule.cost() != 1, "cost", text);
            noteIf(!rule.costs().isEmpty(), "costs", text);
            noteIf(rule.count() != Count.ALL, "count", text);
            noteIf(rule.resetOnSuccess(), "reset-on-success", text);
            noteIf(rule.algorithm() != Algorithm.TOKEN_BUCKET, "algorithm", text);
        }
        noteIf(
                rule.count() == Count.SUCCESSES && rule.resetOnSuccess(),
                "reset-on-success",
                "Each success clears the count of successes, so the limit is never reached. Remove it, or write count: failures.");
    }

    private void messages() {
        if (!rule.countsRejections() && rule.match().stream().allMatch(route -> Route.STOMP.equals(route.method()))) {
            noteIf(
                    !rule.maxWait().isZero(),
                    "max-wait",
                    "A STOMP message never waits, since it would hold up its session. Write max-wait: 0s.");
            noteIf(
                    rule.countsOutcome(),
                    "match",
                    "Spring hides a STOMP handler's exception, so every message is a success. Name the rule in @RateLimited on the handler instead.");
        }
    }

    private void routes() {
        for (Route left : rule.except()) {
            noteIf(
                    rule.match().stream().noneMatch(route -> overlap(route, left)),
                    "except",
                    Text.quote(left.toString()) + " is outside the rule's match. Write the whole path, as in match.");
        }
        noteIf(
                rule.except().containsAll(rule.match()),
                "except",
                "It leaves out all that the rule matches. To switch the rule off, write mode: disabled.");
        for (String method : rule.costs().keySet()) {
            noteIf(
                    rule.match().stream().noneMatch(route -> route.covers(method)),
                    "costs." + method,
                    "The rule matches no such request. Add the method to match, or remove its cost.");
        }
        RuleExtension.Dividing divided = rule.extension(RuleExtension.Dividing.class);
        for (Route favoured : divided == null ? List.<Route>of() : divided.routes()) {
            noteIf(
                    rule.match().stream().noneMatch(route -> overlap(route, favoured)),
                    "priorities",
                    Text.quote(favoured.toString())
                            + " is outside the rule's match. Write the whole path, or widen match.");
        }
    }

    private static boolean overlap(Route one, Route other) {
        if (one.isBeyondHttp() || other.isBeyondHttp()) {
            return Objects.equals(one.method(), other.method());
        }
        boolean methods = other.method() == null
                || one.covers(other.method())
                || (one.method() != null && other.covers(one.method()));
        return methods && (!Host.HAS_WEB || HandlerPaths.overlap(one.segments(), other.segments(), true));
    }
}
