package dev.ratelimit.internal.format;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Base64;

/** Turns text into short names of fixed length. Part of the stored format. */
public final class Digests {

    public static final int CALLER_CHARS = 16;
    public static final int BUCKET_CHARS = 8;

    private static final MessageDigest PROTOTYPE = sha256();

    private Digests() {}

    /** The first {@code chars} characters of the text's SHA-256 in URL-safe Base64; a multiple of four. */
    public static String of(String text, int chars) {
        try {
            // Cloning skips the provider look-up, and unlike a ThreadLocal it suits virtual threads.
            byte[] hash = ((MessageDigest) PROTOTYPE.clone()).digest(text.getBytes(StandardCharsets.UTF_8));
            return Base64.getUrlEncoder().encodeToString(Arrays.copyOf(hash, chars / 4 * 3));
        } catch (CloneNotSupportedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }
}
