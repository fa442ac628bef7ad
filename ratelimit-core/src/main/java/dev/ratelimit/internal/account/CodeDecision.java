package dev.ratelimit.internal.account;

import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A decision that code asked for through {@code RateLimiter}. It shares no charge with its request, and the request's
 * headers don't show it.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Amendments don't fail, and only a blocking caller waits for them.
public final class CodeDecision extends PendingDecision {
    /** How its caller waits. */
    public enum Patience {
        /** The caller's thread waits for the decision, and also for each settlement and release. */
        BLOCKS,
        CALLS_BACK,
        /** The caller waits neither for the store nor for a turn. */
        NONE
    }

    private final Patience patience;
    // Most decisions are only read, so the charge is made at the first settlement. Guarded by the account's lock.
    private @Nullable Charge charge;
    private boolean refundsUnlessSettled;

    public CodeDecision(Account account, Patience patience) {
        super(account);
        this.patience = patience;
    }

    /** As {@link #ask}, for a cost that closing the decision gives back unless it was settled. */
    public void reserve(@Nullable Claim claim) {
        refundsUnlessSettled = true;
        ask(claim == null ? null : claim.asEstimate());
    }

    /** Null for a call that no limit applies to. */
    public void ask(@Nullable Claim claim) {
        if (patience == Patience.NONE) {
            stopWaiting();
        }
        account.findTrace();
        account.engine().decide(claim == null ? List.of() : List.of(claim), this);
    }

    @Override
    public boolean waitsForStore(Verdict.Source store) {
        return patience != Patience.NONE && super.waitsForStore(store);
    }

    @Override
    public void decided(List<Verdict> verdicts) {
        account.trace(verdicts);
        show(verdicts);
        announce();
    }

    @Override
    public void settle(long actualCost) {
        long units = Claim.checkCost(actualCost);
        if (isCharged()) {
            verdicts().get(0).claim().checkSettled(actualCost);
            awaitIfBlocking(account.amend(outbox -> settle(units, outbox)));
        }
    }

    private boolean isCharged() {
        return !verdicts().isEmpty() && verdicts().get(0).charged();
    }

    private void settle(long units, Outbox outbox) {
        Verdict verdict = verdicts().get(0);
        charge = charge == null ? new Charge(verdict, verdict.claim().cost()) : charge;
        charge.settle(units, false, outbox);
    }

    @Override
    public void close() {
        if (refundsUnlessSettled && isCharged()) {
            awaitIfBlocking(account.amend(outbox -> {
                if (charge == null) {
                    settle(0, outbox);
                }
            }));
        }
        if (!verdicts().isEmpty() && verdicts().get(0).holdsSlots()) {
            Verdict verdict = verdicts().get(0);
            // On a busy node the release rides with the next batch, ahead of this node's later calls, and nobody waits.
            boolean rides = account.engine().isBusy(verdict.claim());
            Outbox release = new Outbox();
            release.add(engine -> engine.release(verdict));
            CompletableFuture<?> freed = account.send(release);
            if (!rides) {
                awaitIfBlocking(freed);
            }
        }
    }

    private void awaitIfBlocking(CompletableFuture<?> amendments) {
        if (patience == Patience.BLOCKS) {
            account.await(amendments);
        }
    }
}
