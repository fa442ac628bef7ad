package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.security.Principal;
import java.time.Duration;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.SecurityContext;

/**
 * Who makes a change, why and for how long.
 *
 * @param lifetime null if it stands until it is removed
 */
record Change(String who, String reason, @Nullable Duration lifetime) {

    private static final Log LOG = LogFactory.getLog(Operations.class);
    private static final int MAX_REASON_CHARS = 200;

    static Change of(SecurityContext security, @Nullable String reason, @Nullable Duration lifetime) {
        if (reason != null && reason.length() > MAX_REASON_CHARS) {
            throw new InvalidSettingException(
                    "reason: It is too long.", "Use at most " + MAX_REASON_CHARS + " characters.");
        }
        Principal principal = security.getPrincipal();
        return new Change(
                principal == null ? "an anonymous operator" : Text.quote(principal.getName()),
                reason == null ? "" : reason.strip(),
                lifetime);
    }

    static Change of(SecurityContext security) {
        return of(security, null, null);
    }

    String length() {
        return lifetime == null ? " until removed" : " for " + lifetime;
    }

    /** {@code name} is null if the caller's is not revealed. */
    static String caller(@Nullable String name, String digest) {
        return "caller " + (name == null ? "digest=" + digest : Text.quote(name));
    }

    void log(String subject, String what) {
        LOG.info("Rate limit " + subject + ": " + who + " " + what
                + (reason.isEmpty() ? "" : ", because " + Text.quote(reason)));
    }
}
