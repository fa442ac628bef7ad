package dev.ratelimit.internal.settings;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rulebook.RuleSource;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.util.List;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.event.GenericApplicationListener;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.ResolvableType;

/** Reads the rules again on a Spring Cloud refresh. The event is known by name, so Spring Cloud may be absent. */
public record RuleReloader(Rulebook rulebook, Supplier<RuleSource> rules) implements GenericApplicationListener {
    private static final Log LOG = LogFactory.getLog(RuleReloader.class);
    private static final String SUBJECT = "the reload";
    private static final String EVENT = "org.springframework.cloud.context.environment.EnvironmentChangeEvent";

    /** Before a gateway reads its routes again, which may name the new rules. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public boolean supportsEventType(ResolvableType type) {
        return type.toClass().getName().equals(EVENT);
    }

    @Override
    public void onApplicationEvent(ApplicationEvent event) {
        try {
            RuleSource read = rules.get();
            if (!read.rules().equals(rulebook.source().rules())
                    || !read.typed().equals(rulebook.source().typed())) {
                rulebook.reload(read);
                LOG.info("Reloaded the rate limit rules " + read.rules().keySet());
            }
            rulebook.warnings().replace(SUBJECT, List.of());
        } catch (InvalidSettingException e) {
            keepOldRules(String.valueOf(e.getMessage()));
        } catch (org.springframework.boot.context.properties.bind.BindException e) {
            keepOldRules(e.getMessage() + ": "
                    + NestedExceptionUtils.getMostSpecificCause(e).getMessage());
        }
    }

    private void keepOldRules(String reason) {
        rulebook.warnings().replace(SUBJECT, List.of("The old rate limit rules stay in force. " + reason));
    }
}
