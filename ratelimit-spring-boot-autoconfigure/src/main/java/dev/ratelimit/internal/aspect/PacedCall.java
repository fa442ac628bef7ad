package dev.ratelimit.internal.aspect;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.PendingDecision;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.RateBucket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Waits until a listener's call is allowed, however long that takes. A refusal would have its record skipped. */
record PacedCall(MethodEntrance entrance, LimitedMethod method, Origin origin, Account account, Pacer.Wait patience) {

    private static final Duration STEP = Duration.ofMillis(500);
    // For a slot, or a limit of zero: either can change at any moment.
    private static final Duration UNKNOWN_WAIT = Duration.ofSeconds(1);

    /** Units that were paid ahead for the annotation at this position. */
    private record Part(int position, long units, CodeDecision decision) {}

    /** The entry is allowed, unless the call has no key, which no waiting would give it. */
    Entry await(@Nullable Object[] arguments) {
        List<Part> parts = new ArrayList<>();
        Entry entry = null;
        try {
            entry = await(arguments, parts);
            for (Part part : entry.isAllowed() ? parts : List.<Part>of()) {
                entry.adopt(part.position(), part.decision().verdicts().get(0));
            }
            return entry;
        } finally {
            if (entry == null || !entry.isAllowed()) {
                parts.forEach(part -> part.decision().settle(0));
            }
        }
    }

    private Entry await(@Nullable Object[] arguments, List<Part> paidParts) {
        while (true) {
            List<@Nullable Claim> owed = entrance.claimsOf(method, arguments, origin);
            int tooLarge = -1;
            for (int i = 0; i < owed.size(); i++) {
                Claim claim = owed.get(i);
                if (claim != null) {
                    long unpaid = Math.max(0, claim.cost() - prepaid(paidParts, i));
                    owed.set(i, claim.with(claim.budget(), unpaid));
                    tooLarge = claim.isEnforced() && unpaid > mostAtOnce(claim) ? i : tooLarge;
                }
            }
            Decision decision;
            if (tooLarge < 0) {
                Entry entry = decided(account.enter(method, owed));
                if (entry.isAllowed() || entry.getReason() == Decision.Reason.MISSING_KEY) {
                    return entry;
                }
                decision = entry;
            } else {
                // A batch that costs more than a limit ever holds is paid for in parts.
                Claim large = requireNonNull(owed.get(tooLarge));
                CodeDecision part = new CodeDecision(account, CodeDecision.Patience.BLOCKS);
                part.ask(large.with(large.budget().withoutSlots(), mostAtOnce(large)));
                decision = decided(part);
                if (decision.isAllowed()) {
                    paidParts.add(new Part(tooLarge, mostAtOnce(large), part));
                }
            }
            if (!decision.isAllowed()) {
                // It asks again now and then, since an operator may raise the limit.
                Duration wait = decision.getRetryAfter().orElse(UNKNOWN_WAIT);
                pause(new CompletableFuture<>(), Collections.min(List.of(wait, UNKNOWN_WAIT.multipliedBy(10))));
            }
        }
    }

    private static long prepaid(List<Part> parts, int position) {
        return parts.stream()
                .filter(part -> part.position() == position)
                .mapToLong(Part::units)
                .sum();
    }

    private static long mostAtOnce(Claim claim) {
        return claim.budget().limits().stream()
                .filter(limit -> limit instanceof RateBucket && limit.limit().burst() > 0)
                .mapToLong(limit -> limit.limit().burst())
                .min()
                .orElse(Long.MAX_VALUE);
    }

    /** The rule may have a {@code max-wait} of its own. */
    private <D extends PendingDecision> D decided(D decision) {
        CompletableFuture<Boolean> done = new CompletableFuture<>();
        decision.whenDecided(() -> done.complete(true));
        try {
            pause(done, Duration.ofDays(1));
        } catch (RuntimeException stopped) {
            if (decision instanceof Entry entry) {
                entry.abandon();
            } else {
                decision.stopWaiting();
                decision.await();
                decision.settle(0);
            }
            throw stopped;
        }
        decision.await();
        return decision;
    }

    private void pause(CompletableFuture<Boolean> until, Duration most) {
        long endNanos = System.nanoTime() + most.toNanos();
        for (long left = most.toNanos(); left > 0 && !until.isDone(); left = endNanos - System.nanoTime()) {
            if (!until.copy()
                    .completeOnTimeout(false, Math.min(left, STEP.toNanos()), TimeUnit.NANOSECONDS)
                    .join()) {
                patience.goOn();
            }
        }
    }
}
