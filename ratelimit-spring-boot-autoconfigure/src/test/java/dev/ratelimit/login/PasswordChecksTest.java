package dev.ratelimit.login;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Server;
import java.net.URI;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Primary;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseCookie;
import org.springframework.http.ResponseEntity;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.BadCredentialsException;
import org.springframework.security.authentication.DelegatingReactiveAuthenticationManager;
import org.springframework.security.authentication.InternalAuthenticationServiceException;
import org.springframework.security.authentication.ReactiveAuthenticationManager;
import org.springframework.security.authentication.UserDetailsRepositoryReactiveAuthenticationManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.config.annotation.authentication.configuration.AuthenticationConfiguration;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.AuthenticationException;
import org.springframework.security.core.userdetails.ReactiveUserDetailsService;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.security.web.server.WebFilterExchange;
import org.springframework.security.web.server.context.NoOpServerSecurityContextRepository;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Logins whose answers don't show how they went, and whose names no filter can read. */
@ParameterizedClass
@EnumSource
@Tag("tools")
class PasswordChecksTest {
    enum Manager {
        BLOCKING,
        REACTIVE_BEAN,
        /** The one that Spring Security builds from a user store. */
        REACTIVE_DEFAULT
    }

    private static Node node;

    private final Manager manager;
    private final String name = UUID.randomUUID().toString();
    private final String wrong = UUID.randomUUID().toString();

    PasswordChecksTest(Manager manager) {
        this.manager = manager;
    }

    private static Authentication tokenOf(Site.Login login) {
        return UsernamePasswordAuthenticationToken.unauthenticated(login.username(), login.password());
    }

    @Configuration(proxyBeanMethods = false)
    @Import(SiteSecurity.OnServlets.class)
    static class Blocking {
        @Bean
        AuthenticationManager manager(AuthenticationConfiguration configuration) {
            return configuration.getAuthenticationManager();
        }
    }

    record Sealed() implements AuthenticationManager {
        @Override
        public Authentication authenticate(Authentication login) {
            throw new BadCredentialsException("Wrong");
        }
    }

    /** It knows one password of its own. A subclass proxy would have none. */
    static class Customers implements AuthenticationManager {
        private final String password;

        Customers(String password) {
            this.password = password;
        }

        @Override
        public final Authentication authenticate(Authentication login) {
            if (!password.equals(login.getCredentials())) {
                throw new BadCredentialsException("Wrong");
            }
            return UsernamePasswordAuthenticationToken.authenticated(login.getName(), null, List.of());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @Import(SiteSecurity.OnServlets.class)
    static class TwoManagers {
        @Bean
        AuthenticationManager staff() {
            return new Customers("staff");
        }

        @Bean
        AuthenticationManager customers() {
            return new Customers("right");
        }
    }

    @RestController
    record InTurn(List<AuthenticationManager> managers) {
        @PostMapping("/batch")
        String logIn(@RequestBody List<Site.Login> logins) {
            try {
                return managers.get(0).authenticate(tokenOf(logins.get(0))).getName();
            } catch (BadCredentialsException notStaff) {
                return managers.get(1).authenticate(tokenOf(logins.get(0))).getName();
            }
        }

        @PostMapping("/both")
        String logInToBoth(@RequestBody List<Site.Login> logins) {
            String name = managers.get(1).authenticate(tokenOf(logins.get(0))).getName();
            try {
                return managers.get(0).authenticate(tokenOf(logins.get(0))).getName();
            } catch (BadCredentialsException notStaff) {
                return name;
            }
        }

        @PostMapping("/domain")
        String logInWithDomain(@RequestBody List<Site.Login> logins) {
            Site.Login login = logins.get(0);
            try {
                return managers.get(0).authenticate(tokenOf(login)).getName();
            } catch (BadCredentialsException notStaff) {
                return managers.get(1)
                        .authenticate(tokenOf(new Site.Login(login.username() + "@corp", login.password())))
                        .getName();
            }
        }

        @PostMapping("/later")
        Callable<String> logInLater(@RequestBody List<Site.Login> logins) {
            return () -> logIn(logins);
        }

        @ExceptionHandler(BadCredentialsException.class)
        ResponseEntity<Void> rejected() {
            return ResponseEntity.badRequest().build();
        }
    }

    @RestController
    record BlockingBatch(AuthenticationManager manager) {
        @PostMapping("/batch")
        String logIn(@RequestBody List<Site.Login> logins) {
            int accepted = 0;
            for (Site.Login login : logins) {
                try {
                    accepted += manager.authenticate(tokenOf(login)).isAuthenticated() ? 1 : 0;
                } catch (AuthenticationException rejected) {
                    // The answer is a 200 all the same.
                }
            }
            return Integer.toString(accepted);
        }
    }

    /** Its form keeps no session, and answers every login with the same redirect and a cookie. */
    @Configuration(proxyBeanMethods = false)
    static class Reactive {
        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .securityContextRepository(NoOpServerSecurityContextRepository.getInstance())
                    .formLogin(form -> form.authenticationSuccessHandler((exchange, login) -> redirect(exchange))
                            .authenticationFailureHandler((exchange, failure) -> redirect(exchange)))
                    .build();
        }

        private static Mono<Void> redirect(WebFilterExchange exchange) {
            ServerHttpResponse response = exchange.getExchange().getResponse();
            response.setStatusCode(HttpStatus.FOUND);
            response.getHeaders().setLocation(URI.create("/home"));
            response.addCookie(ResponseCookie.from("flash", "seen").build());
            return Mono.empty();
        }

        @Bean
        ReactiveUserDetailsService users() {
            return user -> Mono.fromSupplier(() -> Site.user(user));
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class ReactiveBean {
        @Bean
        UserDetailsRepositoryReactiveAuthenticationManager manager(
                ReactiveUserDetailsService users, Site.Passwords passwords) {
            UserDetailsRepositoryReactiveAuthenticationManager manager =
                    new UserDetailsRepositoryReactiveAuthenticationManager(users);
            manager.setPasswordEncoder(passwords);
            return manager;
        }
    }

    @RestController
    record ReactiveBatch(UserDetailsRepositoryReactiveAuthenticationManager manager) {
        @PostMapping("/batch")
        Mono<String> logIn(@RequestBody List<Site.Login> logins) {
            return Flux.fromIterable(logins)
                    .concatMap(login ->
                            manager.authenticate(tokenOf(login)).onErrorComplete(AuthenticationException.class))
                    .count()
                    .map(Object::toString);
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Manager manager) {
        NodeBuilder builder = Node.withRules(
                        "login: {match: /**, key: [login-name, ip], count: failed-logins, limit: 5/15m}")
                .set("ratelimit.store=memory")
                .secured()
                .with(Site.Passwords.class);
        node = (switch (manager) {
                    case BLOCKING -> builder.with(Blocking.class, BlockingBatch.class);
                    case REACTIVE_BEAN ->
                        builder.on(Server.NETTY).with(Reactive.class, ReactiveBean.class, ReactiveBatch.class);
                    case REACTIVE_DEFAULT -> builder.on(Server.NETTY).with(Reactive.class);
                })
                .bareWeb();
    }

    @AfterParameterizedClassInvocation(injectArguments = false)
    static void stop() {
        node.close();
    }

    private int postForm(String user, String password) {
        return node.send(
                        "POST",
                        "/login",
                        "username=" + user + "&password=" + password,
                        "Content-Type",
                        "application/x-www-form-urlencoded")
                .status();
    }

    private int postBatch(int size, String password) {
        return post(node, "/batch", name, size, password);
    }

    private static int post(Node to, String path, String name, int size, String password) {
        String login = "{\"username\":\"" + name + "\",\"password\":\"" + password + "\"}";
        return to.send("POST", path, Collections.nCopies(size, login).toString(), "Content-Type", "application/json")
                .status();
    }

    @Test
    void aPasswordThatTwoManagersCheckInTurnIsOneTry() {
        assumeTrue(manager == Manager.BLOCKING, "It starts an application of its own");
        try (Node two = Node.withRules("login: {match: /**, key: [login-name, ip], count: failed-logins, limit: 5/15m}")
                .set("ratelimit.store=memory")
                .secured()
                .with(Site.Passwords.class, TwoManagers.class, InTurn.class)
                .bareWeb()) {
            for (String path : List.of("/batch", "/later", "/both", "/domain")) {
                assertThat(Parallel.map(12, 12, i -> post(two, path, path, 1, "right")))
                        .containsOnly(200);
                assertThat(IntStream.range(0, 6).map(i -> post(two, path, path, 1, wrong)))
                        .containsExactly(400, 400, 400, 400, 400, 429);
            }
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class FirstStoreDown {
        @Bean
        ReactiveAuthenticationManager down() {
            return login -> Mono.delay(Duration.ofMillis(20))
                    .then(Mono.error(new InternalAuthenticationServiceException("Down")));
        }

        @Bean
        @Primary
        ReactiveAuthenticationManager up() {
            return login -> Mono.fromSupplier(() -> new Customers("right").authenticate(login));
        }

        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http, List<ReactiveAuthenticationManager> managers) {
            DelegatingReactiveAuthenticationManager inTurn = new DelegatingReactiveAuthenticationManager(managers);
            inTurn.setContinueOnError(true);
            return http.httpBasic(basic -> basic.authenticationManager(inTurn)).build();
        }
    }

    @Test
    void aUserStoreThatIsDownUsesUpNoTryBeforeTheNextIsAsked() {
        assumeTrue(manager == Manager.BLOCKING, "It starts a Netty of its own, whose stop would end any other");
        try (Node two = Node.withRules("login: {match: /**, key: [login-name, ip], count: failed-logins, limit: 5/15m}")
                .set("ratelimit.store=memory")
                .secured()
                .on(Server.NETTY)
                .with(FirstStoreDown.class)
                .bareWeb()) {
            assertThat(Parallel.map(
                            12,
                            12,
                            i -> two.get("/nowhere", "Authorization", Http.basic(name, "right"))
                                    .status()))
                    .containsOnly(404);
        }
    }

    @Test
    void aManagerThatCannotBeGuardedStopsOnlyAnApplicationWithALoginRule() {
        assumeTrue(manager == Manager.BLOCKING, "It starts an application of its own");
        Function<String, NodeBuilder> application =
                rule -> Node.withRules(rule).set("ratelimit.store=memory").with(Sealed.class);
        application.apply("api: {match: /**, limit: 5/s}").plain().close();
        assertThatThrownBy(() -> application
                        .apply("login: {match: /**, key: [login-name, ip], count: failed-logins, limit: 5/15m}")
                        .plain()
                        .close())
                .hasMessageContaining("Sealed")
                .hasMessageContaining("no proxy can extend");
    }

    @Test
    void aFormsFailuresCountWhateverItAnswers() {
        assertThat(IntStream.range(0, 6).map(i -> postForm(name, "right"))).containsOnly(302);
        assertThat(IntStream.range(0, 6).map(i -> postForm(Site.OUTAGE, "right")))
                .doesNotContain(429);
        assertThat(IntStream.range(0, 7).map(i -> postForm(name, wrong)))
                .containsExactly(302, 302, 302, 302, 302, 429, 429);
    }

    @Test
    void eachPasswordThatTheApplicationHasCheckedCounts() {
        assumeTrue(manager != Manager.REACTIVE_DEFAULT, "The application can't reach that one");
        assertThat(postBatch(7, "right")).isEqualTo(200);
        assertThat(postBatch(3, wrong)).isEqualTo(200);
        assertThat(Parallel.map(6, 6, i -> postBatch(3, wrong))).containsOnly(429);
        assertThat(node.bean(Site.Passwords.class).checksOf(wrong)).isEqualTo(5);
        assertThat(postForm(name, "right")).isEqualTo(429);
        assertThat(node.warnings()).isEmpty();
    }
}
