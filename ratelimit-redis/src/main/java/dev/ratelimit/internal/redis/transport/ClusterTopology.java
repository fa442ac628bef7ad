package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.data.redis.connection.RedisClusterConfiguration;

/**
 * A connection and a breaker for each master. Lettuce's cluster client is not used, because it can't both reconnect
 * and promise not to resend.
 */
final class ClusterTopology implements Topology {

    private static final int SLOTS = 16_384;
    private static final Duration TICK = Duration.ofMillis(250);
    private static final long CALM_REFRESH_NANOS = TimeUnit.SECONDS.toNanos(30);
    private static final long LINGER_NANOS = TimeUnit.SECONDS.toNanos(5);
    // A caller's keys can stay on both sides for as long as their slot takes to move.
    private static final long MAX_TRYAGAIN_NANOS = TimeUnit.MILLISECONDS.toNanos(20);
    private static final String UNKNOWN_HOST = "?";
    private static final Executor AFTER_A_PAUSE =
            CompletableFuture.delayedExecutor(2, TimeUnit.MILLISECONDS, Runnable::run);
    private static final Pattern REDIRECTION = Pattern.compile("(MOVED|ASK) (\\d+) (.*):(\\d+)");

    /** The master is the first member. */
    private record Range(int first, int last, List<Address> members) {}

    private final LettuceDialer dialer;
    private final RedisClusterConfiguration cluster;
    private final RedisSettings settings;
    private final Set<Address> seeds;
    private final Sharding sharding = new Sharding(true);
    private final SeedNodes seedNodes;
    private final Breaker discovery;
    private final Map<Address, Shard> shards = new ConcurrentHashMap<>();
    // A server without slots stays this long after its last use, for the calls still on their way to it.
    private final Map<Address, Long> lastNeededNanos = new ConcurrentHashMap<>();
    private final AtomicReferenceArray<@Nullable Shard> owners = new AtomicReferenceArray<>(SLOTS);
    private final CompletableFuture<@Nullable Void> firstAttempt = new CompletableFuture<>();
    private final Periodic refresher;
    private volatile List<Shard> masters = List.of();
    private volatile boolean outdated = true;
    private volatile boolean closed;
    private long refreshedNanos;

    ClusterTopology(LettuceDialer dialer, RedisClusterConfiguration cluster, RedisSettings settings) {
        this.dialer = dialer;
        this.cluster = cluster;
        this.settings = settings;
        this.seeds = cluster.getClusterNodes().stream().map(Address::of).collect(Collectors.toSet());
        this.seedNodes = new SeedNodes(seeds, address -> dialer.dial(address, cluster));
        this.discovery = settings.server().breakers().apply("Redis Cluster " + seeds);
        this.refresher = new Periodic("topology", this::refreshIfDue);
    }

    @Override
    public void start() {
        refresher.every(TICK).runSoon();
    }

    @Override
    public Sharding sharding() {
        return sharding;
    }

    @Override
    public @Nullable Shard shardOf(String tag) {
        return owners.get(RedisKeys.slotOf(tag));
    }

    @Override
    public boolean isDegraded() {
        return masters.isEmpty() || masters.stream().anyMatch(Shard::isDegraded);
    }

    @Override
    public CompletableFuture<?> firstAttempt() {
        return firstAttempt.thenCompose(found -> CompletableFuture.allOf(
                masters.stream().map(Shard::firstAttempt).toArray(CompletableFuture<?>[]::new)));
    }

    private void refreshIfDue() {
        try {
            if (outdated || isDegraded() || System.nanoTime() - refreshedNanos > CALM_REFRESH_NANOS) {
                outdated = false;
                adopt(seedNodes.ask(this::ranges, "CLUSTER", "SLOTS"));
                refreshedNanos = System.nanoTime();
                discovery.close();
                if (masters.stream().anyMatch(Shard::isDegraded)) {
                    seedNodes.moveOn();
                }
            }
        } catch (StoreUnavailableException e) {
            if (masters.isEmpty()) {
                discovery.trip(e);
            }
        } finally {
            firstAttempt.complete(null);
        }
    }

    private List<Range> ranges(List<Object> reply) {
        if (reply.isEmpty()) {
            throw new StoreUnavailableException("The cluster has no slots assigned", null);
        }
        List<Range> ranges = new ArrayList<>();
        for (Object item : reply) {
            List<?> range = (List<?>) item;
            List<Address> members = range.stream()
                    .skip(2)
                    .map(member -> (List<?>) member)
                    .map(member -> address(hostOf(member), ((Number) member.get(1)).intValue(), seedNodes.current()))
                    .toList();
            // A range whose master has no known host has no server to ask, so its callers get their rule's on-failure.
            if (!members.get(0).host().equals(UNKNOWN_HOST)) {
                ranges.add(new Range(((Number) range.get(0)).intValue(), ((Number) range.get(1)).intValue(), members));
            }
        }
        return ranges;
    }

    /** A node that is to be named by a host name, and has none, gives its address among its metadata. */
    private static String hostOf(List<?> member) {
        String host = SeedNodes.text(member.get(0));
        if (host.equals(UNKNOWN_HOST) && member.size() > 3 && member.get(3) instanceof List<?> metadata) {
            for (int i = 0; i + 1 < metadata.size(); i += 2) {
                if (SeedNodes.text(metadata.get(i)).equals("ip")) {
                    return SeedNodes.text(metadata.get(i + 1));
                }
            }
        }
        return host;
    }

    /** An empty host means the host of the server that spoke. */
    private static Address address(String host, int port, Address speaker) {
        return new Address(host.isEmpty() ? speaker.host() : host, port);
    }

    private void adopt(List<Range> ranges) {
        Set<Shard> owning = new HashSet<>();
        Set<Address> known = new HashSet<>(seeds);
        for (Range range : ranges) {
            Shard shard = shardAt(range.members().get(0), range.last());
            shard.probeAt(range.last());
            owning.add(shard);
            known.addAll(range.members());
            for (int slot = range.first(); slot <= range.last(); slot++) {
                owners.set(slot, shard);
            }
        }
        masters = List.copyOf(owning);
        owning.forEach(shard -> shard.isOneOf(owning.size()));
        known.removeIf(member -> member.host().equals(UNKNOWN_HOST));
        seedNodes.update(known);
        lastNeededNanos.forEach((address, neededNanos) -> {
            if (System.nanoTime() - neededNanos > LINGER_NANOS && lastNeededNanos.remove(address, neededNanos)) {
                Optional.ofNullable(shards.remove(address)).ifPresent(Shard::retire);
            }
        });
    }

    private Shard shardAt(Address address, int slot) {
        lastNeededNanos.put(address, System.nanoTime());
        Shard shard = shards.computeIfAbsent(address, key -> {
            Shard found =
                    new Shard("Redis shard " + address, () -> dialer.dial(address, cluster), settings, sharding, slot) {
                        @Override
                        boolean takeOver(List<Call> calls, String error) {
                            return follow(calls, error, address);
                        }
                    };
            found.start();
            return found;
        });
        if (closed) {
            shard.close();
        }
        return shard;
    }

    /** A redirected script has not run, so sending it again can't charge twice. */
    private boolean follow(List<Call> commands, String error, Address from) {
        Matcher redirection = REDIRECTION.matcher(error);
        if (redirection.matches() && redirection.group(3).equals(UNKNOWN_HOST)) {
            // Only the table of slots can say where that is.
            outdated = true;
            refresher.runSoon();
            retrySoon(commands, settings.server().timeout().toNanos());
            return true;
        }
        if (redirection.matches()) {
            int slot = Integer.parseInt(redirection.group(2));
            boolean ask = redirection.group(1).equals("ASK");
            Shard target = shardAt(address(redirection.group(3), Integer.parseInt(redirection.group(4)), from), slot);
            if (!ask) {
                owners.set(slot, target);
                outdated = true;
            }
            commands.forEach(command -> Redirect.send(command, target, ask));
            return true;
        }
        if (error.startsWith("TRYAGAIN")) {
            boolean together = commands.size() > 1;
            commands.forEach(Redirect::keepAlone);
            retrySoon(commands, together ? settings.server().timeout().toNanos() : MAX_TRYAGAIN_NANOS);
            return true;
        }
        return false;
    }

    private void retrySoon(List<Call> commands, long maxAgeNanos) {
        AFTER_A_PAUSE.execute(() -> commands.forEach(command -> {
            Shard owner = shardOf(command.command().caller().digest());
            if (owner == null || System.nanoTime() - Redirect.of(command).sinceNanos() > maxAgeNanos) {
                command.fail("The slot is moving");
            } else {
                Redirect.send(command, owner, false);
            }
        }));
    }

    @Override
    public void close() {
        closed = true;
        refresher.close();
        seedNodes.close();
        shards.values().forEach(Shard::close);
    }
}
