package dev.ratelimit.internal.engine;

import dev.ratelimit.internal.rule.KeySource;
import org.jspecify.annotations.Nullable;

/** What is known about the call being limited. The defaults describe one outside any web request. */
public interface CallContext {

    CallContext NO_REQUEST = new CallContext() {};

    default @Nullable String valueOf(KeySource source) {
        return switch (source.type()) {
            case USER -> Principals.user();
            case CLAIM -> Principals.claim(source.name());
            default -> null;
        };
    }

    /** The client's whole address, where the key source {@code ip} may give only its network. */
    default @Nullable String address() {
        return null;
    }

    default @Nullable String method() {
        return null;
    }

    /** The record of what this call's request has been charged. */
    default Visit visit() {
        return new Visit();
    }

    /** Shows the visit's quotas to the client. */
    default void publishQuotas() {}
}
