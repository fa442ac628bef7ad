package dev.ratelimit.internal.store;

/**
 * Whose share of a shared limit a claim comes from.
 *
 * @param id 32 bits of the caller's digest, or zero if the rule has priorities only
 * @param rank how many of the rule's priorities are above this one: 0, 1 or 2
 */
public record Member(int id, int weight, int rank) {
    public static final int RANKS = 3;
    public static final Member ANYONE = new Member(0, 1, 0);

    /** As one number that Lua holds exactly. Part of the stored format. */
    public long packed() {
        return Integer.toUnsignedLong(id) << 9 | (long) weight << 2 | rank;
    }

    public static Member unpacked(long packed) {
        return new Member((int) (packed >>> 9), (int) (packed >>> 2) & 127, (int) packed & 3);
    }
}
