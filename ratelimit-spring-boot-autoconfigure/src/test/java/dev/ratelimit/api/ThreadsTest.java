package dev.ratelimit.api;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.aopalliance.intercept.MethodInterceptor;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;

class ThreadsTest {
    private static Set<String> limiterThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("ratelimit-"))
                .map(thread -> thread.getName() + " " + thread.getId())
                .collect(Collectors.toSet());
    }

    @Test
    void aThreadStartsOnlyWhenARuleNeedsIt() {
        Set<String> before = limiterThreads();
        try (Node node = StoreKind.MEMORY
                .withRules("{rate: {limit: 2/day}, slots: {limit: 1 concurrent}}")
                .plain()) {
            assertThat(node.served(3, "rate", "k")).isEqualTo(2);
            assertThat(limiterThreads()).allMatch(before::contains);
            node.limiter().tryAcquire("slots", "k").close();
            assertThat(limiterThreads())
                    .filteredOn(name -> !before.contains(name))
                    .singleElement()
                    .asString()
                    .startsWith("ratelimit-slots");
        }
    }

    @Test
    void aResetSearchesWhatTheNodeRemembersOnItsCallersThread() {
        try (Node node = StoreKind.REDIS.withRules("r: {limit: 2/day}").plain()) {
            List<Thread> forgetters = new CopyOnWriteArrayList<>();
            ProxyFactory watched =
                    new ProxyFactory(node.bean(BucketAdmin.class).stores().global());
            watched.addAdvice((MethodInterceptor) call -> {
                if (call.getMethod().getName().equals("forget")) {
                    forgetters.add(Thread.currentThread());
                }
                return call.proceed();
            });
            ActiveRule rule = node.bean(Rulebook.class).get("r");
            new BucketAdmin(new Stores((Store) watched.getProxy()))
                    .clear(
                            rule.rule(),
                            Map.of(Caller.named("caller"), rule.standard().buckets()));
            assertThat(forgetters).containsExactly(Thread.currentThread());
        }
    }
}
