package dev.ratelimit;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationEvent;

/**
 * Tells your application that a caller is near a limit or banned, or that the store has failed or is back. Listeners
 * run in order on the limiter's own thread, so a slow or failing listener doesn't affect any request.
 *
 * <pre>
 * &#64;EventListener
 * void warn(RateLimitEvent event) {
 *     if (event.getType() == RateLimitEvent.Type.THRESHOLD) {
 *         mail.send(event.getKeyParts().get(0), "You have used " + event.getPercent() + "%");
 *     }
 * }
 * </pre>
 */
public final class RateLimitEvent extends ApplicationEvent {
    private static final long serialVersionUID = 1L;

    /** What happened. */
    public enum Type {
        /** A caller has used one of the rule's {@code notify-at} percentages of a limit. */
        THRESHOLD,
        /** A caller's ban has begun. */
        BANNED,
        /** This node has lost the store, or a shard of it. */
        DEGRADED,
        /** This node has all of the store again. */
        RECOVERED
    }

    private final Type type;
    private final String[] keyParts;
    private final int percent;
    private final SavedRefusal.@Nullable SavedQuota quota;

    /** Creates an event. You need this only to test a listener. */
    public RateLimitEvent(Type type, List<String> keyParts, int percent, @Nullable Quota quota) {
        super(type);
        this.type = type;
        this.keyParts = keyParts.toArray(String[]::new);
        this.percent = percent;
        this.quota = quota == null ? null : new SavedRefusal.SavedQuota(quota);
    }

    /** What happened. */
    public Type getType() {
        return type;
    }

    /** The name of the rule. It is null for an event about the store. */
    public @Nullable String getRule() {
        return quota == null ? null : quota.getRule();
    }

    /** The caller, as one value for each part of the rule's key. It is empty for an event about the store. */
    public List<String> getKeyParts() {
        return List.of(keyParts);
    }

    /** The threshold that was reached, as in {@code notify-at}. It is zero for the other types. */
    public int getPercent() {
        return percent;
    }

    /**
     * What the caller had left of the limit when they reached the threshold or were banned. It is null for an event
     * about the store.
     */
    public @Nullable Quota getQuota() {
        return quota;
    }

    /** Leaves the caller out, since events get logged. */
    @Override
    public String toString() {
        return "RateLimitEvent " + type + (quota == null ? "" : " of " + quota.getPolicy());
    }
}
