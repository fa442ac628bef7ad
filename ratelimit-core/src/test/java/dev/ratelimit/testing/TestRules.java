package dev.ratelimit.testing;

import dev.ratelimit.internal.config.RuleReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.fairness.FairShares;
import dev.ratelimit.internal.fairness.SharingReader;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.Budgets;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.rulebook.RuleSource;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.yaml.snakeyaml.Yaml;

/** Reads rules with no application. The YAML is what stands under {@code ratelimit.rules}, without nested settings. */
public final class TestRules {
    static final List<Extension> EXTENSIONS = List.of(new FairShares());

    private static final RuleReader READER =
            new RuleReader(new NoApplication(), List.of(new SharingReader(routes -> null)));

    private TestRules() {}

    /** The rules get a namespace that no others have. */
    public static Rulebook read(String yaml) {
        return read(yaml, UUID.randomUUID().toString(), ZoneOffset.UTC);
    }

    public static Rulebook read(String yaml, String namespace, ZoneId zone) {
        return new Rulebook(sourceOf(yaml), new Budgets(namespace, zone, EXTENSIONS), new Warnings());
    }

    public static RuleSource sourceOf(String yaml) {
        Map<String, Map<String, Object>> written = new Yaml().load(yaml);
        Map<String, Map<String, List<String>>> rules = new LinkedHashMap<>();
        written.forEach((name, settings) -> {
            Map<String, List<String>> typed = new LinkedHashMap<>();
            settings.forEach((setting, value) -> typed.put(setting, itemsOf(value)));
            rules.put(name, typed);
        });
        return RuleSource.read(rules, READER::read);
    }

    private static List<String> itemsOf(Object value) {
        return value instanceof List<?> items
                ? items.stream().map(String::valueOf).toList()
                : List.of(value.toString());
    }

    private static final class NoApplication implements RuleSettings.Application {
        @Override
        public KeyPart keyPart(String text) {
            return KeyPart.parse(text);
        }

        @Override
        public Predicate<String> networks(List<String> ranges) {
            throw new IllegalArgumentException("Only an application can exempt addresses.");
        }

        @Override
        public void checkPattern(Route route) {
            throw new IllegalArgumentException("Only an application can match routes.");
        }

        @Override
        public FailurePolicy onFailure() {
            return FailurePolicy.LOCAL;
        }

        @Override
        public @Nullable String plan() {
            return null;
        }
    }
}
