package dev.ratelimit.internal.rulebook;

import dev.ratelimit.LimitResolver;
import dev.ratelimit.internal.caller.Caller;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What the application's resolvers are told. The plan is read only if they ask for it. */
public record ResolverRequest(String rule, Caller caller, Supplier<@Nullable String> plan)
        implements LimitResolver.Request {

    @Override
    public @Nullable String getPlan() {
        return plan.get();
    }

    @Override
    public String getRule() {
        return rule;
    }

    @Override
    public String getKey() {
        return caller.parts().get(0).text();
    }

    @Override
    public String getKeySource() {
        return caller.parts().get(0).source();
    }

    @Override
    public List<String> getKeyParts() {
        return caller.texts();
    }
}
