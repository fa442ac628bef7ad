package dev.ratelimit.internal.caller;

import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.security.authentication.AuthenticationTrustResolver;
import org.springframework.security.authentication.AuthenticationTrustResolverImpl;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.oauth2.core.ClaimAccessor;
import org.springframework.security.oauth2.core.OAuth2AuthenticatedPrincipal;
import org.springframework.util.ClassUtils;

/** Reads the login from Spring Security. The nested classes load only if their libraries are there. */
public final class Principals {

    public static final boolean SECURITY = isPresent("org.springframework.security.core.context.SecurityContextHolder");
    private static final boolean OAUTH2 = isPresent("org.springframework.security.oauth2.core.ClaimAccessor");

    private Principals() {}

    private static boolean isPresent(String className) {
        return ClassUtils.isPresent(className, Principals.class.getClassLoader());
    }

    public static @Nullable String user() {
        return SECURITY ? Security.user() : null;
    }

    static @Nullable String claim(String name) {
        Object principal = SECURITY ? Security.principal() : null;
        Map<?, ?> claims = principal instanceof Map<?, ?> map ? map : OAUTH2 ? OAuth2.claims(principal) : Map.of();
        return Objects.toString(claims.get(name), null);
    }

    private static final class Security {
        private static final AuthenticationTrustResolver TRUST = new AuthenticationTrustResolverImpl();

        static @Nullable String user() {
            Authentication login = login();
            return login == null ? null : login.getName();
        }

        static @Nullable Object principal() {
            Authentication login = login();
            return login == null ? null : login.getPrincipal();
        }

        private static @Nullable Authentication login() {
            Authentication login = SecurityContextHolder.getContext().getAuthentication();
            return TRUST.isAuthenticated(login) ? login : null;
        }
    }

    private static final class OAuth2 {
        static Map<?, ?> claims(@Nullable Object principal) {
            if (principal instanceof ClaimAccessor token) {
                return token.getClaims();
            }
            return principal instanceof OAuth2AuthenticatedPrincipal user ? user.getAttributes() : Map.of();
        }
    }
}
