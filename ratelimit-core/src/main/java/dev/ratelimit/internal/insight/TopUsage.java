package dev.ratelimit.internal.insight;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The callers who have used the largest shares of their quotas, each at their highest. */
final class TopUsage {

    record Share(String digest, Supplier<@Nullable String> name, double used) {}

    private final Map<String, Share> shares = new HashMap<>();
    private double floor;

    Collection<Share> shares() {
        return shares.values();
    }

    double of(String digest) {
        Share known = shares.get(digest);
        return known == null ? 0 : known.used();
    }

    /** It keeps the highest {@code most} at least, and twice as many at most. */
    void note(String digest, Supplier<@Nullable String> name, double used, int most) {
        if (used > floor && used > of(digest)) {
            shares.put(digest, new Share(digest, name, used));
            if (shares.size() > 2 * most) {
                shrinkTo(most);
            }
        }
    }

    void shrinkTo(int most) {
        shares.values().stream()
                .sorted(Comparator.comparingDouble(Share::used).reversed())
                .skip(most)
                .toList()
                .forEach(share -> {
                    floor = Math.max(floor, share.used());
                    shares.remove(share.digest());
                });
    }

    void writeTo(DataOutput out) throws IOException {
        out.writeInt(shares.size());
        for (Share share : shares.values()) {
            out.writeUTF(share.digest());
            out.writeUTF(Objects.requireNonNullElse(share.name().get(), ""));
            out.writeDouble(share.used());
        }
    }

    void readFrom(DataInput in) throws IOException {
        for (int left = in.readInt(); left > 0; left--) {
            String digest = in.readUTF();
            String name = in.readUTF();
            shares.put(digest, new Share(digest, () -> name, in.readDouble()));
        }
    }
}
