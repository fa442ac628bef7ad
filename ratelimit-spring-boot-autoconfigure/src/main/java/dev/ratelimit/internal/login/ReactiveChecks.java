package dev.ratelimit.internal.login;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.origin.Admissions;
import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rule.KeySource;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import reactor.core.publisher.Mono;

/** As {@link LoginGuard#check}, for a {@code ReactiveAuthenticationManager}. */
@SuppressWarnings("FutureReturnValueIgnored") // The next guess waits until the store has this one's outcome.
final class ReactiveChecks {
    private ReactiveChecks() {}

    static Object check(LoginGuard guard, Guess guess, ProxyMethodInvocation invocation) {
        return Mono.deferContextual(context -> {
            Origins origins = guard.origins();
            Origins.Handover handed = context.getOrDefault(origins.key(), null);
            Origin origin = handed != null ? handed.detached() : origins.detach();
            if (!Origins.isRequest(origin)) {
                return proceed(invocation);
            }
            Origin checking = new LoginGuard.Checking(origin);
            Mono<Object> check = Mono.defer(() -> proceed(invocation))
                    .contextWrite(outer -> outer.put(origins.key(), new Origins.Handover(checking, checking)));
            Entry held = guard.guesses().tryFor(origin, guess);
            return held != null || origin.loginRules().isEmpty()
                    ? follow(check, guard, origin, guess, held)
                    : admit(guard, origin, guess.name)
                            .flatMap(entry -> entry.isAllowed()
                                    ? follow(check, guard, origin, guess, entry)
                                    : Mono.error(new RateLimitExceededException(entry)));
        });
    }

    private static Mono<Entry> admit(LoginGuard guard, Origin origin, String name) {
        List<KeySource> sources = new ArrayList<>();
        boolean mayBlock = false;
        for (MatchedRule matched : origin.loginRules()) {
            guard.claims().addSources(matched.rule(), true, matched.rule().runsAfterSecurity(), sources);
            mayBlock |= guard.claims().mayBlock(matched.rule());
        }
        sources.removeIf(source -> source.type() == KeySource.Type.LOGIN_NAME);
        return Admissions.of(origin, () -> sources, mayBlock, () -> guard.enter(guard, origin, name));
    }

    /** A check that is cancelled counts, or hanging up would make a guess free. */
    private static Mono<Object> follow(
            Mono<Object> check, LoginGuard guard, Origin origin, Guess guess, @Nullable Entry entry) {
        Mono<Object> followed = check.doOnSuccess(login -> guard.ended(origin, guess, entry, null))
                .doOnError(failure -> guard.ended(origin, guess, entry, failure));
        return entry == null ? followed : followed.doOnCancel(() -> entry.ended(Outcome.CUT_SHORT));
    }

    private static Mono<Object> proceed(ProxyMethodInvocation invocation) {
        try {
            return invocation.invocableClone().proceed() instanceof Mono<?> check
                    ? check.cast(Object.class)
                    : Mono.empty();
        } catch (Throwable e) {
            return Mono.error(e);
        }
    }
}
