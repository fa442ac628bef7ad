package dev.ratelimit.internal.rulebook;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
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
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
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

    // Each is read from every call. Ranges are bounded by their lengths.
    private static final int MAX_SHAPES = 64;

    /** Tells which ranges an address is in. */
    @FunctionalInterface
    public interface Networks {

        /** The network of so many bits that the address is in, spelled as a range. */
        String of(String address, int prefixBits);

        /** The address's first 64 bits, which are cheaper to compare than a range's digest. */
        default long leadingBits(String address) {
            return 0;
        }
    }

    /**
     * One way to read a call.
     *
     * @param skipsFilter whether an entry that it may find has no hint
     * @param isOfCustomer whether it reads a billed rule's customer, whom an operator names as {@code key=NAME}
     */
    private record Probe(
            List<KeyPart> key, int prefixBits, boolean needsSecurity, boolean skipsFilter, boolean isOfCustomer) {}

    private record Probes(
            List<Probe> ofKeys, List<Probe> ofRanges, boolean blocksAfterSecurity, boolean hasUnknownShape) {}

    private final Rulebook rulebook;
    private final Callers callers;
    private final Networks networks;
    private final MicroClock intervalClock;
    private final MicroClock clock;
    private final CallerTable<AccessEntry.Shape> blocks;
    private final CallerTable<AccessEntry.Shape> exemptions;
    private final LoadingCache<Budget, Budget> withoutRefusals =
            Caffeine.newBuilder().maximumSize(1_000).executor(Runnable::run).build(Budget::inShadow);
    private volatile Probes probes = new Probes(List.of(), List.of(), false, false);
    private Collection<KeySource> sourcesOfProbes = List.of();

    public AccessList(
            Rulebook rulebook, Callers callers, Networks networks, MicroClock intervalClock, MicroClock clock) {
        this.rulebook = rulebook;
        this.callers = callers;
        this.networks = networks;
        this.intervalClock = intervalClock;
        this.clock = clock;
        this.blocks = new CallerTable<>(intervalClock);
        this.exemptions = new CallerTable<>(intervalClock);
    }

    /** Whoever changes it calls {@link #refresh} afterwards. */
    public CallerTable<AccessEntry.Shape> table(AccessEntry.Action action) {
        return action == AccessEntry.Action.BLOCK ? blocks : exemptions;
    }

    /** Works out what to read of each call. */
    @SuppressWarnings("ReferenceEquality") // The rulebook replaces its list.
    public void refresh() {
        boolean blocksChanged = blocks.takeValuesChanged();
        if (!exemptions.takeValuesChanged() && !blocksChanged && sourcesOfProbes == rulebook.keySources()) {
            return;
        }
        Map<AccessEntry.Shape, Boolean> skipsFilter = new LinkedHashMap<>();
        for (CallerTable<AccessEntry.Shape> table : List.of(blocks, exemptions)) {
            table.values()
                    .forEach(shape -> shapesOf(shape, table)
                            .forEach(each ->
                                    skipsFilter.merge(each, table.hasItemWithoutHint(shape), Boolean::logicalOr)));
        }
        // The rulebook lists the key sources that are copied when a caller goes along to another thread.
        skipsFilter.keySet().forEach(shape -> keyOf(shape).forEach(rulebook::addKey));
        sourcesOfProbes = rulebook.keySources();
        List<Probe> all = new ArrayList<>();
        skipsFilter.forEach((shape, skips) ->
                all.add(new Probe(keyOf(shape), shape.prefixBits(), shape.needsSecurity(), skips, false)));
        List<KeySource> customers = shapes().anyMatch(AccessEntry.Shape.UNKNOWN::equals)
                ? rulebook.configured().values().stream()
                        .filter(Rule::hasOwnCounter)
                        .map(Rule::onlySource)
                        .distinct()
                        .toList()
                : List.of();
        customers.forEach(source -> all.add(new Probe(
                List.of(new KeyPart(List.of(source))),
                0,
                source.needsSecurity(),
                blocks.hasItemWithoutHint(AccessEntry.Shape.UNKNOWN)
                        || exemptions.hasItemWithoutHint(AccessEntry.Shape.UNKNOWN),
                true)));
        probes = new Probes(
                all.stream().filter(probe -> probe.prefixBits() == 0).toList(),
                all.stream().filter(probe -> probe.prefixBits() > 0).toList(),
                blocks.values().stream()
                                .flatMap(shape -> shapesOf(shape, blocks))
                                .anyMatch(AccessEntry.Shape::needsSecurity)
                        || (blocks.values().contains(AccessEntry.Shape.UNKNOWN)
                                && customers.stream().anyMatch(KeySource::needsSecurity)),
                shapes().anyMatch(AccessEntry.Shape.UNKNOWN::equals));
    }

    private static List<KeyPart> keyOf(AccessEntry.Shape shape) {
        return shape.sources().stream()
                .map(source -> source.type() == KeySource.Type.CLAIM ? source.withEveryValue() : source)
                .map(source -> new KeyPart(List.of(source)))
                .toList();
    }

    private Stream<AccessEntry.Shape> shapes() {
        return Stream.concat(blocks.values().stream(), exemptions.values().stream());
    }

    /**
     * An entry that has only a digest may be of any key source. Only the sources that are cheap to read are tried for
     * every call, and the others are compared where a rule reads them anyway, as keys from code are.
     */
    private Stream<AccessEntry.Shape> shapesOf(AccessEntry.Shape shape, CallerTable<AccessEntry.Shape> table) {
        return !shape.equals(AccessEntry.Shape.UNKNOWN)
                ? Stream.of(shape)
                : rulebook.keySources().stream()
                        .filter(source -> table.hasItemWithoutHint(shape))
                        .filter(source -> source.isOfTheLogin()
                                || source.type() == KeySource.Type.HEADER
                                || source.equals(KeySource.IP))
                        .map(source -> new AccessEntry.Shape(List.of(source), 0));
    }

    public void checkRoomFor(Set<AccessEntry.Shape> added) {
        long all = Stream.concat(shapes(), added.stream())
                .filter(shape -> shape.prefixBits() == 0)
                .distinct()
                .count();
        if (all > MAX_SHAPES && !shapes().collect(Collectors.toSet()).containsAll(added)) {
            throw new InvalidSettingException(
                    "caller: Blocks and exemptions would name callers by " + all + " different sources, and may use "
                            + MAX_SHAPES + ".",
                    "Each is read from every call. Name the callers by a source that is in use, such as user or ip.");
        }
    }

    /** The hint under which calls will look for this entry. Part of the stored format. */
    public int hintOf(Caller caller, AccessEntry.Shape shape) {
        return shape.prefixBits() == 0
                ? CallerTable.hintOf(caller)
                : hintOfRange(networks.leadingBits(caller.text().split("/", 2)[0]), shape.prefixBits());
    }

    private static int hintOfRange(long leadingBits, int prefixBits) {
        return CallerTable.hintOf((leadingBits & (-1L << Math.max(0, Long.SIZE - prefixBits))) + prefixBits);
    }

    public boolean isEmpty() {
        return blocks.size() == 0 && exemptions.size() == 0;
    }

    /** Whether an entry names its caller only by a digest or by a key from code. */
    boolean hasUnknownShape() {
        return probes.hasUnknownShape();
    }

    /** Whether a request that has met its rules before Spring Security may yet turn out to be blocked. */
    public boolean blocksAfterSecurity() {
        return probes.blocksAfterSecurity();
    }

    void addSources(boolean afterSecurity, Collection<KeySource> sources) {
        Probes known = probes;
        for (Probe probe : known.ofKeys()) {
            if (afterSecurity || !probe.needsSecurity()) {
                probe.key().forEach(part -> sources.addAll(part.sources()));
            }
        }
        if (!known.ofRanges().isEmpty()) {
            sources.add(KeySource.IP);
        }
    }

    /**
     * Finds the entry that wins for a call.
     *
     * @param counted whom the rule counts the call as
     */
    public @Nullable AccessEntry find(CallerContext context, boolean afterSecurity, List<Caller> counted) {
        Probes known = probes;
        AccessEntry found = null;
        for (int i = 0; i < counted.size(); i++) {
            Caller caller = counted.get(i);
            found = AccessEntry.stricter(found, entryOf(caller, blocks.find(caller), exemptions.find(caller)));
        }
        for (int i = 0; i < known.ofKeys().size(); i++) {
            Probe probe = known.ofKeys().get(i);
            List<Caller> read = afterSecurity || !probe.needsSecurity() ? read(probe.key(), context) : List.of();
            for (int j = 0; j < read.size(); j++) {
                Caller caller = probe.isOfCustomer()
                        ? callers.of(Callers.given(read.get(j).texts().get(0)))
                        : read.get(j);
                if (probe.skipsFilter() || mayHave(CallerTable.hintOf(caller))) {
                    found = AccessEntry.stricter(found, entryOf(caller));
                }
            }
        }
        return AccessEntry.stricter(found, findRange(context));
    }

    /** Finds the entry that wins among those of ranges. */
    public @Nullable AccessEntry findRange(CallerContext context) {
        List<Probe> ranges = probes.ofRanges();
        String address = ranges.isEmpty() ? null : context.address();
        return address == null ? null : inRanges(address, ranges);
    }

    private @Nullable AccessEntry inRanges(String address, List<Probe> ranges) {
        long leadingBits = networks.leadingBits(address);
        AccessEntry found = null;
        for (int i = 0; i < ranges.size(); i++) {
            int bits = ranges.get(i).prefixBits();
            if (ranges.get(i).skipsFilter() || mayHave(hintOfRange(leadingBits, bits))) {
                Caller range = callers.of(new Caller.Value(KeySource.IP.tag(), networks.of(address, bits)));
                found = AccessEntry.stricter(found, entryOf(range));
            }
        }
        return found;
    }

    private boolean mayHave(int hint) {
        return blocks.mayHave(hint) || exemptions.mayHave(hint);
    }

    private @Nullable AccessEntry entryOf(Caller caller) {
        return entryOf(caller, blocks.get(caller.digest()), exemptions.get(caller.digest()));
    }

    private static @Nullable AccessEntry entryOf(
            Caller caller, CallerTable.@Nullable Item<?> block, CallerTable.@Nullable Item<?> exemption) {
        if (block != null) {
            return new AccessEntry(caller, AccessEntry.Action.BLOCK, block.endsAtMicros());
        }
        return exemption == null ? null : new AccessEntry(caller, AccessEntry.Action.EXEMPT, exemption.endsAtMicros());
    }

    /** Gives each caller whom the call can be read as. There is none if it has no value for a part. */
    private List<Caller> read(List<KeyPart> key, CallerContext context) {
        try {
            List<Caller.Value> first = valuesOf(key.get(0), context);
            if (first.isEmpty() || (key.size() == 1 && first.size() == 1)) {
                return first.isEmpty() ? List.of() : List.of(callers.of(first.get(0)));
            }
            Stream<List<Caller.Value>> readings = first.stream().map(List::of);
            for (KeyPart part : key.subList(1, key.size())) {
                List<Caller.Value> values = valuesOf(part, context);
                readings = readings.flatMap(earlier -> values.stream()
                        .map(value -> Stream.concat(earlier.stream(), Stream.of(value))
                                .toList()));
            }
            return readings.map(callers::of).toList();
        } catch (RuntimeException e) {
            // A resolver that was written for other routes must not fail this request.
            rulebook.warnings()
                    .raise(
                            "blocks and exemptions",
                            () -> "A block or an exemption by " + key
                                    + " can't be checked for some requests: " + Text.quote(e.toString())
                                    + ". Have the resolver return null where it has no value.");
            return List.of();
        }
    }

    /** A claim that is a list, such as of groups, names the caller as a whole and by each of its items. */
    private static List<Caller.Value> valuesOf(KeyPart part, CallerContext context) {
        Caller.Value whole = Callers.firstValue(part, context);
        KeySource source = part.sources().get(0);
        if (whole == null || source.type() != KeySource.Type.CLAIM) {
            return whole == null ? List.of() : List.of(whole);
        }
        Stream<Caller.Value> items = Stream.ofNullable(context.valuesOf(source))
                .flatMap(List::stream)
                .flatMap(item -> Stream.ofNullable(Callers.clean(item)))
                .map(item -> Callers.counted(source, item));
        return Stream.concat(Stream.of(whole), items).distinct().toList();
    }

    Claim exempted(Claim claim) {
        ObservedCaller identity = claim.identity();
        return claim.impatient()
                .with(withoutRefusals.get(claim.budget()), claim.cost())
                .as(identity == null ? null : identity.exempt());
    }

    /** Makes a claim that is refused as under a ban, whatever the rule's limits and mode. */
    Claim blocked(ActiveRule rule, AccessEntry entry, @Nullable ObservedCaller refused) {
        long ends = entry.endsAtMicros();
        long micros = ends == CallerTable.NEVER ? STANDING_RETRY_MICROS : Math.max(1, ends - intervalClock.nowMicros());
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
        return new Claim(budget, Caller.named(entry.caller().digest()), 1, false).as(refused);
    }
}
