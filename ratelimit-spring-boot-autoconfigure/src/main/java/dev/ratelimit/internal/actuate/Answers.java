package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.nio.charset.StandardCharsets;
import java.security.Principal;
import java.util.ConcurrentModificationException;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.Resource;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.util.MimeType;

/** Turns an operation's result or exception into a response, since Boot by default hides an exception's message. */
final class Answers {

    private Answers() {}

    static WebEndpointResponse<Map<String, Object>> badRequest(String problem, String fix) {
        return new WebEndpointResponse<>(Map.of("error", problem, "fix", fix), WebEndpointResponse.STATUS_BAD_REQUEST);
    }

    static WebEndpointResponse<Map<String, Object>> of(Supplier<Map<String, Object>> operation) {
        try {
            return new WebEndpointResponse<>(operation.get());
        } catch (InvalidSettingException e) {
            return badRequest(e.problem(), e.fix());
        } catch (ConcurrentModificationException e) {
            return new WebEndpointResponse<>(
                    Map.of(
                            "error",
                            String.valueOf(e.getMessage()),
                            "fix",
                            "Read the rule again, and send its version."),
                    409);
        } catch (StoreUnavailableException | IllegalStateException e) {
            if (!(e instanceof StoreUnavailableException || e.getCause() instanceof StoreUnavailableException)) {
                throw e;
            }
            return new WebEndpointResponse<>(
                    Map.of(
                            "error",
                            e instanceof IllegalStateException
                                    ? String.valueOf(e.getMessage())
                                    : "The store is unavailable."),
                    WebEndpointResponse.STATUS_SERVICE_UNAVAILABLE);
        }
    }

    /**
     * For a change that takes several writes. WebFlux interrupts the request's thread when the client hangs up, which would leave
     * the change half made and not logged. So it runs on a thread of its own, and {@code join} ignores the interrupt.
     */
    static WebEndpointResponse<Map<String, Object>> ofChange(
            SecurityContext security, Function<@Nullable Principal, Map<String, Object>> operation) {
        // Spring Security knows the login only on the request's thread.
        Principal author = security.getPrincipal();
        return CompletableFuture.supplyAsync(
                        () -> of(() -> operation.apply(author)), new SimpleAsyncTaskExecutor("ratelimit-change-"))
                .join();
    }

    /** For a client that asked for CSV. */
    static WebEndpointResponse<Resource> text(@Nullable String error, int status) {
        return new WebEndpointResponse<>(
                new ByteArrayResource((error + "\n").getBytes(StandardCharsets.UTF_8)),
                status,
                MimeType.valueOf("text/plain;charset=UTF-8"));
    }
}
