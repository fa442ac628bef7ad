package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.store.StoreUnavailableException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Asks sentinels or cluster members where the data is. It stays with one that answers. */
final class SeedNodes implements AutoCloseable {

    // Short, so that one frozen member doesn't hold up recovery.
    private static final Duration ANSWER_TIMEOUT = Duration.ofMillis(500);

    private final Function<Address, AsyncConnection> dial;
    private final Deque<Address> members;
    private volatile @Nullable AsyncConnection connection;

    SeedNodes(Collection<Address> seeds, Function<Address, AsyncConnection> dial) {
        this.dial = dial;
        this.members = new ArrayDeque<>(seeds);
    }

    /** The member that gave the last answer. */
    Address current() {
        return members.getFirst();
    }

    /** Keeps exactly these members, and the one in use. */
    void update(Set<Address> known) {
        Address current = current();
        members.removeIf(member -> !member.equals(current) && !known.contains(member));
        known.stream().filter(member -> !members.contains(member)).forEach(members::addLast);
    }

    <T> T ask(Function<List<Object>, T> reader, String command, String... arguments) {
        RuntimeException failure = null;
        for (int tries = members.size(); tries > 0 && !Thread.currentThread().isInterrupted(); tries--) {
            try {
                AsyncConnection open = connection;
                if (open == null) {
                    open = dial.apply(current());
                    connection = open;
                }
                return reader.apply(Connection.await(open.query(command, arguments), ANSWER_TIMEOUT));
            } catch (RuntimeException e) {
                failure = e;
                moveOn();
            }
        }
        throw new StoreUnavailableException("None of " + members + " answered " + command, failure);
    }

    /** Turns to the next member, whose view may be fresher. */
    void moveOn() {
        close();
        members.addLast(members.removeFirst());
    }

    static String text(@Nullable Object bulk) {
        return bulk instanceof byte[] bytes ? new String(bytes, StandardCharsets.UTF_8) : "";
    }

    @Override
    public void close() {
        AsyncConnection open = connection;
        connection = null;
        if (open != null) {
            open.close();
        }
    }
}
