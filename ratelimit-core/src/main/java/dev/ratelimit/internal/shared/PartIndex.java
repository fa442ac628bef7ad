package dev.ratelimit.internal.shared;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/**
 * Lists the callers whose key has several parts under each of those parts, so that an operator can find all who have
 * {@code login-name=ann}. A shared store can't be searched for them, since it knows only the digest of the whole key.
 *
 * <p>No request waits for this. A node lists a caller in the background after the store has counted them, for somewhat
 * longer than their count can last. The store may lose the entry, as in a failover, so the node lists a caller who goes
 * on calling again every minute, and sooner if they use up their limit. An entry is never removed before its time,
 * because other nodes would go on believing that it is there. The lists hold digests and limits, and no names.
 */
public final class PartIndex implements Service {
    private static final int REMEMBERED = 100_000;
    private static final int MAX_UNSENT = 50_000;
    private static final int SENT_AT_ONCE = 64;
    private static final long SPARE_MICROS = 60 * Limit.SECOND_MICROS;
    private static final long MAX_LIFE_MICROS = 3_660 * Limit.DAY_MICROS;
    private static final Duration RETRY_INTERVAL = Duration.ofSeconds(1);

    private record Key(String caller, List<String> bucketIds) {}

    private record Listed(long atMicros, long untilMicros) {}

    private record Unsent(Rule rule, List<Caller.Value> parts, String member, long lifeMicros) {}

    private final PartIndexStore store;
    private final String namespace;
    private final Warnings warnings;
    private final Cache<Key, Listed> listed = Caffeine.newBuilder()
            .maximumSize(REMEMBERED)
            .executor(Runnable::run)
            .build();
    private final Map<Key, Unsent> unsent = new ConcurrentHashMap<>();
    private final Periodic sender = new Periodic("index", this::send);

    public PartIndex(PartIndexStore store, String namespace, Warnings warnings) {
        this.store = store;
        this.namespace = namespace;
        this.warnings = warnings;
    }

    /** Hears what the store has said of a caller. It never blocks. */
    void note(Verdict verdict, long nowMicros) {
        Caller caller = verdict.claim().caller();
        long lastsMicros = caller.hasSeveralParts() ? lastsMicros(verdict) : 0;
        if (lastsMicros == 0) {
            return;
        }
        Key key = new Key(
                caller.digest(), verdict.limits().stream().map(Bucket::id).toList());
        Listed last = listed.getIfPresent(key);
        if (last != null
                && last.untilMicros() - nowMicros >= lastsMicros
                && nowMicros - last.atMicros() < (usesUp(verdict) ? Limit.SECOND_MICROS : SPARE_MICROS)) {
            return;
        }
        if (unsent.size() >= MAX_UNSENT) {
            warnings.raise(
                    "the index",
                    () -> "New callers under rule '" + verdict.rule().name() + "' came faster than they could be"
                            + " listed, so a reset by one part of the key may miss some. To reset such a caller, give all parts of their key.");
            return;
        }
        long lifeMicros = lastsMicros + Math.max(SPARE_MICROS, lastsMicros / 2);
        listed.put(key, new Listed(nowMicros, nowMicros + lifeMicros));
        unsent.put(key, new Unsent(verdict.rule(), caller.bounded().parts(), memberOf(verdict), lifeMicros));
        sender.every(RETRY_INTERVAL).runSoon();
    }

    private static boolean usesUp(Verdict verdict) {
        for (int i = 0; i < verdict.limits().size(); i++) {
            if (verdict.readings().get(i).remaining() < verdict.claim().cost()) {
                return verdict.status() == Verdict.Status.ALLOWED;
            }
        }
        return false;
    }

    /** The longest that the caller's counts and ban can last from now, or zero if no reset could make a difference. */
    private static long lastsMicros(Verdict verdict) {
        Budget budget = verdict.claim().budget();
        double longest = 0;
        boolean isSpent = verdict.status() != Verdict.Status.ALLOWED;
        for (int i = 0; i < budget.limits().size(); i++) {
            Reading reading = verdict.readings().get(i);
            if (budget.limits().get(i) instanceof RateBucket rate && reading.remaining() < reading.burst()) {
                double periods =
                        (double) (reading.burst() - reading.remaining()) / (double) Math.max(1, reading.count());
                // A window's units count until it ends, and under a sliding one into the next.
                double bound = rate.kind().hasBurst() ? periods : 2 * Math.max(1, periods);
                longest = Math.max(longest, bound * (double) rate.limit().periodMicros());
                isSpent |= reading.remaining() <= 0;
            }
        }
        // Most calls of a large, quiet crowd end here: the bucket is full again within a second.
        if (!isSpent && longest < Limit.SECOND_MICROS) {
            return 0;
        }
        BanBucket ban = budget.ban();
        return (long) Math.min(MAX_LIFE_MICROS, longest) + (ban == null || !isSpent ? 0 : ban.lengthMicros());
    }

    /** What the store doesn't take stays, and is sent again. */
    private void send() {
        // One pass, so that a look-up doesn't wait for callers who come after it.
        List<Key> keys = List.copyOf(unsent.keySet());
        for (int from = 0; from < keys.size(); from += SENT_AT_ONCE) {
            Map<Key, Unsent> some = new HashMap<>();
            for (Key key : keys.subList(from, Math.min(keys.size(), from + SENT_AT_ONCE))) {
                some.compute(key, (same, none) -> unsent.get(key));
            }
            // In one order on all nodes, or two of them could deadlock in a database.
            Map<String, PartIndexStore.Entry> entries = new TreeMap<>();
            some.values()
                    .forEach(each -> each.parts().forEach(part -> {
                        PartIndexStore.Entry entry = new PartIndexStore.Entry(
                                listOf(each.rule(), part), each.member(), each.lifeMicros() / Limit.SECOND_MICROS + 1);
                        entries.merge(
                                entry.list() + entry.member(),
                                entry,
                                (one, other) -> one.seconds() > other.seconds() ? one : other);
                    }));
            if (!entries.isEmpty()) {
                store.add(List.copyOf(entries.values()));
            }
            some.forEach(unsent::remove);
        }
    }

    /** Part of the stored format. */
    private String listOf(Rule rule, Caller.Value part) {
        return Digests.of(
                String.join("\n", namespace, rule.id(), "PART", part.source(), part.text()), Digests.CALLER_CHARS);
    }

    /** Part of the stored format. */
    private static String memberOf(Verdict verdict) {
        return verdict.limits().stream()
                .filter(RateBucket.class::isInstance)
                .map(bucket -> bucket.limit().toString())
                .collect(Collectors.joining(",", verdict.claim().caller().digest(), ""));
    }

    /** It blocks. A caller who was counted under two sets of limits is found twice. */
    List<FoundCaller> callersWith(Rule rule, Caller.Value part) {
        send();
        return store.members(listOf(rule, part.bounded())).stream()
                .map(member -> new FoundCaller(
                        Caller.ofDigest(member.substring(0, Digests.CALLER_CHARS)),
                        member.length() == Digests.CALLER_CHARS ? null : member.substring(Digests.CALLER_CHARS)))
                .toList();
    }

    @Override
    public void close() {
        sender.close();
        sender.runHere();
    }
}
