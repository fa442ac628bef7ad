package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.HandlerPaths;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Rulebook;
import io.swagger.v3.oas.models.OpenAPI;
import io.swagger.v3.oas.models.Operation;
import io.swagger.v3.oas.models.headers.Header;
import io.swagger.v3.oas.models.media.ArraySchema;
import io.swagger.v3.oas.models.media.Content;
import io.swagger.v3.oas.models.media.IntegerSchema;
import io.swagger.v3.oas.models.media.MediaType;
import io.swagger.v3.oas.models.media.ObjectSchema;
import io.swagger.v3.oas.models.media.Schema;
import io.swagger.v3.oas.models.media.StringSchema;
import io.swagger.v3.oas.models.responses.ApiResponse;
import io.swagger.v3.oas.models.responses.ApiResponses;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.springdoc.core.customizers.GlobalOpenApiCustomizer;
import org.springdoc.core.customizers.GlobalOperationCustomizer;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.server.PathContainer;
import org.springframework.web.method.HandlerMethod;

/** Adds the refusals and the quota headers to limited operations in springdoc's document. */
public record OpenApiLimits(
        Rulebook rulebook,
        RouteRules routes,
        QuotaHeaders headers,
        Function<HandlerMethod, List<String>> annotatedRules)
        implements GlobalOperationCustomizer, GlobalOpenApiCustomizer {
    private static final Map<String, String> MEANINGS = Map.of(
            QuotaHeaders.LIMIT, "The size of the rate with the least left",
            QuotaHeaders.REMAINING, "What that limit has left",
            QuotaHeaders.RESET, "When that limit is whole again, in epoch seconds",
            QuotaHeaders.DRAFT, "What each limit has left",
            QuotaHeaders.DRAFT_POLICY, "Each limit",
            HttpHeaders.RETRY_AFTER, "Seconds until the request would be served");

    @Override
    public Operation customize(Operation operation, HandlerMethod handler) {
        describe(operation, annotatedRules.apply(handler).stream());
        return operation;
    }

    @Override
    public void customise(OpenAPI document) {
        if (document.getPaths() == null) {
            return;
        }
        RouteIndex index = routes.index();
        List<Rule> constrained = rulebook.configured().values().stream()
                .filter(rule ->
                        rule.match().stream().anyMatch(route -> route.pattern().contains(":")))
                .toList();
        document.getPaths()
                .forEach((path, item) -> item.readOperationsMap().forEach((method, operation) -> {
                    List<List<PathContainer>> spellings = List.of(List.of(PathContainer.parsePath(path)));
                    Stream<Rule> matched = index.matches(method.name(), spellings, true).stream()
                            .map(RouteIndex.Match::rule);
                    Stream<Rule> forSomeValues = constrained.stream()
                            .filter(rule -> rule.match().stream()
                                    .anyMatch(route -> route.covers(method.name()) && mayMatch(route, path)))
                            .filter(rule -> !index.excepts(rule, method.name(), spellings));
                    describe(operation, Stream.concat(matched, forSomeValues).map(Rule::name));
                }));
    }

    /** The document's path has a variable's name where a request has a value, so no regular expression can be tried on it. */
    private static boolean mayMatch(Route route, String path) {
        String[] own = route.pattern().split("/", -1);
        String[] documented = path.split("/", -1);
        for (int i = 0; i < Math.min(own.length, documented.length); i++) {
            own[i] = own[i].contains(":") && !HandlerPaths.isLiteral(own[i]) && !HandlerPaths.isLiteral(documented[i])
                    ? "*"
                    : own[i];
        }
        return RouteIndex.compile(new Route(null, String.join("/", own))).matches(PathContainer.parsePath(path));
    }

    private void describe(Operation operation, Stream<String> names) {
        List<Rule> rules = names.map(rulebook::get)
                .filter(active -> active.mode() == Mode.ENFORCE)
                .map(ActiveRule::rule)
                .toList();
        if (rules.isEmpty()) {
            return;
        }
        ApiResponses responses = Objects.requireNonNullElseGet(operation.getResponses(), ApiResponses::new);
        operation.setResponses(responses);
        for (Rule rule : rules) {
            if (rule.isAdaptive() || rule.onFailure() == FailurePolicy.CLOSED) {
                addHeader(refusal(responses, HttpStatus.SERVICE_UNAVAILABLE), HttpHeaders.RETRY_AFTER);
            }
            if (rule.missingKey() == MissingKey.REFUSE) {
                refusal(responses, HttpStatus.FORBIDDEN);
            }
            if (!rule.isAdaptive()) {
                addHeader(refusal(responses, HttpStatus.TOO_MANY_REQUESTS), HttpHeaders.RETRY_AFTER);
                responses.forEach((status, response) -> {
                    if (status.equals("429") || (status.startsWith("2") && rule.showsQuota())) {
                        headers.names().forEach(name -> addHeader(response, name));
                    }
                });
            }
        }
    }

    private static ApiResponse refusal(ApiResponses responses, HttpStatus status) {
        return responses.computeIfAbsent(Integer.toString(status.value()), code -> problem(status));
    }

    private static ApiResponse problem(HttpStatus status) {
        Schema<?> problem = new ObjectSchema()
                .addProperty("type", new StringSchema())
                .addProperty("title", new StringSchema())
                .addProperty("status", new IntegerSchema())
                .addProperty("detail", new StringSchema())
                .addProperty("violated-policies", new ArraySchema().items(new StringSchema()));
        return new ApiResponse()
                .description(status.getReasonPhrase())
                .content(new Content().addMediaType("application/problem+json", new MediaType().schema(problem)));
    }

    private static void addHeader(ApiResponse response, String name) {
        if (response.get$ref() == null
                && (response.getHeaders() == null || !response.getHeaders().containsKey(name))) {
            Schema<?> schema =
                    name.startsWith(QuotaHeaders.DRAFT) ? new StringSchema() : new IntegerSchema().format("int64");
            response.addHeaderObject(
                    name, new Header().description(MEANINGS.get(name)).schema(schema));
        }
    }
}
