package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.account.Outcome;
import org.jspecify.annotations.Nullable;
import org.springframework.http.ResponseEntity;

/** Reads a returned {@link ResponseEntity}. Loads only if Spring's web module is there. */
final class Responses {

    private Responses() {}

    static boolean isOne(@Nullable Object result) {
        return result instanceof ResponseEntity;
    }

    static Outcome outcomeOf(Object response) {
        return Outcome.answered(((ResponseEntity<?>) response).getStatusCode().value());
    }

    static @Nullable Object bodyOf(Object response) {
        return ((ResponseEntity<?>) response).getBody();
    }

    @SuppressWarnings("ReferenceEquality") // The very same body needs no new response.
    static Object withBody(Object response, Object body) {
        ResponseEntity<?> entity = (ResponseEntity<?>) response;
        return entity.getBody() == body
                ? entity
                : ResponseEntity.status(entity.getStatusCode())
                        .headers(entity.getHeaders())
                        .body(body);
    }
}
