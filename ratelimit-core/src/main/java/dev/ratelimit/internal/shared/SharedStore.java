package dev.ratelimit.internal.shared;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.failure.LocalFallback;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Commands;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.ResetCallers;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Decides claims in a backend that all nodes share, and by each rule's {@code on-failure} when the backend doesn't
 * answer.
 *
 * <p>A claim that repeats a recent refusal is answered from {@link RememberedRefusals}. Any other becomes one command
 * to the backend. Each answer is also shown to the {@link LocalFallback}, which starts from it in an outage. If no
 * answer comes, a refusal that is known to hold still stands. Otherwise the rule's policy applies: {@code local} asks
 * the fallback, {@code open} allows the call, and {@code closed} reports the store as unavailable.
 *
 * <p>A command that got no answer may have run all the same, so it must never be sent again. Its slots are freed as
 * orphans. If its answer comes late and the request was refused meanwhile, its charge is refunded. An amendment must go
 * to where its verdict was granted, which may be the fallback even when the backend is back.
 */
public record SharedStore(
        Backend backend,
        RememberedRefusals refusals,
        LocalFallback fallback,
        SharedSlots slots,
        PartIndex index,
        Verdict.Source source)
        implements Store {
    @Override
    public void acquire(List<Claim> claims, DecisionListener listener, Consumer<List<Verdict>> then) {
        // Read before asking, so that a refusal is never remembered past its true retry time.
        long nowMicros = refusals.nowMicros();
        List<Verdict> repeated = recall(claims, nowMicros);
        if (repeated == null && listener.waitsForStore(source)) {
            listener.asks(source);
            backend.submit(new Acquisition(claims, listener, then, nowMicros));
        } else {
            then.accept(repeated != null ? repeated : decideAlone(claims));
        }
    }

    @Override
    public @Nullable List<Verdict> recall(List<Claim> claims, long nowMicros) {
        return refusals.repeatedBy(claims, nowMicros);
    }

    @Override
    public List<Verdict> answered(List<Claim> claims, List<Reading> readings, long askedMicros) {
        List<Verdict> verdicts = Commands.verdicts(claims, readings, source);
        for (Verdict verdict : verdicts) {
            note(verdict, askedMicros);
            refusals.note(verdict, claims, verdicts, askedMicros);
        }
        return verdicts;
    }

    private void note(Verdict verdict, long atMicros) {
        fallback.note(verdict, atMicros);
        index.note(verdict, atMicros);
    }

    @Override
    public void unanswered(List<Claim> claims, Command command, DecisionListener listener) {
        listener.waitedInVain(source);
        Commands.asIfGranted(claims, command, source).stream()
                .flatMap(granted -> Stream.concat(Stream.of(granted), Stream.ofNullable(granted.inFlightSlot())))
                .filter(Verdict::holdsSlots)
                .forEach(slots::addOrphan);
    }

    @Override
    public List<Verdict> decideAlone(List<Claim> claims) {
        return failOver(claims, fallback::decide);
    }

    /** Applies each rule's policy to claims that got no answer, unless a refusal is known to hold still. */
    private List<Verdict> failOver(List<Claim> claims, Function<List<Claim>, List<Verdict>> decideLocally) {
        List<Verdict> verdicts = claims.stream().map(refusals::upheldInOutage).collect(Collectors.toList());
        List<Claim> local = verdicts.stream()
                .filter(verdict -> fellTo(FailurePolicy.LOCAL, verdict))
                .map(Verdict::claim)
                .toList();
        Iterator<Verdict> decided = local.isEmpty()
                ? Collections.emptyIterator()
                : decideLocally.apply(local).iterator();
        verdicts.replaceAll(verdict -> fellTo(FailurePolicy.LOCAL, verdict)
                ? LocalFallback.withTrueFit(decided.next(), verdict.claim())
                : fellTo(FailurePolicy.OPEN, verdict)
                        ? Verdict.uncounted(verdict.claim(), Verdict.Status.ALLOWED)
                        : verdict);
        return verdicts;
    }

    /** A cost that could never fit needs no store to refuse, whatever the policy. */
    private static boolean fellTo(FailurePolicy policy, Verdict verdict) {
        FailurePolicy own = verdict.rule().onFailure();
        return verdict.status() == Verdict.Status.UNAVAILABLE
                && policy == (verdict.claim().neverFits() ? FailurePolicy.LOCAL : own);
    }

    private final class Acquisition extends Call {
        private final List<Claim> claims;
        private final DecisionListener listener;
        private final Consumer<List<Verdict>> then;
        private final long askedMicros;
        // The refusal and the late answer can come in either order. The charge is refunded once both have come.
        @GuardedBy("this")
        private boolean refusedAlone;

        @GuardedBy("this")
        private @Nullable List<Reading> late;

        Acquisition(List<Claim> claims, DecisionListener listener, Consumer<List<Verdict>> then, long askedMicros) {
            super(Commands.acquiring(claims));
            this.claims = claims;
            this.listener = listener;
            this.then = then;
            this.askedMicros = askedMicros;
        }

        @Override
        protected void ended(@Nullable List<Reading> readings) {
            try {
                if (readings == null && wasTaken()) {
                    unanswered(claims, command(), listener);
                }
                List<Verdict> verdicts =
                        readings == null ? decideAlone(claims) : answered(claims, readings, askedMicros);
                if (readings == null && Verdict.anyBlocks(verdicts)) {
                    refusedAlone();
                }
                then.accept(verdicts);
            } catch (RuntimeException e) {
                listener.failed(e);
            }
        }

        private synchronized void refusedAlone() {
            refusedAlone = true;
            refundIfDue();
        }

        @Override
        protected synchronized void answeredLate(List<Reading> readings) {
            late = readings;
            refundIfDue();
        }

        /** A request that was served stays counted. Its slots are freed either way, as orphans. */
        @SuppressWarnings("FutureReturnValueIgnored") // Nobody waits for it.
        @GuardedBy("this")
        private void refundIfDue() {
            if (refusedAlone && late != null) {
                refusedAlone = false;
                for (Verdict verdict : Commands.verdicts(claims, late, source)) {
                    long units = verdict.claim().unitsTaken();
                    if (verdict.charged() && units > 0) {
                        amend(verdict, Amendment.by(-units));
                    }
                }
            }
        }
    }

    /**
     * Buys units ahead for a lease, which only the backend can grant. The future fails if the backend doesn't answer.
     */
    public CompletableFuture<Verdict> buy(Claim claim) {
        return backend.submit(Commands.acquiring(List.of(claim))).thenApply(readings -> {
            Verdict paid = Verdict.of(claim, readings, source, true);
            note(paid, refusals.nowMicros());
            return paid;
        });
    }

    @Override
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        if (granted.source() == Verdict.Source.FALLBACK) {
            return fallback.amend(granted, amendment);
        }
        if (amendment.isOfSlots()) {
            return Commands.amend(backend::submit, granted, amendment);
        }
        // A remembered refusal is forgotten twice: now, for a claim that follows without waiting for the refund, and
        // again afterwards, for a refusal that was on its way meanwhile.
        refusals.amended(granted.claim(), amendment);
        return Commands.amend(backend::submit, granted, amendment).thenApply(amended -> {
            refusals.amended(granted.claim(), amendment);
            if (amended.charged()) {
                note(amended, refusals.nowMicros());
            }
            return amended;
        });
    }

    @Override
    public CompletableFuture<Verdict> peek(Claim claim) {
        return peekStored(claim)
                .exceptionally(unavailable -> failOver(List.of(claim), local -> List.of(fallback.peek(claim)))
                        .get(0));
    }

    @Override
    public List<FoundCaller> callersWith(Rule rule, Caller.Value part) {
        return index.callersWith(rule, part);
    }

    @Override
    public void forget(Rule rule, Caller caller, List<Bucket> buckets) {
        refusals.forget(rule, caller.digest());
        fallback.clear(caller, buckets);
    }

    @Override
    public void drop(ResetCallers reset) {
        fallback.drop(reset);
    }
}
