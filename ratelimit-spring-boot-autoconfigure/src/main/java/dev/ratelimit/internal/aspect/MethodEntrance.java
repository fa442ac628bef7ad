package dev.ratelimit.internal.aspect;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Refusals;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The steps of an annotated call up to its body, whether it waits for them on a thread or in a stream. */
public record MethodEntrance(Rulebook rulebook, Claims claims) {
    public Entry enter(LimitedMethod method, @Nullable Object[] arguments, Origin origin, Account account) {
        return account.enter(method, claimsOf(method, arguments, origin));
    }

    List<@Nullable Claim> claimsOf(LimitedMethod method, @Nullable Object[] arguments, Origin origin) {
        List<@Nullable Claim> made = new ArrayList<>(method.limits().size());
        CallerContext caller = origin.caller();
        for (MethodLimit limit : method.limits()) {
            origin.annotatedWith(limit.rule());
            made.add(limit.claim(rulebook, claims, arguments, caller));
        }
        return made;
    }

    /** Waits for the decision on this thread, unless WebFlux had it made before it gave the call a thread. */
    Entry await(LimitedMethod method, @Nullable Object[] arguments, Origin origin, Account account) {
        Entry early = origin.takeEntry(method);
        Entry entry = early != null ? early : enter(method, arguments, origin, account);
        entry.await();
        return entry;
    }

    boolean mayBlock(LimitedMethod method) {
        for (MethodLimit limit : method.limits()) {
            if (claims.mayBlock(rulebook.get(limit.rule()).rule())) {
                return true;
            }
        }
        return false;
    }

    Collection<KeySource> sourcesOf(LimitedMethod method) {
        List<KeySource> sources = new ArrayList<>();
        for (MethodLimit limit : method.limits()) {
            sources.addAll(limit.keySources());
            claims.addSources(rulebook.get(limit.rule()).rule(), limit.key().isEmpty(), sources);
        }
        return sources;
    }

    /**
     * Reports the decision to the account. Returns null if the method's body may run, and otherwise the fallback.
     *
     * @throws RateLimitExceededException if the call was refused by a rule whose annotation has no fallback
     */
    static @Nullable Fallback admit(LimitedMethod method, Entry entry, Origin origin, Account account) {
        if (entry.isAllowed()) {
            if (method.isHandler()) {
                account.began();
            }
            origin.showQuotas();
            return null;
        }
        String rule = entry.blocked().get(0).budget().rule().name();
        Fallback fallback = method.limits().stream()
                .filter(limit -> limit.rule().equals(rule))
                .map(MethodLimit::fallback)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
        if (fallback != null) {
            return fallback;
        }
        if (method.isHandler()) {
            account.handlerRefused();
        }
        RateLimitExceededException refusal = method.role() == LimitedMethod.Role.TOOL
                ? new Refusals.Explained(entry)
                : new RateLimitExceededException(entry);
        origin.throwing(refusal);
        throw refusal;
    }
}
