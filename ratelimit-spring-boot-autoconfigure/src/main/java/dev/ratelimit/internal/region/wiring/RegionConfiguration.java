package dev.ratelimit.internal.region.wiring;

import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.redis.transport.RedisBackends;
import dev.ratelimit.internal.redis.transport.RedisSettings;
import dev.ratelimit.internal.region.GlobalRule;
import dev.ratelimit.internal.region.MovingShares;
import dev.ratelimit.internal.region.Rebalancer;
import dev.ratelimit.internal.region.RegionStore;
import dev.ratelimit.internal.region.Regions;
import dev.ratelimit.internal.region.ShareWatcher;
import dev.ratelimit.internal.region.redis.RedisCoordinator;
import dev.ratelimit.internal.region.redis.RedisRegionStore;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.store.HealthSource;
import dev.ratelimit.internal.stores.OpenStore;
import dev.ratelimit.internal.stores.OpenStores;
import dev.ratelimit.internal.stores.RedisStoreFactory;
import dev.ratelimit.internal.stores.SharedStoreFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;

/** Global limits, with fixed shares or with shares that move through a coordinator. */
@Configuration(proxyBeanMethods = false)
public final class RegionConfiguration {
    private static final Duration COORDINATOR_TIMEOUT = Duration.ofSeconds(2);

    private final @Nullable RegionSettings region;
    private final StoreProblems problems = new StoreProblems();

    RegionConfiguration(Settings settings) {
        this.region = RegionSettings.read(settings.typed().region());
    }

    @Bean
    GlobalRule.Reader rateLimitScopeReader() {
        return new GlobalRule.Reader(region == null ? null : region.shares());
    }

    @Bean
    Regions rateLimitRegions(OpenStores stores, SharedStoreFactory shared) {
        OpenStore redis = stores.byName().get(StoreName.REDIS);
        MovingShares moving = region == null || region.coordinator() == null || redis == null
                ? null
                : movingShares((RedisBackend) redis.store().backend(), region, region.coordinator(), shared);
        return new Regions(
                region == null ? null : region.shares(),
                moving,
                rule -> stores.of(rule).equals(redis));
    }

    private MovingShares movingShares(RedisBackend redis, RegionSettings own, String url, SharedStoreFactory shared) {
        RedisSettings settings = new RedisStoreFactory(shared)
                .over(shared.server(
                        COORDINATOR_TIMEOUT,
                        "Regional shares don't move until it is back.",
                        problems,
                        nanos -> {},
                        change -> {}));
        RedisBackend remote = shared.lifecycle()
                .run(Values.read(
                        "region.coordinator",
                        () -> RedisBackends.fromUrl(url, null, "the region coordinator", settings)));
        String tag = shared.settings().namespaceTag();
        RegionStore store = new RedisRegionStore(redis, tag);
        Rebalancer rebalancer = new Rebalancer(
                own.shares(),
                shared.settings().zone(),
                own.rebalance(),
                redis,
                store,
                new RedisCoordinator(remote, tag));
        return shared.lifecycle()
                .run(new MovingShares(
                        rebalancer, new ShareWatcher(own.rebalance()), store, own.rebalance(), shared.intervalClock()));
    }

    @Bean
    HealthSource rateLimitRegionHealth(Regions regions) {
        return new HealthSource() {
            @Override
            public @Nullable String problem() {
                return problems.problem();
            }

            @Override
            public Map<String, Object> details() {
                return regions.moving() == null ? Map.of() : regions.moving().details();
            }
        };
    }

    @Bean
    @Lazy(false)
    SmartInitializingSingleton rateLimitRegionAudit(Rulebook rulebook, Regions regions, OpenStores stores) {
        boolean isInMemory = stores.byName().size() == 1;
        return () -> rulebook.watchRules(rules -> rulebook.warnings()
                .replace(
                        "the regions",
                        region == null ? List.of() : audit(region, rules.values(), regions, isInMemory)));
    }

    private static List<String> audit(RegionSettings own, Collection<Rule> rules, Regions regions, boolean isInMemory) {
        List<String> found = new ArrayList<>();
        List<Rule> global = rules.stream().filter(GlobalRule::isGlobal).toList();
        if (global.isEmpty()) {
            found.add(
                    "ratelimit.region: No rule has scope: global, so each region serves the whole of every limit. Add scope: global to the rules whose limit the regions should share.");
        }
        if (own.coordinator() != null && isInMemory) {
            found.add(
                    "ratelimit.region.coordinator: Counts are in memory, so no share moves. Configure a Redis for this region.");
        } else if (own.coordinator() != null) {
            global.stream()
                    .filter(regions.canMove().negate())
                    .forEach(
                            rule -> found.add(
                                    rule.about("scope")
                                            + "Shares move only in Redis, so this rule's stay fixed. To have them move, write store: redis."));
        }
        return found;
    }
}
