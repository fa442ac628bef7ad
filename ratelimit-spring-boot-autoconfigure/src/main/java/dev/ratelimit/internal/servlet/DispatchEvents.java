package dev.ratelimit.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatus;
import org.springframework.web.context.request.NativeWebRequest;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.async.CallableProcessingInterceptor;
import org.springframework.web.context.request.async.WebAsyncUtils;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.support.HandlerMethodReturnValueHandler;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import org.springframework.web.servlet.resource.ResourceHttpRequestHandler;

/** Tells a request's account when Spring MVC begins its handler, and follows a returned Callable to its thread. */
public record DispatchEvents(ServletOrigins requests, Origins origins, LimitedMethods methods)
        implements WebMvcConfigurer, HandlerInterceptor, CallableProcessingInterceptor {
    private static final String TASK = DispatchEvents.class.getName();

    /**
     * Whether Spring MVC's servlet takes the request. It is known by the name that Boot gives it, and MockMvc gives
     * none.
     */
    static boolean isBoundForSpringMvc(HttpServletRequest request) {
        String servlet = request.getHttpServletMapping().getServletName();
        return servlet == null || servlet.isEmpty() || servlet.equals("dispatcherServlet");
    }

    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(this).order(Ordered.LOWEST_PRECEDENCE);
    }

    @Override
    public void addReturnValueHandlers(List<HandlerMethodReturnValueHandler> handlers) {
        handlers.add(new FutureResults(requests));
    }

    @Override
    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
        // Registered here, since Spring would spell out a key for it on every request.
        WebAsyncUtils.getAsyncManager(request).registerCallableInterceptor(TASK, this);
        if (request.getDispatcherType() == DispatcherType.ASYNC) {
            // The headers must also show what other threads have charged meanwhile.
            requests.of(request).advance(request, response).showQuotas();
        } else if (handler instanceof HandlerMethod method) {
            // An annotated handler reports its own beginning, since its annotation may still refuse it.
            if (!methods.isLimited(method.getMethod(), method.getBeanType())) {
                requests.of(request).account().began();
            }
        } else if (HandlerFinder.isBoundForGateway(request)) {
            // A filter of the gateway's route may still refuse the request.
            requests.of(request).account().proxied();
        } else if (!(handler instanceof ResourceHttpRequestHandler)) {
            // The handler of static files takes every path that no other has, so only its answer tells whether it
            // serves any.
            requests.of(request).account().began();
        }
        return true;
    }

    /** Jetty reports no end of a request whose stream has failed with an IOException half way. */
    @Override
    public void afterCompletion(
            HttpServletRequest request, HttpServletResponse response, Object handler, @Nullable Exception failure) {
        if (failure instanceof IOException
                && request.getDispatcherType() == DispatcherType.ASYNC
                && response.isCommitted()) {
            ServletOrigin origin = requests.of(request);
            origin.threw(failure, HttpStatus.INTERNAL_SERVER_ERROR, response);
            origin.end(response);
        }
    }

    /**
     * A copy of what the task's thread needs. The container may reuse the request object for another client before the
     * task ends.
     */
    private record Task(
            CallerContext caller,
            ServletOrigin request,
            HttpServletResponse response,
            @Nullable Entry slots) implements Origin {
        @Override
        public Account account() {
            return request.account();
        }

        @Override
        public List<MatchedRule> loginRules() {
            return request.loginRules();
        }

        @Override
        public boolean isDetached() {
            return true;
        }
    }

    @Override
    public <T> void beforeConcurrentHandling(NativeWebRequest request, Callable<T> task) {
        ServletOrigin origin = requests.of(requireNonNull(request.getNativeRequest(HttpServletRequest.class)));
        HttpServletResponse response = requireNonNull(request.getNativeResponse(HttpServletResponse.class));
        origin.taskBegins(response);
        request.setAttribute(
                TASK, new Task(origins.detach().caller(), origin, response, null), RequestAttributes.SCOPE_REQUEST);
    }

    /** From here on the slots last as long as the task, also past a timeout or a hang-up. */
    @Override
    public <T> void preProcess(NativeWebRequest request, Callable<T> task) {
        if (requireNonNull(request.getNativeRequest(HttpServletRequest.class)).getAttribute(TASK)
                instanceof Task begun) {
            origins.carry(new Task(
                    begun.caller(),
                    begun.request(),
                    begun.response(),
                    begun.account().keepSlots()));
        }
    }

    @Override
    public <T> void postProcess(NativeWebRequest request, Callable<T> task, @Nullable Object result) {
        if (!(origins.carry(null) instanceof Task done)) {
            return;
        }
        if (result instanceof Throwable failure && Failures.isHangUp(failure, false)) {
            // If the client hangs up just as a stream begins, Tomcat may report nothing at all.
            done.request().hungUp(done.response());
            done.request().end(done.response());
        }
        done.request().taskEnded();
        if (done.slots() != null) {
            done.account().await(done.slots().freeSlots());
        }
    }
}
