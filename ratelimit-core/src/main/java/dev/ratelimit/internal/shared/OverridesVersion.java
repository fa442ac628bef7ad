package dev.ratelimit.internal.shared;

/**
 * Tells when a store's overrides must be read again: after a write from this node, or when the heartbeat brings another
 * version.
 */
public final class OverridesVersion {
    private final Heartbeat heartbeat;
    private volatile String lastSeen = "";
    private volatile boolean mayHaveChanged = true;

    public OverridesVersion(Heartbeat heartbeat) {
        this.heartbeat = heartbeat;
    }

    public void written() {
        mayHaveChanged = true;
    }

    /** If it returns true, the caller reads them, so a write from this node is announced once. */
    public boolean takeChange() {
        String announced = heartbeat.overridesVersion();
        if (!mayHaveChanged && (announced == null || announced.equals(lastSeen))) {
            return false;
        }
        mayHaveChanged = false;
        return true;
    }

    public String lastSeen() {
        return lastSeen;
    }

    public void seen(String version) {
        lastSeen = version;
    }
}
