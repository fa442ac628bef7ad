package dev.ratelimit.internal.actuate;

import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Gives code what the endpoints have of {@link Admin}. */
public final class AdminApi implements RateLimitAdmin {

    private final @Nullable Admin admin;

    /** Null while rate limiting is switched off. The application then starts, but a change must not seem to have been made. */
    public AdminApi(@Nullable Admin admin) {
        this.admin = admin;
    }

    private <T> T run(Function<Admin, T> change) {
        if (admin == null) {
            throw new IllegalStateException(
                    "Nothing can be changed, since ratelimit.enabled is false. Set it to true.");
        }
        try {
            return change.apply(admin);
        } catch (StoreUnavailableException e) {
            throw new IllegalStateException("The store is unavailable, so the change may not have been made.", e);
        }
    }

    private long versionAfter(Function<Admin, Changes.History> change) {
        return run(change).versions().latest().version();
    }

    @Override
    public long changeRule(
            String rule,
            Map<String, ? extends @Nullable Object> settings,
            @Nullable Duration expiresIn,
            String reason) {
        return versionAfter(own -> own.changeRule(rule, settings, null, false, Change.ofCode(reason, expiresIn)));
    }

    @Override
    public long changeRule(
            String rule,
            long version,
            Map<String, ? extends @Nullable Object> settings,
            @Nullable Duration expiresIn,
            String reason) {
        return versionAfter(own -> own.changeRule(rule, settings, version, false, Change.ofCode(reason, expiresIn)));
    }

    @Override
    public long restoreRule(String rule, long version, String reason) {
        return versionAfter(own -> own.restoreRule(rule, version, null, false, Change.ofCode(reason, null)));
    }

    @Override
    public void override(
            String rule, String caller, @Nullable String limit, @Nullable Duration expiresIn, String reason) {
        // No caller would mean the whole rule.
        Objects.requireNonNull(caller, "caller");
        Change change = Change.ofCode(reason, expiresIn);
        run(own -> {
            if (limit == null) {
                return own.removeOverride(rule, caller, change);
            }
            Rule found = own.rulebook().get(rule).rule();
            own.overrideCaller(rule, own.callerToOverride(found, caller), Admin.limitsOf(found, limit), change);
            return true;
        });
    }

    @Override
    public void block(Collection<String> callers, @Nullable Duration expiresIn, String reason) {
        run(own -> own.list(AccessEntry.Action.BLOCK, callers, Change.ofCode(reason, expiresIn)));
    }

    @Override
    public void exempt(Collection<String> callers, @Nullable Duration expiresIn, String reason) {
        run(own -> own.list(AccessEntry.Action.EXEMPT, callers, Change.ofCode(reason, expiresIn)));
    }

    @Override
    public boolean lift(String caller) {
        return run(own -> own.lift(caller, null, Change.ofCode("", null)));
    }

    @Override
    public boolean lift(String caller, String action) {
        return run(own -> own.lift(caller, Admin.actionOf(action), Change.ofCode("", null)));
    }

    @Override
    public void reset(String rule, String caller) {
        run(own -> {
            own.clear(rule, caller, false, Change.ofCode("", null));
            return true;
        });
    }

    @Override
    public void forget(Collection<String> callers) {
        run(own -> own.forget(callers, Change.ofCode("", null)));
    }
}
