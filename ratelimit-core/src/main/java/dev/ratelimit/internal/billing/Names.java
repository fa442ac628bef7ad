package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.nio.ByteBuffer;
import java.util.Base64;
import org.jspecify.annotations.Nullable;

/** Checks the names of customers and the ids of grants and corrections. */
final class Names {
    static final int MAX_CHARS = 256;

    private Names() {}

    /** Half of a surrogate pair has no form in UTF-8, so two names that differ only there would be stored as one. */
    static boolean isText(String name) {
        for (int at = 0; at < name.length(); at++) {
            char letter = name.charAt(at);
            if (Character.isHighSurrogate(letter)
                    && at + 1 < name.length()
                    && Character.isLowSurrogate(name.charAt(at + 1))) {
                at++;
            } else if (Character.isSurrogate(letter)) {
                return false;
            }
        }
        return true;
    }

    static boolean isValid(String name) {
        return !name.isEmpty() && name.length() <= MAX_CHARS && isText(name);
    }

    static String checked(String field, @Nullable String name) {
        if (name == null || name.isBlank() || name.length() > MAX_CHARS) {
            throw new InvalidSettingException(
                    field + ": It is empty, or too long.", "Give 1 to " + MAX_CHARS + " characters.");
        }
        if (!isText(name)) {
            throw new InvalidSettingException(
                    field + ": " + Text.quote(name) + " has half of a surrogate pair.", "Give valid Unicode text.");
        }
        return name.strip();
    }

    /** 53 bits of an id's digest. Part of the stored format. */
    static long numberOf(String id) {
        return ByteBuffer.wrap(Base64.getUrlDecoder().decode(Digests.of(id, Digests.CALLER_CHARS)))
                        .getLong()
                >>> 11;
    }
}
