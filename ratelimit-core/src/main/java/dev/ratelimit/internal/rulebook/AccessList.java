package dev.ratelimit.internal.rulebook;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.ObservedCaller;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Holds an operator's blocks and exemptions. It finds the entry that applies to a call, and makes the claim that
 * carries it out.
 */
public final class AccessList {

    // The retry time that a caller is told if their block has no end.
    private static final long STANDING_RETRY_MICROS = 3600 * Limit.SECOND_MICROS;

    /** Gives the network of so many bits that an address is in, spelled as a range. */
    @FunctionalInterface
    public interface Networks {
        String of(String address, int prefixBits);
    }

    /** {@code byDigest} has the entry that wins for each caller. */
    private record InForce(
            List<AccessEntry> all,
            Map<String, AccessEntry> byDigest,
            List<AccessEntry.Shape> shapes,
            boolean blocksAfterSecurity,
            boolean hasUnknownShape) {}

    private final Rulebook rulebook;
    private final Callers callers;
    private final Networks networks;
    private final MicroClock intervalClock;
    private final MicroClock clock;
    private final LoadingCache<Budget, Budget> withoutRefusals =
            Caffeine.newBuilder().maximumSize(1_000).executor(Runnable::run).build(Budget::inShadow);
    private volatile InForce inForce = new InForce(List.of(), Map.of(), List.of(), false, false);

    public AccessList(
            Rulebook rulebook, Callers callers, Networks networks, MicroClock intervalClock, MicroClock clock) {
        this.rulebook = rulebook;
        this.callers = callers;
        this.networks = networks;
        this.intervalClock = intervalClock;
        this.clock = clock;
    }

    void replace(List<AccessEntry> entries) {
        List<AccessEntry.Shape> shapes =
                entries.stream().flatMap(this::shapesOf).distinct().toList();
        // The rulebook lists the key sources that are copied when a caller goes along to another thread.
        shapes.forEach(shape -> rulebook.addKey(new KeyPart(shape.sources())));
        inForce = new InForce(
                entries,
                entries.stream()
                        .collect(Collectors.toUnmodifiableMap(AccessEntry::digest, entry -> entry, AccessList::winner)),
                shapes,
                entries.stream()
                        .filter(entry -> entry.action() == AccessEntry.Action.BLOCK)
                        .flatMap(this::shapesOf)
                        .anyMatch(AccessEntry.Shape::needsSecurity),
                entries.stream().anyMatch(entry -> entry.shape().equals(AccessEntry.Shape.UNKNOWN)));
    }

    /**
     * An entry that has only a digest may be of any key source. Only the sources that are cheap to read are tried for
     * every call, and the others are compared where a rule reads them anyway.
     */
    private Stream<AccessEntry.Shape> shapesOf(AccessEntry entry) {
        return !entry.shape().equals(AccessEntry.Shape.UNKNOWN)
                ? Stream.of(entry.shape())
                : rulebook.keySources().stream()
                        .filter(source -> source.isOfTheLogin()
                                || source.type() == KeySource.Type.HEADER
                                || source.equals(KeySource.IP))
                        .map(source -> new AccessEntry.Shape(List.of(source), 0));
    }

    public boolean isEmpty() {
        return inForce.byDigest().isEmpty();
    }

    public Collection<AccessEntry> all() {
        return inForce.all();
    }

    /** Whether an entry names its caller only by a digest or by a key from code. */
    boolean hasUnknownShape() {
        return inForce.hasUnknownShape();
    }

    /** Whether a request that has met its rules before Spring Security may yet turn out to be blocked. */
    public boolean blocksAfterSecurity() {
        return inForce.blocksAfterSecurity();
    }

    void addSources(boolean afterSecurity, Collection<KeySource> sources) {
        for (AccessEntry.Shape shape : inForce.shapes()) {
            if (afterSecurity || !shape.needsSecurity()) {
                sources.addAll(shape.sources());
            }
        }
    }

    /**
     * A block wins over an exemption, and a longer entry over a shorter one.
     *
     * @param counted the digests that the rule counts the call by
     */
    public @Nullable AccessEntry find(CallerContext context, boolean afterSecurity, Collection<String> counted) {
        InForce known = inForce;
        AccessEntry found = null;
        for (String digest : counted) {
            found = stricter(found, known.byDigest().get(digest));
        }
        for (AccessEntry.Shape shape : known.shapes()) {
            String digest = afterSecurity || !shape.needsSecurity() ? digestOf(shape, context) : null;
            found = digest == null ? found : stricter(found, known.byDigest().get(digest));
        }
        return found;
    }

    private static @Nullable AccessEntry stricter(@Nullable AccessEntry one, @Nullable AccessEntry other) {
        return one == null ? other : other == null ? one : winner(one, other);
    }

    private static AccessEntry winner(AccessEntry one, AccessEntry other) {
        boolean wins = one.action() == other.action()
                ? one.lastsUntil(other.endsAtMicros())
                : one.action() == AccessEntry.Action.BLOCK;
        return wins ? one : other;
    }

    private @Nullable String digestOf(AccessEntry.Shape shape, CallerContext context) {
        if (shape.prefixBits() > 0) {
            String address = context.address();
            return address == null
                    ? null
                    : callers.digestOf(new Caller.Value(KeySource.IP.tag(), networks.of(address, shape.prefixBits())));
        }
        try {
            Caller caller = callers.of(shape.sources().stream()
                    .map(source -> Callers.valueOf(new KeyPart(List.of(source)), context))
                    .toList());
            return caller.missingPart() == null ? caller.digest() : null;
        } catch (RuntimeException e) {
            // A resolver that was written for other routes must not fail this request.
            rulebook.warnings()
                    .raise(
                            "the orders",
                            () -> "A block or an exemption by " + shape.sources()
                                    + " can't be checked for some requests: " + Text.quote(e.toString())
                                    + ". Have the resolver return null where it has no value.");
            return null;
        }
    }

    Claim exempted(Claim claim) {
        ObservedCaller identity = claim.identity();
        return claim.impatient()
                .with(withoutRefusals.get(claim.budget()), claim.cost())
                .as(identity == null ? null : identity.exempt());
    }

    /** Makes a claim that is refused as under a ban, whatever the rule's limits and mode. */
    Claim blocked(ActiveRule rule, AccessEntry entry, @Nullable ObservedCaller refused) {
        Long ends = entry.endsAtMicros();
        long micros = ends == null ? STANDING_RETRY_MICROS : Math.max(1, ends - intervalClock.nowMicros());
        Reading closed = new Reading(Reading.Fit.LATER, 0, 0, 0, micros, clock.nowMicros() + micros, 0, 0);
        Layer refuser =
                Layer.answering(claim -> Verdict.of(claim, List.of(closed, closed), Verdict.Source.MEMORY, false));
        Budget budget = Budget.of(
                rule.rule(),
                List.of(LimitBucket.closed(rule.rule().name())),
                BanBucket.ofOperatorBlock(micros),
                false,
                rule.standard().counts(),
                List.of(refuser));
        return new Claim(budget, Caller.named(entry.digest()), 1, false).as(refused);
    }
}
