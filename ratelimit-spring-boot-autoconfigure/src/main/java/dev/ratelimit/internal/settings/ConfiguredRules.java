package dev.ratelimit.internal.settings;

import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.Networks;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rulebook.RuleSource;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.core.env.ConfigurableEnvironment;

/** Reads the rules from the application's properties, at start-up and for each reload. */
public final class ConfiguredRules implements RuleSettings.Application {
    private static final int MAX_RULES = 10_000;

    private final ConfigurableEnvironment environment;
    private final Settings settings;
    private final RuleReader reader;
    private final RuleSource atStartUp;

    public ConfiguredRules(ConfigurableEnvironment environment, Settings settings, List<FeatureReader> features) {
        this.environment = environment;
        this.settings = settings;
        this.reader = new RuleReader(this, features);
        this.atStartUp = read();
    }

    /** The rules as they were read at start-up. They decide which stores are opened. */
    public RuleSource atStartUp() {
        return atStartUp;
    }

    public RuleSource read() {
        Collection<PropertyNames.RuleName> names = PropertyNames.checkAll(environment);
        if (names.size() > MAX_RULES) {
            throw Values.invalid("rules", "There are " + names.size() + " rules.", "Use at most " + MAX_RULES + ".");
        }
        RuleBinder binder = new RuleBinder(environment);
        Map<String, Map<String, List<String>>> typed = new LinkedHashMap<>();
        names.forEach(name -> typed.put(name.spelling(), binder.bind(name)));
        return RuleSource.read(typed, reader::read);
    }

    @Override
    public KeyPart keyPart(String text) {
        return settings.keyParts().parse(text);
    }

    @Override
    public Predicate<String> networks(List<String> ranges) {
        return Networks.parse(ranges);
    }

    @Override
    public void checkPattern(Route route) {
        if (Host.HAS_WEB) {
            RouteIndex.compile(route);
        }
    }

    @Override
    public FailurePolicy onFailure() {
        return settings.typed().onFailure();
    }

    @Override
    public @Nullable String plan() {
        return Values.optional(settings.typed().plan());
    }
}
