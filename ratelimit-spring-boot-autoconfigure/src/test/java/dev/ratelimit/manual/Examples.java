package dev.ratelimit.manual;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.Attempt;
import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.Grant;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.PrincipalKeyResolver;
import dev.ratelimit.Quota;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.Statement;
import dev.ratelimit.autoconfigure.RateLimitAutoConfiguration;
import dev.ratelimit.client.RateLimitExchangeFilter;
import dev.ratelimit.client.RateLimitInterceptor;
import dev.ratelimit.web.KeyResolver;
import dev.ratelimit.web.ReactiveKeyResolver;
import dev.ratelimit.web.ReactiveRejectionHandler;
import dev.ratelimit.web.RejectionHandler;
import java.security.Principal;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.context.event.EventListener;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;

/** The examples of the manual and the Javadoc that no application here has, kept where the compiler sees them. */
abstract class Examples {
    record Token(int used) {}

    interface Index {
        List<String> find(String query);
    }

    interface Model {
        String complete(String prompt);

        Flux<Token> stream(String prompt);
    }

    interface Partner {
        String quote(String symbol);
    }

    interface Renderer {
        String render(String template);
    }

    interface Mail {
        void send(String to, String text);
    }

    private Index index;
    private Model model;
    private Partner partner;
    private Renderer renderer;
    private Mail mail;
    private RateLimiter rateLimiter;
    private Map<String, String> lastQuotes;

    abstract long export(String customerId);

    abstract void retryLater(String query, Optional<Duration> wait);

    @RateLimited(limit = "10/min", key = "ip")
    public List<String> search(String query) {
        return index.find(query);
    }

    @RateLimited(value = "llm-tokens", cost = "#prompt.length()", settle = "#result.length()")
    public String complete(String prompt) {
        return model.complete(prompt);
    }

    @RateLimited(value = "partner", maxWait = "2s", fallback = "cachedQuote")
    public String quote(String symbol) {
        return partner.quote(symbol);
    }

    String cachedQuote(String symbol, Decision refusal) {
        return lastQuotes.get(symbol);
    }

    @RateLimited(value = "llm-tokens", cost = "500", settle = "#result?.used ?: 0")
    public Flux<Token> stream(String prompt) {
        return model.stream(prompt);
    }

    @RateLimited(limit = "adaptive")
    public String render(String template) {
        return renderer.render(template);
    }

    @EventListener
    void warn(RateLimitEvent event) {
        if (event.getType() == RateLimitEvent.Type.THRESHOLD) {
            mail.send(event.getKeyParts().get(0), "You have used " + event.getPercent() + "%");
        }
    }

    void exportFor(String customerId, long estimate) {
        try (Decision decision = rateLimiter.tryAcquire("exports", customerId, estimate)) {
            if (decision.isAllowed()) {
                decision.settle(export(customerId));
            }
        }
    }

    Decision spend(String orgId) {
        Decision decision = rateLimiter
                .attempt("llm-tokens")
                .caller("claim:org", orgId)
                .plan("pro")
                .cost(500)
                .maxWait(Duration.ofSeconds(2))
                .acquire();
        return decision;
    }

    void show(Map<String, Long> usage) {
        for (Quota quota : rateLimiter.attempt("api").peek().getQuotas()) {
            usage.put(quota.getPolicy(), quota.getRemaining());
        }
    }

    List<String> searchOrPostpone(String query) {
        try {
            return search(query);
        } catch (RateLimitExceededException e) {
            retryLater(query, e.getDecision().getRetryAfter());
            return List.of();
        }
    }

    @SuppressWarnings("serial")
    abstract static class Throttled extends RuntimeException {
        abstract Duration retryAfter();
    }

    String quoteThroughLibrary(String symbol) {
        Attempt turn = rateLimiter.attempt("partner").key("outgoing");
        try (Decision decision = turn.acquire()) {
            if (!decision.isAllowed()) {
                throw new RateLimitExceededException(decision);
            }
            return partner.quote(symbol);
        } catch (Throttled e) {
            turn.pause(e.retryAfter());
            throw e;
        }
    }

    RestClient restClient() {
        RestClient client = RestClient.builder()
                .requestInterceptor(new RateLimitInterceptor(rateLimiter, "partner"))
                .build();
        return client;
    }

    WebClient webClient() {
        WebClient client = WebClient.builder()
                .filter(new RateLimitExchangeFilter(rateLimiter, "partner"))
                .build();
        return client;
    }

    List<Object> servletBeans(Map<String, String> limitsByCustomer, Map<String, String> tenants) {
        LimitResolver contracts = request -> limitsByCustomer.get(request.getKey());
        KeyResolver tenant = request -> tenants.get(request.getServerName());
        RejectionHandler plainText =
                (request, response, decision) -> response.getWriter().print("Slow down");
        return List.of(contracts, tenant, plainText);
    }

    List<Object> reactiveBeans() {
        ReactiveKeyResolver tenant = exchange -> exchange.getPrincipal().map(Principal::getName);
        ReactiveRejectionHandler noBody =
                (exchange, decision) -> exchange.getResponse().setComplete();
        return List.of(tenant, noBody);
    }

    @ImportAutoConfiguration(RateLimitAutoConfiguration.class)
    static class WithRateLimits {}

    AnchorResolver anchors(Map<String, Instant> startsByCustomer) {
        AnchorResolver anchors = request -> startsByCustomer.get(request.getKey());
        return anchors;
    }

    long topUp(Billing billing, String customerId, String paymentId) {
        billing.grant("tokens", customerId, paymentId, 50_000, null);
        long creditLeft = billing.statement("tokens", customerId).getCreditLeft();
        return creditLeft;
    }

    void showCredit(Billing billing, String customerId, Map<String, Long> leftById) {
        for (Grant grant : billing.grants("tokens", customerId)) {
            leftById.put(grant.getId(), grant.getLeft());
        }
    }

    void reserve(RateLimiter rateLimiter, String customerId, long estimate) {
        try (Decision decision =
                rateLimiter.attempt("tokens").key(customerId).cost(estimate).reserve()) {
            if (decision.isAllowed()) {
                decision.settle(export(customerId));
            }
        }
    }

    void export(Billing billing, Instant from, Instant to, Map<String, Long> overageById) {
        billing.statements("tokens", from, to)
                .filter(Statement::isFinal)
                .forEach(statement -> overageById.put(statement.getId(), statement.getOverage()));
    }

    PrincipalKeyResolver plans(Map<String, String> plansByUser) {
        PrincipalKeyResolver planOf = principal -> plansByUser.get(principal.getName());
        return planOf;
    }

    static void reprice(RateLimitAdmin admin, String plan, String limits) {
        admin.changeRule("api", Map.of("plans." + plan, limits), null, "new price list");
    }
}
