package dev.ratelimit.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.http.Failures;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatus;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.request.ServletWebRequest;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.handler.HandlerExceptionResolverComposite;
import org.springframework.web.servlet.mvc.method.annotation.ExceptionHandlerExceptionResolver;
import org.springframework.web.servlet.mvc.method.annotation.ServletInvocableHandlerMethod;

/** Answers an annotation's refusal ahead of catch-all handlers. A handler that names our exception still wins. */
public final class RefusalResolver implements HandlerExceptionResolver, Ordered {

    private static final Log LOG = LogFactory.getLog(RefusalResolver.class);

    private final ServletOrigins origins;
    private final Supplier<Optional<NamedHandlers>> applicationHandlers;

    public RefusalResolver(ServletOrigins origins, ApplicationContext context) {
        this.origins = origins;
        this.applicationHandlers =
                SingletonSupplier.of(() -> context.getBeanProvider(HandlerExceptionResolverComposite.class).stream()
                        .flatMap(composite -> composite.getExceptionResolvers().stream())
                        .filter(ExceptionHandlerExceptionResolver.class::isInstance)
                        .findFirst()
                        .map(resolver -> new NamedHandlers((ExceptionHandlerExceptionResolver) resolver, context)));
    }

    @Override
    public int getOrder() {
        return Ordered.HIGHEST_PRECEDENCE;
    }

    @Override
    public @Nullable ModelAndView resolveException(
            HttpServletRequest request, HttpServletResponse response, @Nullable Object handler, Exception failure) {
        RateLimitExceededException refusal = Failures.refusalIn(failure);
        if (refusal == null) {
            // An exception is a failure, whatever status a handler turns it into.
            origins.of(request).threw(failure, HttpStatus.OK, response);
            return null;
        }
        if (response.isCommitted()) {
            return null;
        }
        Account account = origins.of(request).account();
        try {
            origins.refusals().prepare(account, request, response, refusal.getDecision());
            ModelAndView handled = applicationHandlers
                    .get()
                    .map(named -> named.resolveException(request, response, handler, refusal))
                    .orElse(null);
            if (handled != null) {
                return handled;
            }
            origins.refusals().write(account, request, response, refusal.getDecision());
        } catch (IOException | ServletException e) {
            LOG.debug("A refusal could not be written", e);
        }
        return new ModelAndView();
    }

    /** The application's exception handlers, without those that would take any runtime exception. */
    private static final class NamedHandlers extends ExceptionHandlerExceptionResolver {
        private final ExceptionHandlerExceptionResolver original;
        private final ApplicationContext context;
        private final Map<Class<?>, ExceptionHandlerMethodResolver> byController = new ConcurrentHashMap<>();

        NamedHandlers(ExceptionHandlerExceptionResolver original, ApplicationContext context) {
            this.original = original;
            this.context = context;
            setArgumentResolvers(requireNonNull(original.getArgumentResolvers()).getResolvers());
            setReturnValueHandlers(
                    requireNonNull(original.getReturnValueHandlers()).getHandlers());
        }

        @Override
        protected boolean hasGlobalExceptionHandlers() {
            return true;
        }

        @Override
        protected @Nullable ServletInvocableHandlerMethod getExceptionHandlerMethod(
                @Nullable HandlerMethod handler, Exception refusal, ServletWebRequest request) {
            Class<?> controller = handler == null ? null : handler.getBeanType();
            if (handler != null) {
                Method own = Failures.handlerOfRefusals(
                        byController.computeIfAbsent(handler.getBeanType(), ExceptionHandlerMethodResolver::new));
                if (own != null) {
                    return new ServletInvocableHandlerMethod(handler.getBean(), own, context);
                }
            }
            for (Map.Entry<ControllerAdviceBean, ExceptionHandlerMethodResolver> advice :
                    original.getExceptionHandlerAdviceCache().entrySet()) {
                Method method = Failures.handlerOfRefusals(advice.getValue());
                if (method != null && advice.getKey().isApplicableToBeanType(controller)) {
                    return new ServletInvocableHandlerMethod(advice.getKey().resolveBean(), method, context);
                }
            }
            return null;
        }
    }
}
