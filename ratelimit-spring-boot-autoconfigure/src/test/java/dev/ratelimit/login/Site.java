package dev.ratelimit.login;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.http.HttpStatus;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.authentication.dao.DaoAuthenticationProvider;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetails;
import org.springframework.security.crypto.password.PasswordEncoder;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** An application with a form, HTTP Basic on every call and a JSON login. Every password is "right". */
@RestController
class Site {
    /** The user store fails for this name. */
    static final String OUTAGE = "outage";

    private final Passwords passwords;

    Site(Passwords passwords) {
        this.passwords = passwords;
    }

    /** As slow as a real one, so that logins overlap. */
    static class Passwords implements PasswordEncoder {
        private final Map<String, Integer> checks = new ConcurrentHashMap<>();

        int checksOf(String password) {
            return checks.getOrDefault(password, 0);
        }

        @Override
        public String encode(CharSequence raw) {
            return raw.toString();
        }

        @Override
        public boolean matches(CharSequence raw, String encoded) {
            checks.merge(raw.toString(), 1, Integer::sum);
            Waits.sleep(Duration.ofMillis(20));
            return encoded.contentEquals(raw);
        }
    }

    record Login(String username, String password) {}

    static UserDetails user(String name) {
        if (name.equals(OUTAGE)) {
            throw new IllegalStateException("The user store is down");
        }
        return User.withUsername(name).password("right").build();
    }

    @PostMapping("/session")
    @RateLimited(
            value = "login",
            key = {"#login.username", "ip"})
    public String logIn(@RequestBody Login login) {
        DaoAuthenticationProvider provider = new DaoAuthenticationProvider(Site::user);
        provider.setPasswordEncoder(passwords);
        return provider.authenticate(
                        UsernamePasswordAuthenticationToken.unauthenticated(login.username(), login.password()))
                .getName();
    }

    @PostMapping("/later")
    @RateLimited(
            value = "login",
            key = {"#login.username", "ip"})
    public Mono<String> logInLater(@RequestBody Login login) {
        return Mono.fromCallable(() -> logIn(login)).subscribeOn(Schedulers.boundedElastic());
    }

    @PostMapping("/unguarded")
    public String rejectEveryone() {
        throw new ResponseStatusException(HttpStatus.UNAUTHORIZED);
    }

    @GetMapping("/status/{code}")
    public String status(@PathVariable int code) {
        if (code != 200) {
            throw new ResponseStatusException(HttpStatus.valueOf(code));
        }
        return "ok";
    }
}
