package dev.ratelimit.internal.account;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.engine.Guest;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One passing of an entrance: the decision on it, and its hold on charges and slots until its work ends. */
public final class Entry extends VerdictView implements Guest {
    /** For a charge that no annotation of this entry may settle. */
    static final int NO_POSITION = -1;

    record Hold(Charge charge, int position) {}

    private final Account account;
    private final Object entrance;
    // Made only if somebody has to wait, and then before the entry is seen by another thread.
    private @Nullable CompletableFuture<Entry> decided;
    // Guarded by the account's lock.
    private List<Hold> holds = List.of();
    private List<Slot> slots = List.of();
    private boolean ended;
    private boolean blocking;
    private volatile @Nullable CompletableFuture<Boolean> turn;
    private volatile boolean impatient;

    Entry(Account account, Object entrance) {
        super(List.of());
        this.account = account;
        this.entrance = entrance;
    }

    /** Completes with this entry, possibly on a thread that must not block. */
    public CompletableFuture<Entry> decided() {
        return decided == null ? completedFuture(this) : decided;
    }

    CompletableFuture<Entry> pending() {
        if (decided == null) {
            decided = new CompletableFuture<>();
        }
        return decided;
    }

    /**
     * The one wait of a blocking entrance. An interrupt gives up a turn but not Redis's answer, or setting the flag
     * would be a way around the limit.
     */
    public Entry await() {
        blocking = true;
        CompletableFuture<Entry> answer = decided;
        if (answer == null) {
            return this;
        }
        if (!account.isRequest()) {
            Yielding.beforeParking(answer);
        }
        try {
            return answer.get();
        } catch (InterruptedException e) {
            stopWaiting();
            Thread.currentThread().interrupt();
            return answer.join();
        } catch (ExecutionException e) {
            throw new IllegalStateException("The rate limiter failed", e.getCause());
        }
    }

    @Override
    public void waitsFor(CompletableFuture<Boolean> coming) {
        turn = coming;
        if (impatient) {
            coming.complete(false);
        }
    }

    @Override
    public void waitedInVain() {
        account.beginRespite();
    }

    /** Takes a refusal rather than wait for a turn. */
    public void stopWaiting() {
        impatient = true;
        CompletableFuture<Boolean> coming = turn;
        if (coming != null) {
            coming.complete(false);
        }
    }

    /** Whether anything depends on how or when the work ends. */
    public boolean awaitsOutcome() {
        synchronized (account) {
            return !slots.isEmpty() || countsOutcome();
        }
    }

    /** Whether {@code count} or {@code reset-on-success} applies to it. */
    public boolean countsOutcome() {
        synchronized (account) {
            for (Hold hold : holds) {
                if (hold.charge().awaitsOutcome()) {
                    return true;
                }
            }
            return false;
        }
    }

    /** Whether it matters which status a failure is answered with. */
    public boolean readsStatus() {
        synchronized (account) {
            return holds.stream().anyMatch(hold -> hold.charge().rule().failureStatuses() != null);
        }
    }

    /** Whether the annotation at this position made a charge. */
    public boolean paysFor(int position) {
        synchronized (account) {
            return holds.stream().anyMatch(hold -> hold.position() == position);
        }
    }

    /** Replaces the cost that the annotation at this position stated. */
    public CompletableFuture<?> settle(int position, long actualCost) {
        long units = Claim.checkCost(actualCost);
        return amend(outbox -> holds.stream()
                .filter(hold -> hold.position() == position)
                .forEach(hold -> hold.charge().resize(units, outbox)));
    }

    /** The work is over, though its outcome may not be known yet. */
    public CompletableFuture<?> freeSlots() {
        return amend(this::leaveSlots);
    }

    /** Applies {@code count} and {@code reset-on-success}, and frees the slots. Later calls do nothing. */
    public CompletableFuture<?> ended(Outcome outcome) {
        return amend(outbox -> end(outcome, outbox));
    }

    /** Nobody wants the decision any more, so its work never begins. */
    public CompletableFuture<?> abandoned() {
        return amend(outbox -> end(Outcome.NEVER_BEGAN, outbox));
    }

    @Override
    public void settle(long actualCost) {
        awaitIfBlocking(settle(0, actualCost));
    }

    @Override
    public void close() {
        if (!verdicts().isEmpty() && verdicts().get(0).holdsSlots()) {
            // On a busy node the release rides with the next batch, ahead of this node's later calls, and nobody waits
            // for it.
            boolean rides = account.isBusy(verdicts().get(0).claim());
            CompletableFuture<?> freed = freeSlots();
            if (!rides) {
                awaitIfBlocking(freed);
            }
        }
    }

    private void awaitIfBlocking(CompletableFuture<?> amendments) {
        if (blocking) {
            account.await(amendments);
        }
    }

    Object entrance() {
        return entrance;
    }

    boolean isFilter() {
        return entrance instanceof Account.Stage;
    }

    List<Slot> slots() {
        return slots;
    }

    List<Hold> holds() {
        return holds;
    }

    void record(List<Verdict> verdicts) {
        show(verdicts);
    }

    void announce() {
        if (decided != null) {
            decided.complete(this);
        }
    }

    /** Most decisions in code are only read, so their holds are made when they are first changed. */
    private CompletableFuture<?> amend(Consumer<Outbox> change) {
        return account.amend(outbox -> {
            if (entrance instanceof Account
                    && holds.isEmpty()
                    && !verdicts().isEmpty()
                    && verdicts().get(0).charged()) {
                Verdict verdict = verdicts().get(0);
                hold(new Charge(verdict, verdict.claim().cost()), 0);
                if (verdict.holdsSlots()) {
                    hold(new Slot(verdict, entrance));
                }
            }
            change.accept(outbox);
        });
    }

    void hold(Charge charge, int position) {
        holds = with(holds, new Hold(charge, position));
    }

    void hold(Slot slot) {
        slots = with(slots, slot);
    }

    private static <T> List<T> with(List<T> items, T item) {
        return items.isEmpty()
                ? List.of(item)
                : Stream.concat(items.stream(), Stream.of(item)).toList();
    }

    void end(Outcome outcome, Outbox outbox) {
        if (!ended) {
            ended = true;
            for (Hold hold : holds) {
                hold.charge().leave(outcome, outbox);
            }
            leaveSlots(outbox);
        }
    }

    private void leaveSlots(Outbox outbox) {
        for (Slot slot : slots) {
            slot.leave(entrance, outbox);
        }
        slots = List.of();
    }
}
