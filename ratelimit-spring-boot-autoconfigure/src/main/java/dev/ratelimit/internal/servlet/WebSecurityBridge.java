package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import jakarta.servlet.Filter;
import jakarta.servlet.ServletContext;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpSession;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationListener;
import org.springframework.security.authentication.DefaultAuthenticationEventPublisher;
import org.springframework.security.authentication.InternalAuthenticationServiceException;
import org.springframework.security.authentication.event.AbstractAuthenticationFailureEvent;
import org.springframework.security.authentication.event.AuthenticationFailureServiceExceptionEvent;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.www.BasicAuthenticationFilter;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

/** What the filter needs from Spring Security's web module, which may be absent. */
public final class WebSecurityBridge {

    static final boolean PRESENT = ClassUtils.isPresent(
            "org.springframework.security.web.SecurityFilterChain", WebSecurityBridge.class.getClassLoader());

    /** Where Spring Security's failure handlers keep the exception, in the request or the session. */
    private static final String LAST_FAILURE = "SPRING_SECURITY_LAST_EXCEPTION";

    private WebSecurityBridge() {}

    /**
     * The last login failure that Spring Security has stored. It changes when a login fails, even if the application
     * publishes no authentication events.
     */
    static @Nullable Object lastFailure(HttpServletRequest request) {
        Object failure = request.getAttribute(LAST_FAILURE);
        try {
            HttpSession session = PRESENT && failure == null ? request.getSession(false) : null;
            return session == null ? failure : session.getAttribute(LAST_FAILURE);
        } catch (IllegalStateException sessionInvalidated) {
            return null;
        }
    }

    /** Whether the container serves gRPC behind a filter chain that takes HTTP Basic. */
    public static boolean checksBasicForGrpc(BeanFactory beans) {
        return beans.getBeanProvider(ServletContext.class).stream().anyMatch(GrpcRequests::areServedBy)
                && Chains.takeBasic(beans);
    }

    /** Marks the current request as failed. Form login answers a wrong password with a mere redirect. */
    public static final class FailedLogins
            implements ApplicationListener<AbstractAuthenticationFailureEvent>, SmartInitializingSingleton {
        private final Rulebook rulebook;
        private final ObjectProvider<DefaultAuthenticationEventPublisher> publishers;

        public FailedLogins(Rulebook rulebook, ObjectProvider<DefaultAuthenticationEventPublisher> publishers) {
            this.rulebook = rulebook;
            this.publishers = publishers;
        }

        /**
         * Has Spring Security publish an event when the user store is down. By default that gives a 401 and no event,
         * which would look like a wrong password and get honest callers banned.
         */
        @Override
        public void afterSingletonsInstantiated() {
            rulebook.watchRules(rules -> {
                if (rules.values().stream().anyMatch(Rule::countsRejections)) {
                    publishers.forEach(publisher -> publisher.setAdditionalExceptionMappings(Map.of(
                            InternalAuthenticationServiceException.class,
                            AuthenticationFailureServiceExceptionEvent.class)));
                }
            });
        }

        @Override
        public void onApplicationEvent(AbstractAuthenticationFailureEvent event) {
            if (RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes) {
                ServletOrigins.markLoginFailed(attributes.getRequest(), Failures.loginIn(event.getException()));
            }
        }
    }

    /** Loads only if the module is there. */
    static final class Chains {
        static boolean takeBasic(BeanFactory beans) {
            return beans.getBeanProvider(SecurityFilterChain.class).stream()
                    .flatMap(chain -> chain.getFilters().stream())
                    .anyMatch(BasicAuthenticationFilter.class::isInstance);
        }

        static Function<HttpServletRequest, Stream<Filter>> filtersFor(BeanFactory beans) {
            Supplier<List<SecurityFilterChain>> chains =
                    SingletonSupplier.of(() -> beans.getBeanProvider(SecurityFilterChain.class)
                            .orderedStream()
                            .toList());
            return request -> chains.get().stream()
                    .filter(chain -> chain.matches(request))
                    .limit(1)
                    .flatMap(chain -> chain.getFilters().stream());
        }
    }
}
