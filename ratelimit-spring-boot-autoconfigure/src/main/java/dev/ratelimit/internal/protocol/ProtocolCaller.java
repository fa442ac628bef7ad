package dev.ratelimit.internal.protocol;

import dev.ratelimit.internal.caller.AuthenticatedUser;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.rule.KeySource;
import java.security.Principal;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/**
 * The key sources of a call that is not one of HTTP.
 *
 * @param connection gives the address, and all else that is known if an HTTP request carries the call
 * @param principal the login that Spring Security has for the call now
 */
public record ProtocolCaller(
        Target target,
        CallerContext connection,
        Function<String, List<String>> headers,
        Supplier<@Nullable Principal> principal,
        KeyBeans beans)
        implements CallerContext {

    private AuthenticatedUser login() {
        return Optional.ofNullable(principal.get()).map(Principals::loginOf).orElse(AuthenticatedUser.NONE);
    }

    @Override
    public @Nullable String valueOf(KeySource source) {
        return switch (source.type()) {
            case IP -> connection.valueOf(source);
            case USER, CLAIM, BEAN -> ofLogin(source, login());
            case HEADER -> CollectionUtils.firstElement(headers.apply(source.name()));
            case ROUTE -> target.protocol() + " " + target.spellings().get(0);
            case METHOD -> target.protocol();
            case PATH, PARAM, LOGIN_NAME, GLOBAL -> null;
        };
    }

    @Override
    public @Nullable List<String> valuesOf(KeySource source) {
        if (source.type() != KeySource.Type.CLAIM) {
            return source.type() == KeySource.Type.HEADER ? headers.apply(source.name()) : List.of();
        }
        AuthenticatedUser login = login();
        return login.name() == null
                ? connection.valuesOf(source)
                : AuthenticatedUser.valuesOf(login.claims().get(source.name()));
    }

    private @Nullable String ofLogin(KeySource source, AuthenticatedUser login) {
        boolean isBean = source.type() == KeySource.Type.BEAN;
        if (login.name() == null
                || (isBean && !(connection instanceof RemoteClient) && !beans.readsLogin(source.name()))) {
            return connection.valueOf(source);
        }
        if (isBean) {
            return beans.resolve(source.name(), login.principal(), "over " + target.protocol());
        }
        return source.type() == KeySource.Type.USER
                ? login.name()
                : Objects.toString(login.claims().get(source.name()), null);
    }

    @Override
    public @Nullable String address() {
        return connection.address();
    }

    @Override
    public Set<String> authorities() {
        AuthenticatedUser login = login();
        return login.name() == null ? connection.authorities() : login.authorities();
    }

    /** A record's default text would show the caller in logs. */
    @Override
    public String toString() {
        return "A caller over " + target.protocol();
    }
}
