package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.web.KeyResolver;
import java.util.List;
import org.springframework.beans.factory.ListableBeanFactory;

/** Parses key parts, and checks that the beans they name exist. */
final class KeyParts {
    private final ListableBeanFactory beans;

    KeyParts(ListableBeanFactory beans) {
        this.beans = beans;
    }

    KeyPart parse(String text) {
        KeyPart part = KeyPart.parse(text);
        for (KeySource source : part.sources()) {
            if (source.type() == KeySource.Type.BEAN
                    && !(beans.containsBean(source.name()) && beans.isTypeMatch(source.name(), KeyResolver.class))) {
                throw new InvalidSettingException(
                        Text.quote(text) + " names no KeyResolver bean.",
                        "Define one, or use one of " + List.of(beans.getBeanNamesForType(KeyResolver.class)) + ".");
            }
        }
        return part;
    }
}
