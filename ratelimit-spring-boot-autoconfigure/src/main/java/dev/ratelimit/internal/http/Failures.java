package dev.ratelimit.internal.http;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Outcome;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.HttpStatus;
import org.springframework.web.ErrorResponse;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;
import org.springframework.web.util.DisconnectedClientHelper;

/** Reads exceptions as a web stack does. */
public final class Failures {
    private static final int MAX_CAUSES = 10;

    private static final Set<String> SERVLET_HANG_UPS =
            Set.of("ClientAbortException", "EofException", "AsyncRequestNotUsableException");

    private static final String SECURITY = "org.springframework.security.";
    private static final Map<String, Outcome.CredentialCheck> LOGIN_FAILURES = Map.of(
            SECURITY + "core.AuthenticationException", Outcome.CredentialCheck.REJECTED,
            SECURITY + "authentication.AuthenticationServiceException", Outcome.CredentialCheck.UNCHECKED,
            SECURITY + "authentication.InsufficientAuthenticationException", Outcome.CredentialCheck.UNCHECKED,
            SECURITY + "authentication.AuthenticationCredentialsNotFoundException", Outcome.CredentialCheck.UNCHECKED);

    private Failures() {}

    /** Whether the client's leaving caused it. Until an answer is being written, a reset may as well be a back end's. */
    public static boolean isHangUp(Throwable failure, boolean isAnswering) {
        return causes(failure)
                        .anyMatch(cause ->
                                SERVLET_HANG_UPS.contains(cause.getClass().getSimpleName()))
                || (isAnswering && DisconnectedClientHelper.isClientDisconnectedException(failure));
    }

    public static @Nullable RateLimitExceededException refusalIn(Throwable failure) {
        return causes(failure)
                .filter(RateLimitExceededException.class::isInstance)
                .map(RateLimitExceededException.class::cast)
                .findFirst()
                .orElse(null);
    }

    /** What an exception of Spring Security's says of the credentials. It is known by name, since that may be absent. */
    public static Outcome.CredentialCheck loginIn(Throwable failure) {
        Outcome.CredentialCheck login = Outcome.CredentialCheck.UNSEEN;
        for (Throwable cause : causes(failure).toList()) {
            for (Class<?> type = cause.getClass();
                    type != null && login == Outcome.CredentialCheck.UNSEEN;
                    type = type.getSuperclass()) {
                login = LOGIN_FAILURES.getOrDefault(type.getName(), login);
            }
        }
        return login;
    }

    /** The status that the exception is answered with if no handler takes it. */
    public static int statusOf(Throwable failure) {
        for (Throwable cause : causes(failure).toList()) {
            if (cause instanceof ErrorResponse error) {
                return error.getStatusCode().value();
            }
            ResponseStatus declared =
                    AnnotatedElementUtils.findMergedAnnotation(cause.getClass(), ResponseStatus.class);
            if (declared != null) {
                return declared.code().value();
            }
        }
        return HttpStatus.INTERNAL_SERVER_ERROR.value();
    }

    private static Stream<Throwable> causes(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause).limit(MAX_CAUSES);
    }

    /** The method that names our exception. One that would take any runtime exception doesn't count. */
    public static @Nullable Method handlerOfRefusals(ExceptionHandlerMethodResolver methods) {
        Method method = methods.resolveMethodByExceptionType(RateLimitExceededException.class);
        return Objects.equals(method, methods.resolveMethodByExceptionType(RuntimeException.class)) ? null : method;
    }
}
