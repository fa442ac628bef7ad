package dev.ratelimit.internal.redis.script;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The keys of one script call, each named once, so that the script reads and writes it once. */
final class BatchKeys {
    static final class Key {
        /** Its place in {@code KEYS}, from 1. */
        final short number;
        /** The latest turn in the batch that uses it. */
        CommandBatch.@Nullable Turn lastTurn;

        private final String id;
        private final @Nullable Key ofSameCaller;

        private Key(int number, String id, @Nullable Key ofSameCaller) {
            this.number = (short) number;
            this.id = id;
            this.ofSameCaller = ofSameCaller;
        }
    }

    private final List<byte[]> spelled;
    private final Map<String, Key> byCaller;

    BatchKeys(int expected) {
        this.spelled = new ArrayList<>(expected);
        this.byCaller = new HashMap<>(expected * 2);
    }

    Key of(String caller, String id) {
        Key newest = byCaller.get(caller);
        for (Key key = newest; key != null; key = key.ofSameCaller) {
            if (key.id.equals(id)) {
                return key;
            }
        }
        spelled.add(RedisKeys.of(caller, id));
        Key key = new Key(spelled.size(), id, newest);
        byCaller.put(caller, key);
        return key;
    }

    List<byte[]> spelled() {
        return spelled;
    }
}
