package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.changes.Erasure;
import dev.ratelimit.internal.changes.Note;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.security.Principal;
import java.time.Duration;
import java.util.Objects;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * Who makes a change, why and for how long.
 *
 * @param stranger stands for the author if nobody is logged in
 * @param lifetime null if it stands until it is removed
 */
record Change(
        @Nullable String login,
        String stranger,
        String reason,
        @Nullable Duration lifetime) {

    private static final Log LOG = LogFactory.getLog(Operations.class);
    private static final int MAX_REASON_CHARS = 200;
    private static final int MAX_AUTHOR_CHARS = 200;

    Change {
        if (reason.length() > MAX_REASON_CHARS) {
            throw new InvalidSettingException(
                    "reason: It is too long.", "Use at most " + MAX_REASON_CHARS + " characters.");
        }
        if (lifetime != null && !Times.isLifetime(lifetime)) {
            throw new InvalidSettingException(
                    "expiresIn: " + lifetime + " is no time at all, or over 366 days.",
                    "Give null for a change that stands.");
        }
    }

    static Change of(@Nullable Principal principal, @Nullable String reason, @Nullable Duration lifetime) {
        return new Change(
                principal == null ? null : principal.getName(),
                "an anonymous operator",
                reason == null ? "" : reason.strip(),
                lifetime);
    }

    static Change ofCode(@Nullable String reason, @Nullable Duration lifetime) {
        return new Change(
                Principals.user(),
                "the application",
                Objects.toString(reason, "").strip(),
                lifetime);
    }

    /** {@code name} is the caller's, if it is revealed. */
    Note note(@Nullable String name) {
        String author = login == null ? stranger : login.substring(0, Math.min(login.length(), MAX_AUTHOR_CHARS));
        return new Note(Objects.toString(name, ""), reason, author);
    }

    static Change of(@Nullable Principal principal) {
        return of(principal, null, null);
    }

    /** The same without the names that are being erased. */
    Change blankedBy(Erasure erasure) {
        String blanked = erasure.blanked(reason);
        return new Change(
                login, stranger, blanked.substring(0, Math.min(blanked.length(), MAX_REASON_CHARS)), lifetime);
    }

    String length() {
        return lifetime == null ? " until removed" : " for " + lifetime;
    }

    /** {@code name} is null if the caller's is not revealed. */
    static String caller(@Nullable String name, String digest) {
        return "caller " + (name == null ? "digest=" + digest : Text.quote(name));
    }

    void log(String subject, String what) {
        LOG.info("Rate limit " + subject + ": " + (login == null ? stranger : Text.quote(login)) + " " + what
                + (reason.isEmpty() ? "" : ", because " + Text.quote(reason)));
    }
}
