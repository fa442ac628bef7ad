package dev.ratelimit.internal.login;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entrance;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.origin.PasswordGate;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.CallOptions;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/**
 * The entrance in front of each check of a password. A request's first check shares the try that a filter or an annotation has
 * taken for the same name, and each further one takes its own.
 */
public record LoginGuard(Rulebook rulebook, Claims claims, Origins origins, LastGuesses guesses)
        implements Entrance.Annotated, PasswordGate {

    /** The origin while a check runs. It has no login rules, since a manager that asks its parent makes no second guess. */
    record Checking(Origin origin) implements Origin {
        @Override
        public CallerContext caller() {
            return origin.caller();
        }

        @Override
        public Account account() {
            return origin.account();
        }

        @Override
        public @Nullable CompletableFuture<?> fetch(Supplier<Collection<KeySource>> sources) {
            return origin.fetch(sources);
        }

        @Override
        public boolean isDetached() {
            return origin.isDetached();
        }

        @Override
        public @Nullable Executor eventLoop() {
            return origin.eventLoop();
        }

        @Override
        public void showQuotas() {
            origin.showQuotas();
        }
    }

    @Override
    public Entry enter(Entrance entrance, Origin origin, String name) {
        List<Claim> owed = new ArrayList<>();
        for (MatchedRule matched : origin.loginRules()) {
            Rule rule = matched.rule();
            // Nobody has a blank name, so only a rule by something else has anyone to count.
            if (!name.isBlank() || rule.loginName() == null) {
                CallerContext caller = matched.viewOf(origin.caller(), name);
                Optional.ofNullable(claims.of(
                                rulebook.lastInForce(rule.name()),
                                caller,
                                CallOptions.OF_THE_RULE,
                                rule.runsAfterSecurity()))
                        .ifPresent(owed::add);
            }
        }
        return origin.account().enter(entrance, owed);
    }

    /** Runs an {@code AuthenticationManager}'s check, if the name has a try left. */
    @Nullable
    Object check(Guess guess, MethodInvocation check) throws Throwable {
        Origin origin = origins.current();
        if (!Origins.isRequest(origin)) {
            warnOfUnknownRequest();
            return check.proceed();
        }
        Entry entry = guesses.tryFor(origin, guess);
        entry = entry != null || origin.loginRules().isEmpty() ? entry : enter(this, origin, guess.name);
        if (entry != null) {
            entry.await();
            if (!entry.isAllowed()) {
                throw new RateLimitExceededException(entry);
            }
        }
        Throwable failure = null;
        Origin before = origins.carry(new Checking(origin));
        try {
            return check.proceed();
        } catch (Throwable e) {
            failure = e;
            throw e;
        } finally {
            origins.carry(before);
            origin.account().await(ended(origin, guess, entry, failure));
        }
    }

    boolean hasRules() {
        return rulebook.configured().values().stream().anyMatch(Rule::countsRejections);
    }

    /** With no request there is no address, and counting by the name alone would let a stranger lock the user out. */
    private void warnOfUnknownRequest() {
        if (hasRules()) {
            rulebook.warnings()
                    .raise(
                            "the login guard",
                            () -> "An AuthenticationManager was called on a thread that knows no request."
                                    + " The login rule counts that password only if the handler has @RateLimited with the name."
                                    + " Call the manager on the request's thread, or on an executor that propagates context.");
        }
    }

    /** Only a rejection counts. A user store that is down must ban nobody. */
    CompletableFuture<?> ended(Origin origin, Guess guess, @Nullable Entry entry, @Nullable Throwable failure) {
        Outcome.CredentialCheck login = failure == null
                ? null
                : Failures.loginIn(failure) == Outcome.CredentialCheck.REJECTED
                        ? Outcome.CredentialCheck.REJECTED
                        : Outcome.CredentialCheck.UNCHECKED;
        if (entry != null) {
            return guesses.checked(origin, guess, entry, login);
        }
        origin.passwordChecked(login);
        return CompletableFuture.completedFuture(true);
    }
}
