package dev.ratelimit.internal.settings;

import dev.ratelimit.PrincipalKeyResolver;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.web.KeyResolver;
import dev.ratelimit.web.ReactiveKeyResolver;
import java.util.List;
import org.springframework.beans.factory.ListableBeanFactory;

/** Parses key parts, and checks that the beans they name exist. */
public record KeyParts(ListableBeanFactory beans) {
    public KeyPart parse(String text) {
        Class<?> resolver = beans.containsBean(Host.WEBFLUX_BEAN) ? ReactiveKeyResolver.class : KeyResolver.class;
        KeyPart part = KeyPart.parse(text);
        for (KeySource source : part.sources()) {
            // A worker shares the web nodes' rules, and has no request for a resolver to read.
            if (source.type() == KeySource.Type.BEAN
                    && Host.HAS_WEB
                    && !(beans.containsBean(source.name())
                            && (beans.isTypeMatch(source.name(), resolver)
                                    || beans.isTypeMatch(source.name(), PrincipalKeyResolver.class)))) {
                throw new InvalidSettingException(
                        Text.quote(text) + " names no " + resolver.getSimpleName() + " bean.",
                        "Define one or a PrincipalKeyResolver, or use one of "
                                + List.of(beans.getBeanNamesForType(resolver)) + ".");
            }
        }
        return part;
    }
}
