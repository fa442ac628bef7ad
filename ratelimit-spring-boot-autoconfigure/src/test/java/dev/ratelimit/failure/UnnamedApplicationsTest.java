package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.SpringBootConfiguration;

class UnnamedApplicationsTest {
    @SpringBootConfiguration(proxyBeanMethods = false)
    static class Shop {}

    @SpringBootConfiguration(proxyBeanMethods = false)
    static class Mail {}

    @AutoClose
    private final RedisProcess redis = new RedisProcess().start();

    private final String schema = "unnamed-" + UUID.randomUUID();

    private NodeBuilder unnamed(StoreKind store, Class<?> main) {
        return store.withRules("r: {limit: 3/day}")
                .with(main)
                .unset("spring.application.name")
                .set(
                        store == StoreKind.REDIS
                                ? "ratelimit.redis.url=" + redis.url()
                                : "ratelimit.postgres.schema=" + schema);
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    @Tag("tools")
    void theSecondStopsAndNamesTheSettingUntilTheFirstHasEnded(StoreKind store) {
        try (Node shop = unnamed(store, Shop.class).plain()) {
            assertThatThrownBy(() -> unnamed(store, Mail.class).plain())
                    .hasMessageContainingAll("ratelimit.namespace", "spring.application.name", "Shop");
            assertThat(shop.gauge("ratelimit.instances")).isOne();
        }
        try (Node mail = unnamed(store, Mail.class).plain()) {
            assertThat(mail.served(4, "r", "k")).isEqualTo(3);
        }
    }

    /** A node with a namespace has an id with no main class, as those of earlier versions have. */
    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRES"})
    void versionsOfOneApplicationShareAndSoDoesAnotherThatSaysSo(StoreKind store) {
        try (Node chosen = unnamed(store, Mail.class)
                        .set("ratelimit.namespace=application")
                        .plain();
                Node old = unnamed(store, Shop.class).plain();
                Node next = unnamed(store, Shop.class)
                        .set("ratelimit.rules.added.limit=1/s")
                        .plain()) {
            assertThat(Stream.of(chosen, old, next).map(node -> node.served(2, "r", "k")))
                    .containsExactly(2L, 1L, 0L);
        }
    }

    @Test
    @Tag("tools")
    void twoThatStartedDuringAnOutageGoOnServingAndWarn() {
        redis.kill();
        try (Node shop = unnamed(StoreKind.REDIS, Shop.class).plain();
                Node mail = unnamed(StoreKind.REDIS, Mail.class).plain()) {
            redis.start();
            Waits.until(
                    "one has seen the other",
                    () -> Stream.of(shop, mail)
                            .flatMap(node -> node.warnings().stream())
                            .anyMatch(warning -> warning.startsWith("ratelimit.namespace")));
            try (Node more = unnamed(StoreKind.REDIS, Shop.class).plain()) {
                assertThat(more.served(4, "r", "k")).isEqualTo(3);
            }
        }
    }
}
