package dev.ratelimit.internal.shared;

import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.List;

/** A store's side of the {@link PartIndex}. Both methods block, and throw {@link StoreUnavailableException}. */
public interface PartIndexStore {

    /** Says that a list has a member for so many seconds. */
    record Entry(String list, String member, long seconds) {}

    /** No two entries have the same list and member. A member who is listed for longer already stays so. */
    void add(List<Entry> entries);

    /** Gives up to {@link FoundCaller#MAX} members, and of more than that those who are listed for longest. */
    List<String> members(String list);
}
