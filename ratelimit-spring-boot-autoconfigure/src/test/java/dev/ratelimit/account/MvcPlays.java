package dev.ratelimit.account;

import dev.ratelimit.RateLimited;
import dev.ratelimit.web.KeyResolver;
import jakarta.servlet.Filter;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.List;
import java.util.concurrent.Callable;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.Ordered;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** Puts on the plays under Spring MVC. */
@Configuration(proxyBeanMethods = false)
@Import({Plays.class, MvcPlays.Handlers.class})
class MvcPlays implements WebMvcConfigurer {

    @RestController
    static class Handlers {
        private final Plays plays;

        Handlers(Plays plays) {
            this.plays = plays;
        }

        @GetMapping({"/play/plain", "/play/late", "/play/intercepted"})
        public Object plain(@RequestHeader("K") String caller) {
            return answer(plays.of(caller));
        }

        @GetMapping("/play/annotated")
        @RateLimited("all")
        @RateLimited("slots")
        public Object annotated(@RequestHeader("K") String caller) {
            return answer(plays.of(caller));
        }

        @GetMapping("/play/shut")
        @RateLimited(value = "all", cost = "3")
        @RateLimited("shut")
        public Object shut(@RequestHeader("K") String caller) {
            return answer(plays.of(caller));
        }

        @GetMapping("/left")
        public String left(@RequestParam List<String> rules) {
            return plays.left(rules);
        }

        private Object answer(Play play) {
            HttpStatus status = plays.handle(play);
            return switch (play.ending) {
                case OK -> play.succeed("ok");
                case LARGE -> play.succeed(Plays.LARGE_ANSWER);
                case CALLABLE -> (Callable<String>) () -> plays.finish(play);
                case DEFERRED -> plays.finishElsewhere(play);
                // Jetty now and then never fires a timeout of a millisecond.
                case TIMEOUT -> new DeferredResult<String>(500L);
                case ENDLESS ->
                    (StreamingResponseBody) out -> {
                        while (true) {
                            out.write(play.succeed(new byte[8192]));
                            out.flush();
                        }
                    };
                default -> ResponseEntity.status(status).build();
            };
        }
    }

    private final Plays plays;
    private final Plays.Work work;

    MvcPlays(Plays plays, Plays.Work work) {
        this.plays = plays;
        this.work = work;
    }

    @Bean
    KeyResolver late() {
        return request -> playOf(request).namedLate();
    }

    @Bean
    FilterRegistrationBean<Filter> outermost() {
        return onPlays(Ordered.HIGHEST_PRECEDENCE, (request, response, chain) -> {
            Play play = playOf(request);
            try {
                play.arriving().join();
                chain.doFilter(request, response);
            } finally {
                play.dispatched.complete(true);
            }
        });
    }

    @Bean
    FilterRegistrationBean<Filter> innermost() {
        return onPlays(Ordered.LOWEST_PRECEDENCE, (request, response, chain) -> {
            playOf(request).passing(Play.Leaving.BEFORE_HANDLER).join();
            chain.doFilter(request, response);
        });
    }

    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(new HandlerInterceptor() {
                    @Override
                    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
                        work.neverRuns();
                        return true;
                    }
                })
                .addPathPatterns("/play/intercepted");
    }

    private Play playOf(ServletRequest request) {
        return plays.of(((HttpServletRequest) request).getHeader("K"));
    }

    private static FilterRegistrationBean<Filter> onPlays(int order, Filter filter) {
        FilterRegistrationBean<Filter> registration = new FilterRegistrationBean<>(filter);
        registration.setOrder(order);
        registration.addUrlPatterns("/play/*");
        return registration;
    }
}
