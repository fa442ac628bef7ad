package dev.ratelimit.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.web.context.request.NativeWebRequest;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.async.CallableProcessingInterceptor;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.AsyncSupportConfigurer;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** Tells a request's account when Spring MVC begins its handler, and carries its origin into a returned Callable. */
public final class DispatchEvents implements WebMvcConfigurer, HandlerInterceptor, CallableProcessingInterceptor {
    private static final String DETACHED = DispatchEvents.class.getName();

    private final ServletOrigins requests;
    private final Origins origins;
    private final Predicate<HandlerMethod> isAnnotated;

    public DispatchEvents(ServletOrigins requests, Origins origins, Predicate<HandlerMethod> isAnnotated) {
        this.requests = requests;
        this.origins = origins;
        this.isAnnotated = isAnnotated;
    }

    /** Boot's name for the servlet. MockMvc gives none. */
    static boolean isBoundForSpringMvc(HttpServletRequest request) {
        String servlet = request.getHttpServletMapping().getServletName();
        return servlet == null || servlet.isEmpty() || servlet.equals("dispatcherServlet");
    }

    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(this).order(Ordered.LOWEST_PRECEDENCE);
    }

    @Override
    public void configureAsyncSupport(AsyncSupportConfigurer configurer) {
        configurer.registerCallableInterceptors(this);
    }

    @Override
    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
        if (request.getDispatcherType() == DispatcherType.ASYNC) {
            // What was charged on other threads.
            requests.of(request, response).showQuotas();
        } else if (handler instanceof HandlerMethod method
                ? !isAnnotated.test(method)
                : !HandlerFinder.isBoundForGateway(request)) {
            // An annotation or a gateway's filter may still refuse.
            requests.exchangeOf(request).account().began();
        }
        return true;
    }

    @Override
    public <T> void beforeConcurrentHandling(NativeWebRequest request, Callable<T> task) {
        request.setAttribute(DETACHED, origins.detach(), RequestAttributes.SCOPE_REQUEST);
    }

    @Override
    public <T> void preProcess(NativeWebRequest request, Callable<T> task) {
        origins.carry((Origin) requireNonNull(request.getNativeRequest(HttpServletRequest.class))
                .getAttribute(DETACHED));
    }

    @Override
    public <T> void postProcess(NativeWebRequest request, Callable<T> task, @Nullable Object result) {
        origins.carry(null);
        if (result instanceof Throwable failure && Failures.isHangUp(failure, false)) {
            // If the client hangs up just as a stream begins, Tomcat may report nothing at all.
            HttpServletResponse response = requireNonNull(request.getNativeResponse(HttpServletResponse.class));
            Exchange exchange = requests.exchangeOf(requireNonNull(request.getNativeRequest(HttpServletRequest.class)));
            exchange.hungUp(response);
            exchange.end(response);
        }
    }
}
