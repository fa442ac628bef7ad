package dev.ratelimit.internal.origin;

import dev.ratelimit.PrincipalKeyResolver;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Warnings;
import java.security.Principal;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;

/** Asks the beans that {@code bean:NAME} names, where there is a login and no HTTP request. */
public record KeyBeans(BeanFactory beans, Warnings warnings) {

    /** {@code where} names the kind of call. Null if there is no login, or the bean needs a request. */
    public @Nullable String resolve(String name, @Nullable Principal principal, String where) {
        if (principal == null || !beans.containsBean(name)) {
            return null;
        }
        if (beans.getBean(name) instanceof PrincipalKeyResolver resolver) {
            return resolver.resolve(principal);
        }
        warnings.raise(
                "the bean " + name,
                () -> "bean:" + name + " reads an HTTP request, so it has no value for a login " + where
                        + ", and that caller's key or plan is lost. Make it a PrincipalKeyResolver.");
        return null;
    }

    /** Whether the bean needs no more than a login. */
    public boolean readsLogin(String name) {
        return beans.containsBean(name) && beans.isTypeMatch(name, PrincipalKeyResolver.class);
    }

    /** For work outside any request, which has only the login on its thread. */
    CallerContext ofTheThread() {
        return new CallerContext() {
            @Override
            public @Nullable String valueOf(KeySource source) {
                return source.type() == KeySource.Type.BEAN
                        ? resolve(source.name(), Principals.current(), "outside a request")
                        : CallerContext.super.valueOf(source);
            }
        };
    }
}
