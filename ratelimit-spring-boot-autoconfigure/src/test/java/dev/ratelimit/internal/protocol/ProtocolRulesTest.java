package dev.ratelimit.internal.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The rules that match a target are remembered, which must change no answer. */
class ProtocolRulesTest {
    @AutoClose
    private final Node node = StoreKind.MEMORY.withRules("""
            all: {match: GRPC /**, limit: 100/min}
            orders: {match: GRPC /shop.Orders/*, except: GRPC /shop.Orders/List, limit: 100/min}
            rooms: {match: "STOMP /shop.Orders/{room}", key: "path:room", limit: 1/day}
            """).plain();

    private List<String> verdicts(String protocol, String name, boolean isProbe) {
        ProtocolRules rules = node.bean(ProtocolRules.class);
        ProtocolCaller caller = new ProtocolCaller(
                new Target(protocol, List.of(name), Target.ANT),
                new RemoteClient("192.0.2.1", "192.0.2.1"),
                header -> List.of(),
                () -> null,
                node.bean(KeyBeans.class));
        Entry entry =
                rules.enter(rules.open(caller, node.bean(Account.Opener.class).ofRequest(true), List.of()), isProbe);
        return entry == null
                ? List.of()
                : entry.verdicts().stream()
                        .map(verdict -> verdict.rule().name() + (entry.isAllowed() ? "" : " refuses"))
                        .toList();
    }

    @Test
    void eachTargetHasItsOwnRulesAndVariables() {
        assertThat(verdicts(Route.GRPC, "/shop.Orders/Get", false)).containsExactly("all", "orders");
        assertThat(verdicts(Route.GRPC, "/shop.Orders/Get", true)).containsExactly("orders");
        assertThat(verdicts(Route.GRPC, "/shop.Orders/List", false)).containsExactly("all");
        assertThat(verdicts(Route.STOMP, "/shop.Orders/Get", false)).containsExactly("rooms");
        assertThat(verdicts(Route.STOMP, "/shop.Orders/List", false)).containsExactly("rooms");
        assertThat(verdicts(Route.STOMP, "/shop.Orders/Get", false)).containsExactly("rooms refuses");
    }

    @Test
    void aReloadChangesTheRulesOfATargetThatWasSeenBefore() {
        Rulebook rulebook = node.bean(Rulebook.class);
        Map<String, Rule> all = rulebook.configured();
        assertThat(verdicts(Route.GRPC, "/shop.Orders/Get", false)).containsExactly("all", "orders");
        rulebook.reload(Map.of());
        assertThat(verdicts(Route.GRPC, "/shop.Orders/Get", false)).isEmpty();
        rulebook.reload(all);
        assertThat(verdicts(Route.GRPC, "/shop.Orders/Get", false)).containsExactly("all", "orders");
    }
}
