package dev.ratelimit.internal.webflux;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.PrincipalKeyResolver;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.caller.AuthenticatedUser;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.HttpCaller;
import dev.ratelimit.internal.http.Peer;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.web.ReactiveKeyResolver;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.util.Assert;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.ContextView;

/** The key sources of a WebFlux request at one stage. Those that take time are fetched once, before a claim reads them. */
final class ReactiveCaller implements HttpCaller {
    final FilterStage stage;
    final ServerWebExchange exchange;
    private final ReactiveOrigin origin;
    private final ContextView context;

    // Null until a value is fetched, which most requests never need.
    @GuardedBy("this")
    private @Nullable Map<String, CompletableFuture<?>> fetched;

    ReactiveCaller(ReactiveOrigin origin, FilterStage stage, ServerWebExchange exchange, ContextView context) {
        this.stage = stage;
        this.origin = origin;
        this.exchange = exchange;
        this.context = context;
    }

    /** Begins to fetch the sources' values. Returns null if all are known already. */
    @Nullable
    CompletableFuture<?> fetch(Collection<KeySource> sources) {
        CompletableFuture<?> all = completedFuture(true);
        for (KeySource source : sources) {
            CompletableFuture<?> value = switch (source.type()) {
                case USER, CLAIM -> login();
                case PARAM ->
                    source.everyValue()
                            ? CompletableFuture.allOf(field(source.name()), fields(source.name()))
                            : field(source.name());
                case LOGIN_NAME -> method().equals("POST") ? form(source.loginField()) : all;
                case PATH, ROUTE -> destination();
                case BEAN -> resolved(source.name());
                case IP, HEADER, METHOD, GLOBAL -> all;
            };
            all = value.isDone() ? all : CompletableFuture.allOf(all, value).exceptionally(failsWhereItIsRead -> null);
        }
        return all.isDone() ? null : all;
    }

    private CompletableFuture<@Nullable AuthenticatedUser> login() {
        return once("login", () -> ReactiveLogins.of(exchange));
    }

    private CompletableFuture<@Nullable String> field(String name) {
        return once("param:" + name, () -> RequestFields.valueOf(exchange, name));
    }

    private CompletableFuture<@Nullable List<String>> fields(String name) {
        return once("params:" + name, () -> RequestFields.everyValueOf(exchange, name));
    }

    private CompletableFuture<@Nullable List<String>> form(String name) {
        return once("form:" + name, () -> RequestFields.valuesOf(exchange, name));
    }

    private CompletableFuture<HttpCaller.@Nullable Handler> destination() {
        return once(
                "handler",
                () -> origin.isDispatched()
                        ? Mono.just(HandlerLookup.read(exchange))
                        : origin.origins.handlers().handlerOf(exchange));
    }

    private CompletableFuture<@Nullable String> resolved(String beanName) {
        return once(
                "bean:" + beanName,
                () -> Mono.defer(() -> ask(origin.origins.beans().getBean(beanName)))
                        .subscribeOn(Schedulers.boundedElastic()));
    }

    private Mono<String> ask(Object bean) {
        return bean instanceof PrincipalKeyResolver resolver
                ? ReactiveLogins.of(exchange)
                        .mapNotNull(AuthenticatedUser::principal)
                        .publishOn(Schedulers.boundedElastic())
                        .mapNotNull(resolver::resolve)
                : ((ReactiveKeyResolver) bean).resolve(exchange);
    }

    @SuppressWarnings("unchecked") // Each name has one type.
    private <T> CompletableFuture<@Nullable T> once(String name, Supplier<Mono<T>> source) {
        CompletableFuture<@Nullable T> value = new CompletableFuture<>();
        synchronized (this) {
            fetched = fetched == null ? new HashMap<>() : fetched;
            CompletableFuture<?> known = fetched.putIfAbsent(name, value);
            if (known != null) {
                return (CompletableFuture<@Nullable T>) known;
            }
        }
        Mono.defer(source)
                .contextWrite(context)
                .subscribe(value::complete, value::completeExceptionally, () -> value.complete(null));
        return value;
    }

    private static <T> @Nullable T read(CompletableFuture<@Nullable T> value) {
        // The value may need this very loop in order to arrive.
        Assert.state(
                value.isDone() || !EventLoops.isCurrent(),
                "A rate limit's key can't be waited for on an event loop. Return a Mono or a Flux, or use acquireAsync.");
        try {
            return value.join();
        } catch (CompletionException e) {
            throw e.getCause() instanceof RuntimeException cause ? cause : e;
        }
    }

    private AuthenticatedUser knownLogin() {
        return Objects.requireNonNullElse(read(login()), AuthenticatedUser.NONE);
    }

    @Override
    public String method() {
        return exchange.getRequest().getMethod().name();
    }

    @Override
    public Set<String> authorities() {
        return knownLogin().authorities();
    }

    @Override
    public List<List<PathContainer>> spellings() {
        return ReactivePath.of(exchange.getRequest()).spellings();
    }

    @Override
    public ClientAddresses addresses() {
        return origin.origins.addresses();
    }

    @Override
    public Peer peer() {
        return origin.arrival;
    }

    @Override
    public @Nullable String user() {
        return knownLogin().name();
    }

    @Override
    public @Nullable String claim(KeySource source) {
        return Objects.toString(knownLogin().claims().get(source.name()), null);
    }

    @Override
    public @Nullable String header(String name) {
        return exchange.getRequest().getHeaders().getFirst(name);
    }

    @Override
    public @Nullable String parameter(String name) {
        return read(field(name));
    }

    @Override
    public List<String> headers(String name) {
        return HeaderLines.of(exchange.getRequest().getHeaders(), name);
    }

    @Override
    public @Nullable List<String> parameters(String name) {
        return read(fields(name));
    }

    @Override
    public List<String> claimValues(KeySource source) {
        return AuthenticatedUser.valuesOf(knownLogin().claims().get(source.name()));
    }

    @Override
    public List<String> formValues(String name) {
        return Objects.requireNonNullElse(read(form(name)), List.of());
    }

    @Override
    public HttpCaller.Handler handler() {
        return Objects.requireNonNullElse(read(destination()), HttpCaller.Handler.NONE);
    }

    @Override
    public @Nullable String resolve(String beanName) {
        return read(resolved(beanName));
    }
}
