package dev.ratelimit.internal.aspect;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.PendingDecision;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RateBucket;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Waits on a listener's thread until a call is allowed, as if the call were slow. */
record PacedCall(MethodEntrance entrance, LimitedMethod method, Origin origin, Account account, Pacer pacer) {

    /**
     * The entry is allowed, unless the call has no key, which no waiting would give it.
     *
     * @throws RateLimitExceededException if the thread can wait no longer, so that the message goes back
     */
    Entry await(@Nullable Object[] arguments) {
        while (true) {
            PendingDecision decision = attempt(arguments);
            if (decision instanceof Entry entry && entry.isAllowed()) {
                pacer.prepayment().handTo(method, entry);
                return entry;
            }
            if (decision instanceof Entry entry && entry.getReason() == Decision.Reason.MISSING_KEY) {
                pacer.prepayment().refund();
                return entry;
            }
            if (!decision.isAllowed() && !pacer.backOff(decision, !method.isListener())) {
                // Not the entry itself, which would pass for a refusal on a thread that could not wait.
                throw pacer.giveUp(decision.withoutHold());
            }
        }
    }

    /** Asks for all that is unpaid, or for a part if that is more than a limit ever holds. */
    private PendingDecision attempt(@Nullable Object[] arguments) {
        List<@Nullable Claim> owed = entrance.claimsOf(method, arguments, origin);
        for (int position = 0; position < owed.size(); position++) {
            Claim claim = owed.get(position);
            if (claim == null) {
                continue;
            }
            claim = withoutBan(claim);
            long unpaid = pacer.prepayment().unpaid(method, position, claim);
            if (claim.isEnforced() && unpaid > mostAtOnce(claim)) {
                Claim part = claim.with(claim.budget().withoutSlots(), mostAtOnce(claim));
                CodeDecision decision = new CodeDecision(account, CodeDecision.Patience.BLOCKS);
                decision.ask(part);
                if (decided(decision).isAllowed()) {
                    pacer.prepayment().add(method, position, part, decision);
                }
                return decision;
            }
            owed.set(position, claim.with(claim.budget(), unpaid));
        }
        return decided(account.enter(method, owed));
    }

    /** Waiting is no offence, so it must not start a ban. A ban for failed calls is earned by the work itself, and stays. */
    private static Claim withoutBan(Claim claim) {
        Budget budget = claim.budget();
        if (budget.ban() == null || budget.isBlock() || claim.rule().countsOutcome()) {
            return claim;
        }
        return claim.with(
                Budget.of(budget.rule(), budget.limits(), null, budget.isShadow(), budget.counts(), budget.layers()),
                claim.cost());
    }

    private static long mostAtOnce(Claim claim) {
        long most = Long.MAX_VALUE;
        for (LimitBucket bucket : claim.budget().limits()) {
            if (bucket instanceof RateBucket && bucket.limit().burst() > 0) {
                most = Math.min(most, bucket.limit().burst());
            }
        }
        return most;
    }

    /** The rule may have a {@code max-wait} that is longer than the thread can wait. */
    private PendingDecision decided(PendingDecision decision) {
        CompletableFuture<Boolean> done = new CompletableFuture<>();
        decision.whenDecided(() -> done.complete(true));
        while (!done.isDone()
                && !done.copy()
                        .completeOnTimeout(false, 100, TimeUnit.MILLISECONDS)
                        .join()) {
            if (!pacer.mayWait(!method.isListener())) {
                decision.stopWaiting();
            }
        }
        decision.await();
        return decision;
    }
}
