package dev.ratelimit.simulation;

import dev.ratelimit.internal.billing.World;
import dev.ratelimit.internal.memory.MemoryChanges;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.shared.HeartbeatStore;
import dev.ratelimit.internal.store.ChangeHost;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The store of the changes, which can fail over to a server that lacks the last writes. */
final class ChangesServer {
    private final World world;
    private final List<ChangeStore.Write> writes = new ArrayList<>();
    private MemoryChanges data;

    ChangesServer(World world) {
        this.world = world;
        this.data = new MemoryChanges(() -> world.now);
    }

    void keepOnly(int count) {
        writes.subList(count, writes.size()).clear();
        data = new MemoryChanges(() -> world.now);
        writes.forEach(data::write);
    }

    /** One node's way to the store. A call takes no time, but other things may happen just before it. */
    final class Link implements ChangeStore, OverrideStore, HeartbeatStore {
        Runnable beforeCall = () -> {};
        Runnable afterWrite = () -> {};
        Network.State state = Network.State.HEALTHY;
        boolean hasReadALineTwice;

        private final Set<String> linesRead = new HashSet<>();

        private void reach() {
            beforeCall.run();
            if (state == Network.State.DOWN) {
                throw new StoreUnavailableException("The store can't be reached", null);
            }
        }

        @Override
        public Reply read(List<String> names, Range range) {
            reach();
            Reply reply = data.read(names, range);
            // Only a node that is catching up asks for the head together with the lines by version.
            if (names.contains(HEAD) && range.from().startsWith("1")) {
                reply.lines().forEach(line -> hasReadALineTwice |= !linesRead.add(line));
            }
            return reply;
        }

        @Override
        public boolean write(Write write) {
            reach();
            boolean isStored = data.write(write);
            if (isStored) {
                writes.add(write);
                afterWrite.run();
            }
            if (state == Network.State.LOSES_REPLIES) {
                throw new StoreUnavailableException("The reply is lost", null);
            }
            return isStored;
        }

        @Override
        public Contents readOverrides() {
            reach();
            return new Contents("", Map.of());
        }

        @Override
        public void writeOverrides(Map<String, Value> values, List<String> removed) {
            throw new AssertionError("Format 1 is written, though no node of the first release has ever run");
        }

        @Override
        public StoreName store() {
            return StoreName.REDIS;
        }

        @Override
        public Beat beat(String nodeId, Duration life, Duration witnessLife) {
            String head = read(List.of(HEAD), Range.NONE).values().getOrDefault(HEAD, "");
            return new Beat(1, 0, "0:witness", new ChangeHost.Versions(head, ""));
        }
    }
}
