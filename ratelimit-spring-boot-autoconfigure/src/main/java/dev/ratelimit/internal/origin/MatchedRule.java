package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A rule whose {@code match} covers a call, with the values of that pattern's variables. */
public record MatchedRule(Rule rule, Function<String, @Nullable String> variables, boolean isAtOwnEndpoint) {

    public MatchedRule(Rule rule, Function<String, @Nullable String> variables) {
        this(rule, variables, false);
    }

    private record View(
            CallerContext caller,
            Function<String, @Nullable String> variables,
            @Nullable String loginName,
            boolean isAtOwnEndpoint)
            implements CallerContext {
        @Override
        public @Nullable String valueOf(KeySource source) {
            String own = source.type() == KeySource.Type.PATH
                    ? variables.apply(source.name())
                    : source.type() == KeySource.Type.LOGIN_NAME ? loginName : null;
            return own != null ? own : caller.valueOf(source);
        }

        @Override
        public @Nullable List<String> valuesOf(KeySource source) {
            return source.type() == KeySource.Type.LOGIN_NAME && loginName != null
                    ? List.of(loginName)
                    : caller.valuesOf(source);
        }

        @Override
        public @Nullable String address() {
            return caller.address();
        }

        @Override
        public @Nullable String method() {
            return caller.method();
        }

        @Override
        public Set<String> authorities() {
            return caller.authorities();
        }

        @Override
        public List<List<String>> paths() {
            return caller.paths();
        }
    }

    /**
     * The caller as this rule sees them. The variables of the rule's pattern and the given login name take the place of
     * the request's own values.
     */
    public CallerContext viewOf(CallerContext caller, @Nullable String loginName) {
        return new View(caller, variables, loginName, isAtOwnEndpoint);
    }
}
