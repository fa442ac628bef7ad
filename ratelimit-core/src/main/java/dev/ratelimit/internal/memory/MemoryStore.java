package dev.ratelimit.internal.memory;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Commands;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Decides claims in this JVM: as the only store, or as the local fallback of a shared one. */
public record MemoryStore(MemoryBackend backend, Verdict.Source source) implements Store {
    public MemoryStore(MicroClock clock, Verdict.Source source) {
        this(new MemoryBackend(clock, MemoryBackend.DEFAULT_CAPACITY), source);
    }

    @Override
    public List<Verdict> decideAlone(List<Claim> claims) {
        for (int i = 0; i < claims.size(); i++) {
            Claim attempt = claims.get(i);
            Verdict refusal = FailuresByAddress.appliesTo(attempt)
                    ? new FailuresByAddress(backend).refusalOf(attempt, source)
                    : null;
            if (refusal != null) {
                List<Verdict> verdicts = new ArrayList<>(claims.size());
                claims.forEach(claim -> verdicts.add(Verdict.unasked(claim, Verdict.Status.ALLOWED)));
                verdicts.set(i, refusal);
                return verdicts;
            }
        }
        return Commands.verdicts(claims, backend.run(Commands.acquiring(claims)), source);
    }

    @Override
    public void acquire(List<Claim> claims, DecisionListener listener, Consumer<List<Verdict>> then) {
        then.accept(decideAlone(claims));
    }

    @Override
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        if (amendment.op() == Command.Op.CHARGE && FailuresByAddress.appliesTo(granted.claim())) {
            new FailuresByAddress(backend).add(granted.claim(), amendment.units());
        }
        return Commands.amend(command -> completedFuture(backend.run(command)), granted, amendment);
    }

    @Override
    public CompletableFuture<Verdict> peek(Claim claim) {
        return peekStored(claim);
    }

    @Override
    public List<FoundCaller> callersWith(Rule rule, Caller.Value part) {
        return backend.callersWith(part.bounded())
                .limit(FoundCaller.MAX)
                .map(caller -> new FoundCaller(caller, null))
                .toList();
    }
}
