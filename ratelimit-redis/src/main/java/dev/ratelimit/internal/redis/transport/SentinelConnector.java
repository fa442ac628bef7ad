package dev.ratelimit.internal.redis.transport;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;

/**
 * Follows the master. It keeps asking, because after a manual failover the old one accepts writes for a while. While no
 * sentinel answers, the last master that they named stands, and must prove itself with a write like any other.
 */
final class SentinelConnector implements Connector, AutoCloseable {
    private static final Duration POLL_INTERVAL = Duration.ofMillis(250);

    private final LettuceDialer dialer;
    private final RedisSentinelConfiguration group;
    private final SeedNodes sentinels;
    private final Periodic poller = new Periodic("sentinel", this::lookUp);
    private final Map<Connection, Address> masters = Collections.synchronizedMap(new WeakHashMap<>());
    private volatile @Nullable Address named;

    private volatile boolean connectFailed;

    SentinelConnector(LettuceDialer dialer, RedisSentinelConfiguration group) {
        this.dialer = dialer;
        this.group = group;
        this.sentinels = new SeedNodes(
                group.getSentinels().stream().map(Address::of).toList(),
                address -> dialer.dialSentinel(address, group));
    }

    @Override
    public Connection connect() {
        Address last = named;
        Address master = last == null ? lookUp() : last;
        poller.every(POLL_INTERVAL);
        try {
            AsyncConnection connection = dialer.dial(master, group);
            masters.put(connection, master);
            return connection;
        } catch (RuntimeException e) {
            connectFailed = true;
            throw e;
        }
    }

    @Override
    public boolean hasMoved(Connection connection) {
        return !Objects.equals(named, masters.get(connection));
    }

    private synchronized Address lookUp() {
        if (connectFailed) {
            connectFailed = false;
            sentinels.moveOn();
        }
        String name = requireNonNull(requireNonNull(group.getMaster()).getName());
        Address master = sentinels.ask(reply -> masterIn(reply, name), "SENTINEL", "get-master-addr-by-name", name);
        named = master;
        return master;
    }

    private static Address masterIn(List<Object> reply, String name) {
        if (reply.size() < 2) {
            throw new StoreUnavailableException("Sentinel knows no master named " + Text.quote(name), null);
        }
        return new Address(SeedNodes.text(reply.get(0)), Integer.parseInt(SeedNodes.text(reply.get(1))));
    }

    @Override
    public void close() {
        poller.close();
        sentinels.close();
    }
}
