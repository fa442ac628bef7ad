package dev.ratelimit.internal.caller;

import java.security.Principal;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.security.authentication.AuthenticationTrustResolver;
import org.springframework.security.authentication.AuthenticationTrustResolverImpl;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.authority.AuthorityUtils;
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

    /** The login on this thread. */
    public static @Nullable Principal current() {
        return SECURITY ? Security.current() : null;
    }

    static @Nullable Object claim(String name) {
        return claimsOf(SECURITY ? Security.principal() : null).get(name);
    }

    static Set<String> authorities() {
        return SECURITY ? Security.authorities() : Set.of();
    }

    public static AuthenticatedUser loginOf(Principal principal) {
        AuthenticatedUser known = SECURITY ? Security.loginOf(principal) : null;
        return known != null
                ? known
                : new AuthenticatedUser(principal.getName(), claimsOf(principal), Set.of(), principal);
    }

    private static Map<?, ?> claimsOf(@Nullable Object principal) {
        return principal instanceof Map<?, ?> map ? map : OAUTH2 ? OAuth2.claims(principal) : Map.of();
    }

    private static final class Security {
        private static final AuthenticationTrustResolver TRUST = new AuthenticationTrustResolverImpl();

        static @Nullable String user() {
            Authentication login = login();
            return login == null ? null : login.getName();
        }

        static @Nullable Principal current() {
            return login();
        }

        static @Nullable Object principal() {
            Authentication login = login();
            return login == null ? null : login.getPrincipal();
        }

        static Set<String> authorities() {
            Authentication login = login();
            return login == null ? Set.of() : AuthorityUtils.authorityListToSet(login.getAuthorities());
        }

        static @Nullable AuthenticatedUser loginOf(Principal principal) {
            if (!(principal instanceof Authentication login)) {
                return null;
            }
            return TRUST.isAuthenticated(login)
                    ? new AuthenticatedUser(
                            login.getName(),
                            claimsOf(login.getPrincipal()),
                            AuthorityUtils.authorityListToSet(login.getAuthorities()),
                            login)
                    : AuthenticatedUser.NONE;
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
