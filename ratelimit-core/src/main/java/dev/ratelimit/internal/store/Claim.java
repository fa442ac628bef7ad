package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A request for units of one budget.
 *
 * @param caller a digest
 * @param stated whether code stated the cost; if not, it is the rule's own
 * @param maxWaitMicros how long it may wait in a queue. While it may, a refusal starts no ban.
 * @param keyParts the caller's own values, if the rule's events need them
 * @param missingKey the part of the key that had no value, if the rule refuses for that
 * @param member set if the rule has {@code fair-by} or {@code priorities}
 * @param attachment set if the rule has an extension
 * @param identity set while insight is on
 * @param address the client's, if it is known and the claim may wait or guards a login
 */
public record Claim(
        Budget budget,
        String caller,
        long cost,
        boolean stated,
        long maxWaitMicros,
        List<String> keyParts,
        @Nullable String missingKey,
        @Nullable Member member,
        @Nullable Attachment attachment,
        @Nullable ObservedCaller identity,
        @Nullable String address) {
    /** What an extension keeps with a claim. */
    public interface Attachment {
        /** Gives the store that decides and amends the claim, which uses the rule's own. */
        Store around(Store store);

        /** Whether the cost is only reserved, until an {@link Amendment} confirms it. */
        boolean isEstimate();

        Attachment asEstimate();
    }

    /** Above every limit, and small enough for the stores' arithmetic. */
    public static final long MAX_COST = Limit.MAX_COUNT + 1;

    public Claim(Budget budget, String caller, long cost, boolean stated) {
        this(budget, caller, cost, stated, 0, List.of(), null, null, null, null);
    }

    public Claim(
            Budget budget,
            String caller,
            long cost,
            boolean stated,
            long maxWaitMicros,
            List<String> keyParts,
            @Nullable String missingKey,
            @Nullable Member member,
            @Nullable Attachment attachment,
            @Nullable ObservedCaller identity) {
        this(budget, caller, cost, stated, maxWaitMicros, keyParts, missingKey, member, attachment, identity, null);
    }

    public static long checkCost(long cost) {
        if (cost < 0) {
            throw new IllegalArgumentException("A cost can't be negative, but was " + cost);
        }
        return Math.min(cost, MAX_COST);
    }

    /** For the real cost of work that is done. A counter must not get less than it was told. */
    public void checkSettled(long actualCost) {
        if (attachment != null && actualCost > Limit.MAX_COUNT) {
            throw new IllegalArgumentException("A cost is at most " + Limit.MAX_COUNT + ", but was " + actualCost);
        }
    }

    /** Tells apart callers who share a budget but not their answers. */
    public String callerAndMember() {
        return member == null ? caller : caller + member.packed();
    }

    public Rule rule() {
        return budget.rule();
    }

    public boolean neverFits() {
        return budget.neverFits(cost);
    }

    /** What a grant takes from the rates at once. */
    public long unitsTaken() {
        return budget.reserves() ? 0 : cost;
    }

    public boolean mayWait() {
        return maxWaitMicros > 0;
    }

    /** Whether one verdict settles it, with nothing to wait for or to follow. */
    public boolean isPlain() {
        return budget.isPlain() && maxWaitMicros == 0;
    }

    public boolean goesStraightToStore() {
        return missingKey == null && budget.layers().isEmpty();
    }

    public boolean isEnforced() {
        return !budget.isShadow();
    }

    /** A call that a shadow rule would have refused is served all the same, so an extension's counter must count it. */
    boolean countsWhenRefused() {
        return attachment != null && budget.isShadow();
    }

    public Claim with(Budget other, long units) {
        return new Claim(
                other,
                caller,
                units,
                stated,
                maxWaitMicros,
                keyParts,
                missingKey,
                member,
                attachment,
                identity,
                address);
    }

    public Claim of(Member whose) {
        return new Claim(
                budget,
                caller,
                cost,
                stated,
                maxWaitMicros,
                keyParts,
                missingKey,
                whose,
                attachment,
                identity,
                address);
    }

    public Claim attaching(@Nullable Attachment other) {
        return new Claim(
                budget, caller, cost, stated, maxWaitMicros, keyParts, missingKey, member, other, identity, address);
    }

    public Claim as(@Nullable ObservedCaller other) {
        return new Claim(
                budget, caller, cost, stated, maxWaitMicros, keyParts, missingKey, member, attachment, other, address);
    }

    /**
     * Adds the client's address where it is needed. A client can make up names but not an address, so the address
     * bounds their part of this node's waiting places and memory.
     */
    public Claim from(Supplier<@Nullable String> client) {
        return mayWait() || rule().algorithm() == Algorithm.LEAKY_BUCKET || rule().guardsLogin()
                ? new Claim(
                        budget,
                        caller,
                        cost,
                        stated,
                        maxWaitMicros,
                        keyParts,
                        missingKey,
                        member,
                        attachment,
                        identity,
                        client.get())
                : this;
    }

    /** For a cost that will be settled. Only an extension tells an estimate from a charge. */
    public Claim asEstimate() {
        return attachment == null ? this : attaching(attachment.asEstimate());
    }

    public boolean isEstimate() {
        return attachment != null && attachment.isEstimate();
    }

    /** The store that decides it, given its rule's. */
    public Store through(Store store) {
        return attachment == null ? store : attachment.around(store);
    }

    /** Gives the same claim with no time to wait, so that a refusal is final and may start a ban. */
    public Claim impatient() {
        return new Claim(budget, caller, cost, stated, 0, keyParts, missingKey, member, attachment, identity, address);
    }

    /** Gives the same claim without the caller's own text, which may be long, so that it can be kept in a cache. */
    public Claim anonymous() {
        return keyParts.isEmpty() && attachment == null && identity == null && address == null
                ? this
                : new Claim(budget, caller, cost, stated, maxWaitMicros, List.of(), missingKey, member, null, null);
    }

    /** Whether both count the same caller under the same rule. */
    public boolean sharesBucketsWith(Claim other) {
        return caller.equals(other.caller)
                && budget.rule().id().equals(other.budget.rule().id());
    }
}
