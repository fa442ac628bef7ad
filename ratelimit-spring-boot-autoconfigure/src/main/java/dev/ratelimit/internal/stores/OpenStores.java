package dev.ratelimit.internal.stores;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.settings.RateLimitProperties;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.HealthSource;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Collection;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.ClassUtils;

/**
 * The stores that are open: the global one, those that rules named at start-up, and memory.
 *
 * @param clock tells the time of day
 */
public record OpenStores(StoreName global, Map<StoreName, OpenStore> byName, MicroClock clock, SharedSlots slots) {
    private static final String POSTGRES_MODULE = "dev.ratelimit.internal.postgres.PostgresServer";

    /** Exists once the application has migrated its database. */
    public record Migrated() {}

    public static OpenStores open(
            Collection<Rule> rules, SharedStoreFactory shared, ConfigurableListableBeanFactory beans) {
        StoreName global = switch (shared.settings().typed().store()) {
            case MEMORY -> StoreName.MEMORY;
            case REDIS -> StoreName.REDIS;
            case POSTGRES -> StoreName.POSTGRES;
            case AUTO -> RedisStoreFactory.isConfigured(shared.settings(), beans) ? StoreName.REDIS : StoreName.MEMORY;
        };
        // Each store that is wanted, with the setting to name if it can't be opened.
        Map<StoreName, String> wanted = new EnumMap<>(Map.of(global, "store"));
        rules.stream()
                .filter(rule -> rule.store() != null)
                .forEach(rule -> wanted.putIfAbsent(rule.store(), "rules." + rule.name() + ".store"));
        if (shared.settings().typed().store() == RateLimitProperties.StoreChoice.AUTO
                && global == StoreName.MEMORY
                && (rules.isEmpty() || rules.stream().anyMatch(rule -> rule.store() == null))) {
            shared.dataLoss()
                    .warnings()
                    .raise(
                            "no Redis",
                            () ->
                                    "No Redis is configured, so rate limits hold for each instance on its own. To share them, set"
                                            + " ratelimit.redis.url or ratelimit.store=postgres. If that is what you want, set ratelimit.store=memory to silence this warning.");
        }
        wanted.putIfAbsent(StoreName.MEMORY, "store");
        Map<StoreName, OpenStore> open = new EnumMap<>(StoreName.class);
        wanted.forEach((name, setting) -> open.put(
                name,
                switch (name) {
                    case MEMORY -> OpenStore.inMemory(shared.memory(), shared.clock());
                    case REDIS -> new RedisStoreFactory(shared).open(setting, beans);
                    case POSTGRES -> openPostgres(setting, shared, beans);
                }));
        return new OpenStores(global, open, shared.clock(), shared.slots());
    }

    private static OpenStore openPostgres(
            String setting, SharedStoreFactory shared, ConfigurableListableBeanFactory beans) {
        if (!ClassUtils.isPresent(POSTGRES_MODULE, OpenStores.class.getClassLoader())) {
            throw Values.invalid(
                    setting,
                    "The store postgres is a module of its own, which is missing.",
                    "Add the dependency dev.ratelimit:ratelimit-postgres.");
        }
        return PostgresStoreFactory.open(shared, beans);
    }

    public void checkOpenFor(Map<String, Rule> rules) {
        for (Rule rule : rules.values()) {
            if (rule.store() != null && !byName.containsKey(rule.store())) {
                throw new InvalidSettingException(
                        rule.about("store") + "No rule used " + Text.spell(rule.store())
                                + " at start-up, so the limiter has no connection to it.",
                        "Restart the application.");
            }
        }
    }

    public OpenStore of(Rule rule) {
        return requireNonNull(byName.get(Objects.requireNonNullElse(rule.store(), global)));
    }

    /** Where the changes at run time are: in the global store, unless that is memory and another is shared. */
    public OpenStore home() {
        return requireNonNull(byName.get(
                global != StoreName.MEMORY
                        ? global
                        : byName.keySet().stream()
                                .filter(name -> name != global)
                                .findFirst()
                                .orElse(global)));
    }

    public MicroClock intervalClock() {
        return home().intervalClock();
    }

    private Stores stores() {
        Map<StoreName, Store> stores = new EnumMap<>(StoreName.class);
        byName.forEach((name, open) -> stores.put(name, open.store()));
        return new Stores(requireNonNull(stores.get(global)), stores);
    }

    public Router router() {
        return new Router(stores());
    }

    public BucketAdmin admin() {
        return new BucketAdmin(stores());
    }

    public Map<StoreName, List<LongConsumer>> latencyListeners() {
        return byName.entrySet().stream()
                .collect(Collectors.toMap(
                        Map.Entry::getKey, each -> each.getValue().latencyListeners()));
    }

    public StoreStatus status(List<HealthSource> others) {
        List<StoreStatus> all = byName.entrySet().stream()
                .filter(each -> each.getKey() != StoreName.MEMORY || global == StoreName.MEMORY)
                .map(each -> each.getValue().status())
                .toList();

        return new StoreStatus(
                Text.spell(global),
                () -> all.stream().anyMatch(each -> each.degraded().getAsBoolean()),
                home().status().instances(),
                () -> Stream.concat(
                                all.stream().map(StoreStatus::problem),
                                others.stream().<Supplier<@Nullable String>>map(other -> other::problem))
                        .map(Supplier::get)
                        .filter(Objects::nonNull)
                        .reduce((one, other) -> one + " " + other)
                        .orElse(null),
                () -> {
                    Map<String, Object> details = new LinkedHashMap<>();
                    others.forEach(other -> details.putAll(other.details()));
                    return details;
                },
                all.stream().collect(Collectors.toMap(StoreStatus::store, StoreStatus::degraded)));
    }
}
