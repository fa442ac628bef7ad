package dev.ratelimit.internal.memory;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Commands;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Bounds the failed logins of one address, whatever names it tries. Each made-up name takes a bucket, so a guesser
 * could otherwise fill the store until it drops their count for a real name. An address may fail as often as a tenth of
 * the store holds, in the time that the rule remembers a failure. Its logins are refused beyond that.
 */
record FailuresByAddress(MemoryBackend backend) {
    private static final int PARTS_OF_CAPACITY = 10;

    static boolean appliesTo(Claim claim) {
        return claim.address() != null
                && claim.rule().countsRejections()
                && claim.isEnforced()
                && !claim.budget().limits().isEmpty();
    }

    static Caller callerOf(String address) {
        return Caller.named(address);
    }

    /** Null unless the claim's address has no failures left. */
    @Nullable
    Verdict refusalOf(Claim claim, Verdict.Source source) {
        Reading failures = run(Command.Op.PEEK, claim, 1);
        if (failures.fit() == Reading.Fit.NOW) {
            return null;
        }
        List<Reading> readings =
                new ArrayList<>(Commands.peek(backend, claim, source).join().readings());
        Reading own = readings.get(0);
        if (own.fit() == Reading.Fit.NOW) {
            readings.set(0, own.withRemaining(0).withWait(Reading.Fit.LATER, failures.waitMicros()));
        }
        return Verdict.of(claim, readings, source, false);
    }

    void add(Claim claim, long failures) {
        run(Command.Op.CHARGE, claim, failures);
    }

    private Reading run(Command.Op op, Claim claim, long failures) {
        long periodMicros = claim.budget().buckets().stream()
                .mapToLong(bucket -> bucket.limit().periodMicros())
                .max()
                .orElseThrow();
        long count = Math.max(1, backend.capacity() / PARTS_OF_CAPACITY);
        RateBucket bucket = new RateBucket(
                claim.rule().id() + " by address",
                "",
                Bucket.Kind.TOKEN_BUCKET,
                new Limit(count, count, periodMicros, 0),
                0,
                ZoneOffset.UTC,
                null);
        return backend.run(Command.on(op, callerOf(requireNonNull(claim.address())), List.of(bucket), failures))
                .get(0);
    }
}
