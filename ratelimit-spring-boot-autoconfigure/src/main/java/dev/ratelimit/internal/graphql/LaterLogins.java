package dev.ratelimit.internal.graphql;

import dev.ratelimit.PrincipalKeyResolver;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.caller.AuthenticatedUser;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.CallerSnapshot;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rule.KeySource;
import graphql.GraphQLContext;
import graphql.execution.instrumentation.Instrumentation;
import graphql.execution.instrumentation.InstrumentationState;
import graphql.execution.instrumentation.parameters.InstrumentationCreateStateParameters;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.security.core.context.SecurityContext;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * Makes an operation's caller the login in its context, which may be later than its request: a WebSocket's client logs
 * in after the handshake. The rule and annotated fields both take their origin from that context.
 */
public record LaterLogins(Origins origins, Supplier<Collection<KeySource>> sources, BeanFactory beans)
        implements Instrumentation {

    private record LoggedIn(CallerContext caller, Origin request) implements Origin {
        @Override
        public Account account() {
            return request.account();
        }

        @Override
        public boolean isDetached() {
            return true;
        }
    }

    /** It runs after every interceptor, whatever their order, and is the one step that execution waits for. */
    @Override
    public CompletableFuture<InstrumentationState> createStateAsync(InstrumentationCreateStateParameters parameters) {
        GraphQLContext context = parameters.getExecutionInput().getGraphQLContext();
        Origins.Handover handed = context.get(origins.key());
        Origin request = handed == null ? origins.detach() : handed.detached();
        CompletableFuture<InstrumentationState> ready = loginIn(context)
                .delayUntil(login -> Mono.justOrEmpty(request.fetch(() -> List.of(KeySource.USER)))
                        .flatMap(fetching -> Mono.fromFuture(fetching, true)))
                .map(login -> callerOf(login, request.caller()))
                .filter(caller -> differs(caller, request.caller()))
                .flatMap(caller -> EventLoops.isCurrent()
                        ? Mono.just(caller).publishOn(Schedulers.boundedElastic())
                        : Mono.just(caller))
                .map(caller -> new LoggedIn(CallerSnapshot.of(caller, sources.get()), request))
                .doOnNext(origin -> context.put(origins.key(), new Origins.Handover(origin, origin)))
                .then(Mono.<InstrumentationState>empty())
                .toFuture();
        // Execution goes on where this completes, and may wait there for the rule.
        return ready.isDone() ? ready : ready.thenApplyAsync(none -> none, Schedulers.boundedElastic()::schedule);
    }

    /** Reactive security keeps it under its class, and that of servlets under the class's name. */
    private static Mono<AuthenticatedUser> loginIn(GraphQLContext context) {
        return context.<Mono<SecurityContext>>getOrDefault(SecurityContext.class, Mono.empty())
                .switchIfEmpty(Mono.justOrEmpty(context.<SecurityContext>get(SecurityContext.class.getName())))
                .mapNotNull(SecurityContext::getAuthentication)
                .map(Principals::loginOf)
                .filter(login -> login.name() != null)
                .onErrorComplete();
    }

    /** A snapshot may answer from the thread's login, so there is no telling whose it is. */
    private boolean differs(CallerContext caller, CallerContext request) {
        return request instanceof CallerSnapshot
                || !Objects.equals(caller.valueOf(KeySource.USER), request.valueOf(KeySource.USER))
                || !caller.authorities().equals(request.authorities())
                || sources.get().stream()
                        .filter(KeySource::isOfTheLogin)
                        .anyMatch(source -> !Objects.equals(caller.valueOf(source), request.valueOf(source)));
    }

    private CallerContext callerOf(AuthenticatedUser login, CallerContext request) {
        return new CallerContext() {
            @Override
            public @Nullable String valueOf(KeySource source) {
                return switch (source.type()) {
                    case USER -> login.name();
                    case CLAIM -> Objects.toString(login.claims().get(source.name()), null);
                    case BEAN ->
                        beans.getBean(source.name()) instanceof PrincipalKeyResolver resolver
                                ? resolver.resolve(Objects.requireNonNull(login.principal()))
                                : request.valueOf(source);
                    default -> request.valueOf(source);
                };
            }

            @Override
            public @Nullable List<String> valuesOf(KeySource source) {
                return source.type() == KeySource.Type.CLAIM
                        ? AuthenticatedUser.valuesOf(login.claims().get(source.name()))
                        : request.valuesOf(source);
            }

            @Override
            public @Nullable String address() {
                return request.address();
            }

            @Override
            public @Nullable String method() {
                return request.method();
            }

            @Override
            public List<List<String>> paths() {
                return request.paths();
            }

            @Override
            public Set<String> authorities() {
                return login.authorities();
            }
        };
    }
}
