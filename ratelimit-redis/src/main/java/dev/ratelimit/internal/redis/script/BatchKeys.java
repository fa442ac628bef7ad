package dev.ratelimit.internal.redis.script;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The keys of one script call, each named once, so that the script reads and writes it once. */
final class BatchKeys {
    private record Key(String caller, String id) {}

    private final List<byte[]> spelled;
    private final Map<Key, Short> numbers;

    BatchKeys(int expected) {
        this.spelled = new ArrayList<>(expected);
        this.numbers = new HashMap<>(expected * 2);
    }

    /** Its place in {@code KEYS}, from 1. */
    short numberOf(String caller, String id) {
        Short known = numbers.putIfAbsent(new Key(caller, id), (short) (spelled.size() + 1));
        if (known != null) {
            return known;
        }
        spelled.add(RedisKeys.of(caller, id));
        return (short) spelled.size();
    }

    List<byte[]> spelled() {
        return spelled;
    }
}
