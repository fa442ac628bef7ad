package dev.ratelimit.testing;

import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.shared.PartIndex;
import dev.ratelimit.internal.shared.PartIndexStore;
import java.util.List;

/** For a store whose callers all have keys of one part, which are never listed. */
public final class NoIndex implements PartIndexStore {
    public static PartIndex create() {
        return new PartIndex(new NoIndex(), "test", new Warnings());
    }

    @Override
    public void add(List<Entry> entries) {
        throw new UnsupportedOperationException();
    }

    @Override
    public List<String> members(String list) {
        throw new UnsupportedOperationException();
    }
}
