package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads the caller whom an operator wants to block, exempt or look up under all rules.
 *
 * @param range gives the one spelling of a CIDR range, and refuses any other text
 */
public record AccessTargets(
        Rulebook rulebook, CallerNames names, UnaryOperator<String> range, Predicate<String> isAddress) {

    private static final Set<KeySource.Type> ALWAYS_READABLE =
            Set.of(KeySource.Type.IP, KeySource.Type.USER, KeySource.Type.CLAIM, KeySource.Type.HEADER);

    record Target(Caller caller, AccessEntry.Shape shape) {

        /** The caller in the form of a call, so that the access list also finds a range that holds their address. */
        CallerContext asContext() {
            return new CallerContext() {
                @Override
                public @Nullable String valueOf(KeySource source) {
                    return caller.parts().stream()
                            .filter(part -> part.source().equals(source.tag()))
                            .map(Caller.Value::text)
                            .findFirst()
                            .orElse(null);
                }

                @Override
                public List<String> valuesOf(KeySource source) {
                    return Stream.ofNullable(valueOf(source)).toList();
                }

                @Override
                public @Nullable String address() {
                    String address = valueOf(KeySource.IP);
                    return address == null ? null : address.split("/", 2)[0];
                }
            };
        }
    }

    /**
     * With {@code mustBeReadable}, a source that the limiter never reads from a call is refused. Lifting and looking up
     * leave it off, so that an old block or exemption can always be found.
     */
    Target read(String text, boolean mustBeReadable) {
        List<KeySource> known = List.copyOf(rulebook.keySources());
        Caller caller = names.read(text, CallerNames.ANY_RULE, List.of(List.of(known)));
        List<Caller.Value> parts = caller.parts();
        for (Caller.Value part : parts) {
            if (part.source().equals(KeySource.IP.tag()) && !isAddress.test(part.text())) {
                String spelled = InvalidSettingException.at("caller", () -> range.apply(part.text()));
                if (parts.size() == 1) {
                    int bits =
                            spelled.contains("/") ? Integer.parseInt(spelled.substring(spelled.indexOf('/') + 1)) : 0;
                    return new Target(
                            names.callers().of(List.of(new Caller.Value(part.source(), spelled))),
                            new AccessEntry.Shape(List.of(KeySource.IP), bits));
                }
                if (mustBeReadable && !spelled.equals(names.addressKey().apply(spelled.split("/", 2)[0]))) {
                    throw new InvalidSettingException(
                            "caller: A range can't be joined with another source.",
                            "Give one address, or the range alone.");
                }
            }
        }
        if (parts.isEmpty() || parts.stream().anyMatch(part -> part.source().equals(Caller.Value.GIVEN))) {
            if (mustBeReadable && !parts.isEmpty()) {
                checkKeyFromCode(caller);
            }
            return new Target(caller, AccessEntry.Shape.UNKNOWN);
        }
        return new Target(
                caller,
                new AccessEntry.Shape(
                        parts.stream()
                                .map(part -> sourceOf(part, known, mustBeReadable))
                                .toList(),
                        0));
    }

    /** Whether it is a range of several callers. One IPv6 caller is counted as a small range too. */
    boolean isWiderThanAKey(Target target) {
        String text = target.caller().text();
        return target.shape().prefixBits() > 0
                && !text.equals(names.addressKey().apply(text.split("/", 2)[0]));
    }

    /**
     * A block or exemption by a key from code is found by its digest, so the key must be spelled as calls are counted.
     */
    private void checkKeyFromCode(Caller caller) {
        List<Caller.Value> parts = caller.parts();
        for (ActiveRule active : rulebook.all()) {
            Rule rule = active.rule();
            if (parts.size() > 1
                    && rulebook.keysOf(rule).stream()
                            .anyMatch(key -> CallerNames.fits(parts, key, CallerNames.ANY_RULE))) {
                return;
            }
            Caller.Value customer = Callers.underRule(parts.get(0), rule);
            if (parts.size() == 1
                    && rule.hasOwnCounter()
                    && !customer.text().equals(parts.get(0).text())) {
                throw new InvalidSettingException(
                        "caller: Rule '" + rule.name() + "' counts its customers in lower case.",
                        "Write the key so. For a key from code in just this spelling, give digest=" + caller.digest()
                                + ".");
            }
        }
        if (parts.size() > 1) {
            throw new InvalidSettingException(
                    "caller: No annotation has a key of the parts "
                            + parts.stream().map(Caller.Value::source).toList() + ".",
                    "Give the parts in the annotation's order, or one part alone.");
        }
    }

    private static KeySource sourceOf(Caller.Value part, List<KeySource> known, boolean mustBeReadable) {
        KeySource source = KeySource.parse(part.source());
        // A source's name is stored as it is. PostgreSQL can't hold a NUL, and Redis answers with one line for each
        // entry of the access list.
        if (mustBeReadable && !Text.isPrintable(source.name())) {
            throw new InvalidSettingException(
                    "caller: " + Text.quote(source.tag()) + " has a control character, or is not valid Unicode.",
                    "Write the source's name in plain text.");
        }
        Optional<KeySource> inUse = known.stream()
                .filter(own -> own.tag().equals(source.tag()))
                .max(Comparator.comparing(KeySource::lower));
        if (mustBeReadable
                && (source.type() == KeySource.Type.GLOBAL
                        || (inUse.isEmpty() && !ALWAYS_READABLE.contains(source.type())))) {
            throw new InvalidSettingException(
                    "caller: " + Text.quote(source.tag()) + " names no caller that the limiter reads.",
                    "Use ip, user, claim:NAME, header:NAME, key, or a source in a rule's key.");
        }
        return inUse.orElse(source);
    }
}
