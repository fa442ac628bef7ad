package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.rule.Mode;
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
import org.springframework.http.server.PathContainer;
import org.springframework.web.method.HandlerMethod;

/** Adds the 429 and the quota headers to limited operations in springdoc's document. */
public record OpenApiLimits(
        Rulebook rulebook,
        RouteRules routes,
        QuotaHeaders headers,
        Function<HandlerMethod, List<String>> annotatedRules)
        implements GlobalOperationCustomizer, GlobalOpenApiCustomizer {
    private static final Map<String, String> MEANINGS = Map.of(
            QuotaHeaders.LIMIT, "The size of the limit with the least left",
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
        document.getPaths()
                .forEach((path, item) -> item.readOperationsMap().forEach((method, operation) -> {
                    List<RouteIndex.Match> matches =
                            index.matches(method.name(), List.of(List.of(PathContainer.parsePath(path))), true);
                    describe(
                            operation,
                            matches.stream().map(match -> match.rule().name()));
                }));
    }

    private void describe(Operation operation, Stream<String> rules) {
        if (rules.noneMatch(rule -> rulebook.get(rule).mode() == Mode.ENFORCE)) {
            return;
        }
        ApiResponses responses = Objects.requireNonNullElseGet(operation.getResponses(), ApiResponses::new);
        operation.setResponses(responses);
        addHeader(responses.computeIfAbsent("429", status -> refusal()), HttpHeaders.RETRY_AFTER);
        responses.forEach((status, response) -> {
            if (status.startsWith("2") || status.equals("429")) {
                headers.names().forEach(name -> addHeader(response, name));
            }
        });
    }

    private static ApiResponse refusal() {
        Schema<?> problem = new ObjectSchema()
                .addProperty("type", new StringSchema())
                .addProperty("title", new StringSchema())
                .addProperty("status", new IntegerSchema())
                .addProperty("detail", new StringSchema())
                .addProperty("violated-policies", new ArraySchema().items(new StringSchema()));
        return new ApiResponse()
                .description("Too Many Requests")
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
