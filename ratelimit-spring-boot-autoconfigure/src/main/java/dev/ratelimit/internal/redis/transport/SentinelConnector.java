package dev.ratelimit.internal.redis.transport;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.StoreUnavailableException;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;

/** Follows the master. It keeps asking, because after a manual failover the old one accepts writes for a while. */
final class SentinelConnector implements Connector, AutoCloseable {

    private final LettuceDialer dialer;
    private final RedisSentinelConfiguration group;
    private final Directory sentinels;
    private @Nullable Address master;

    SentinelConnector(LettuceDialer dialer, RedisSentinelConfiguration group) {
        this.dialer = dialer;
        this.group = group;
        this.sentinels = new Directory(
                group.getSentinels().stream().map(Address::of).toList(),
                address -> dialer.dialSentinel(address, group));
    }

    @Override
    public Connection connect() {
        master = lookUp();
        try {
            return dialer.dial(master, group);
        } catch (RuntimeException e) {
            sentinels.moveOn();
            throw e;
        }
    }

    @Override
    public boolean hasMoved() {
        return !lookUp().equals(master);
    }

    private Address lookUp() {
        String name = requireNonNull(requireNonNull(group.getMaster()).getName());
        return sentinels.ask(
                reply -> {
                    if (reply.size() < 2) {
                        throw new StoreUnavailableException("Sentinel knows no master named " + Text.quote(name), null);
                    }
                    return new Address(Directory.text(reply.get(0)), Integer.parseInt(Directory.text(reply.get(1))));
                },
                "SENTINEL",
                "get-master-addr-by-name",
                name);
    }

    @Override
    public void close() {
        sentinels.close();
    }
}
