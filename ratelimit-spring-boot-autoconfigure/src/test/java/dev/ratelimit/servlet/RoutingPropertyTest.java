package dev.ratelimit.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;
import org.springframework.util.AntPathMatcher;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.filter.UrlHandlerFilter;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.config.annotation.PathMatchConfigurer;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import org.springframework.web.util.pattern.PathPatternParser;

/** If a request reaches a handler whose pattern a rule names, that rule has counted it, and once. */
@Tag("tools")
class RoutingPropertyTest {
    private static final int REQUESTS = 400;
    private static final Map<String, String> ROUTES = Map.of(
            "login", "POST /login", "orders", "/api/orders/{id}", "files", "/files/**", "report", "GET /api/Report");
    private static final List<String> PATHS = List.of(
            "/login", "/api/orders/7", "/files/a/b.txt", "/files", "/api/Report", "/old/report", "/v1/api/orders/7");
    private static final List<String> METHODS =
            List.of("GET", "GET", "GET", "POST", "POST", "HEAD", "PUT", "OPTIONS", "get", "AAA");
    private static final Map<String, String> REACHED = new ConcurrentHashMap<>();

    @RestController
    static class Handlers {
        @PostMapping("/login")
        void login(@RequestHeader("K") String caller) {
            REACHED.put(caller, "login");
        }

        @RequestMapping("/api/orders/{id}")
        void order(@RequestHeader("K") String caller) {
            REACHED.put(caller, "orders");
        }

        @RequestMapping("/files/**")
        void file(@RequestHeader("K") String caller) {
            REACHED.put(caller, "files");
        }

        @GetMapping("/api/Report")
        void report(@RequestHeader("K") String caller) {
            REACHED.put(caller, "report");
        }

        @GetMapping("/old/report")
        ModelAndView moved(HttpServletRequest request) {
            return new ModelAndView(
                    "forward:" + (request.getPathInfo() == null ? "" : request.getServletPath()) + "/api/Report");
        }
    }

    @Configuration(proxyBeanMethods = false)
    @SuppressWarnings("removal")
    static class Host implements WebMvcConfigurer {
        private final String matching;

        Host(Environment environment) {
            matching = environment.getRequiredProperty("matching");
        }

        @Override
        public void configurePathMatch(PathMatchConfigurer configurer) {
            if (matching.startsWith("ant")) {
                AntPathMatcher matcher = new AntPathMatcher();
                matcher.setCaseSensitive(!matching.endsWith("any-case"));
                matcher.setTrimTokens(true);
                configurer.setPatternParser(null).setPathMatcher(matcher);
            } else if (matching.endsWith("any-case")) {
                PathPatternParser parser = new PathPatternParser();
                parser.setCaseSensitive(false);
                configurer.setPatternParser(parser);
            }
        }

        /** These two stand behind the limiter's filters, as a plain bean does. */
        @Bean
        UrlHandlerFilter trailingSlashes() {
            return UrlHandlerFilter.trailingSlashHandler("/**").wrapRequest().build();
        }

        @Bean
        Filter rewriting() {
            return (request, response, chain) -> chain.doFilter(
                    new HttpServletRequestWrapper((HttpServletRequest) request) {
                        @Override
                        public String getRequestURI() {
                            return super.getRequestURI().replace("/v1/", "/");
                        }

                        @Override
                        public String getServletPath() {
                            return super.getServletPath().replace("/v1/", "/");
                        }

                        @Override
                        public String getMethod() {
                            return Objects.requireNonNullElse(getHeader("X-HTTP-Method-Override"), super.getMethod());
                        }
                    },
                    response);
        }
    }

    static Stream<Arguments> hosts() {
        return Stream.of(Server.TOMCAT, Server.JETTY)
                .flatMap(server -> Stream.of(
                        Arguments.of(server, "parser", "", ""),
                        Arguments.of(server, "parser-any-case", "/shop", ""),
                        Arguments.of(server, "parser-any-case", "", "/mvc"),
                        Arguments.of(server, "ant-any-case", "", ""),
                        Arguments.of(server, "ant", "/shop", "/mvc")));
    }

    @ParameterizedTest
    @MethodSource("hosts")
    void holdsOverGeneratedRequests(Server server, String matching, String contextPath, String servletPath) {
        String rules = ROUTES.entrySet().stream()
                .map(route -> "%s: {match: '%s', key: 'header:K', limit: 9/day}\n"
                        .formatted(route.getKey(), route.getValue()))
                .collect(Collectors.joining());
        REACHED.clear();
        try (Node node = Node.withRules(rules)
                .on(server)
                .with(Handlers.class, Host.class)
                .set(
                        "matching=" + matching,
                        "server.servlet.context-path=" + contextPath,
                        "spring.mvc.servlet.path=" + (servletPath.isEmpty() ? "/" : servletPath),
                        "server.forward-headers-strategy=framework",
                        "logging.level.org.springframework.web=error")
                .bareWeb()) {
            Random random = new Random((matching + contextPath + servletPath).hashCode());
            for (int i = 0; i < REQUESTS; i++) {
                String line =
                        pick(METHODS, random) + " " + contextPath + servletPath + respell(pick(PATHS, random), random);
                String extra = pick(
                        List.of(
                                "A: b",
                                "A: b",
                                "X-HTTP-Method-Override: POST",
                                "X-HTTP-Method-Override: GET",
                                "X-Forwarded-Prefix: /edge"),
                        random);
                node.raw(line, "K: " + i, extra);
                String rule = REACHED.get("" + i);
                if (rule != null) {
                    assertThat(node.left(rule, "header:k=" + i))
                            .as("%s with %s", line, extra)
                            .containsExactly(8L);
                }
            }
            assertThat(REACHED.values()).hasSizeGreaterThan(REQUESTS / 8).containsAll(ROUTES.keySet());
        } finally {
            REACHED.clear();
        }
    }

    private static <T> T pick(List<T> choices, Random random) {
        return choices.get(random.nextInt(choices.size()));
    }

    private static String respell(String path, Random random) {
        StringBuilder spelled = new StringBuilder();
        for (String segment : path.substring(1).split("/")) {
            spelled.append(
                    switch (random.nextInt(24)) {
                        case 0, 1 -> "/" + segment.toUpperCase(Locale.ROOT);
                        case 2 -> "/" + segment.toLowerCase(Locale.ROOT);
                        case 3 -> "/%%%02x".formatted((int) segment.charAt(0)) + segment.substring(1);
                        case 4 -> "/" + segment + ";a=1";
                        case 5 -> "//" + segment;
                        case 6 -> "/./" + segment;
                        case 7 -> "/x/../" + segment;
                        case 8 -> "/" + segment + "%20";
                        default -> "/" + segment;
                    });
        }
        return spelled + pick(List.of("", "", "", "", "/", "/", "?a=%zz", ";", ".json"), random);
    }
}
