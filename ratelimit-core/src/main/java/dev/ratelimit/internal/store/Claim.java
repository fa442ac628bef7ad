package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import org.jspecify.annotations.Nullable;

/**
 * A request for units of one budget.
 *
 * @param stated whether code stated the cost; if not, it is the rule's own
 */
public record Claim(Budget budget, Caller caller, long cost, boolean stated, Extras extras) {

    /**
     * What only some claims have.
     *
     * @param maxWaitMicros how long it may wait in a queue. While it may, a refusal starts no ban.
     * @param address the client's, if it is known and the claim {@linkplain #needsAddress needs it}
     * @param member set if the rule has {@code fair-by} or {@code priorities}
     * @param attachment set if the rule has an extension
     * @param identity set while insight is on
     */
    public record Extras(
            long maxWaitMicros,
            @Nullable String address,
            @Nullable Member member,
            @Nullable Attachment attachment,
            @Nullable ObservedCaller identity) {

        private static final Extras NONE = new Extras(0, null, null, null, null);
    }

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

    public Claim(Budget budget, Caller caller, long cost, boolean stated) {
        this(budget, caller, cost, stated, Extras.NONE);
    }

    public static long checkCost(long cost) {
        if (cost < 0) {
            throw new IllegalArgumentException("A cost can't be negative, but was " + cost);
        }
        return Math.min(cost, MAX_COST);
    }

    /** For the real cost of work that is done. A counter must not get less than it was told. */
    public void checkSettled(long actualCost) {
        if (attachment() != null && actualCost > Limit.MAX_COUNT) {
            throw new IllegalArgumentException("A cost is at most " + Limit.MAX_COUNT + ", but was " + actualCost);
        }
    }

    public long maxWaitMicros() {
        return extras.maxWaitMicros;
    }

    public @Nullable String address() {
        return extras.address;
    }

    public @Nullable Member member() {
        return extras.member;
    }

    public @Nullable Attachment attachment() {
        return extras.attachment;
    }

    public @Nullable ObservedCaller identity() {
        return extras.identity;
    }

    /** The part of the key that had no value, if the rule refuses for that. */
    public @Nullable String missingKey() {
        return caller.missingPart();
    }

    /** Tells apart callers who share a budget but not their answers. */
    public String callerAndMember() {
        return extras.member == null ? caller.digest() : caller.digest() + extras.member.packed();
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
        return maxWaitMicros() > 0;
    }

    /** Whether it only carries out an operator's block, in which its rule has no say. */
    public boolean isOperatorBlock() {
        BanBucket ban = budget.ban();
        return ban != null && ban.isOperatorBlock();
    }

    public boolean isEnforced() {
        return !budget.isShadow();
    }

    /** A call that a shadow rule would have refused is served all the same, so an extension's counter must count it. */
    boolean countsWhenRefused() {
        return attachment() != null && budget.isShadow();
    }

    /**
     * A client can make up names but not an address, so the address bounds their part of this node's waiting places and
     * memory.
     */
    public boolean needsAddress() {
        return mayWait() || rule().algorithm() == Algorithm.LEAKY_BUCKET || rule().countsRejections();
    }

    public Claim with(Budget other, long units) {
        return new Claim(other, caller, units, stated, extras);
    }

    private Claim with(Extras others) {
        return new Claim(budget, caller, cost, stated, others);
    }

    public Claim waitingAtMost(long micros) {
        return with(new Extras(micros, address(), member(), attachment(), identity()));
    }

    public Claim from(@Nullable String address) {
        return with(new Extras(maxWaitMicros(), address, member(), attachment(), identity()));
    }

    public Claim of(Member member) {
        return with(new Extras(maxWaitMicros(), address(), member, attachment(), identity()));
    }

    public Claim attaching(@Nullable Attachment attachment) {
        return with(new Extras(maxWaitMicros(), address(), member(), attachment, identity()));
    }

    public Claim as(@Nullable ObservedCaller identity) {
        return with(new Extras(maxWaitMicros(), address(), member(), attachment(), identity));
    }

    /** Gives the same claim with no time to wait, so that a refusal is final and may start a ban. */
    public Claim impatient() {
        return waitingAtMost(0);
    }

    /** For a cost that will be settled. Only an extension tells an estimate from a charge. */
    public Claim asEstimate() {
        return extras.attachment == null ? this : attaching(extras.attachment.asEstimate());
    }

    public boolean isEstimate() {
        return extras.attachment != null && extras.attachment.isEstimate();
    }

    /** The store that decides it, given its rule's. */
    public Store through(Store store) {
        return extras.attachment == null ? store : extras.attachment.around(store);
    }

    /** Gives the same claim without what may be large, so that it can be kept in a cache. */
    public Claim anonymous() {
        return new Claim(budget, caller.brief(), cost, stated, new Extras(maxWaitMicros(), null, member(), null, null));
    }

    /** Whether both count the same caller under the same rule. */
    public boolean sharesBucketsWith(Claim other) {
        return caller.equals(other.caller) && rule().id().equals(other.rule().id());
    }
}
