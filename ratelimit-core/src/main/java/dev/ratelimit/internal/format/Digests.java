package dev.ratelimit.internal.format;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Base64;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/** Turns text into short names of fixed length. Part of the stored format. */
public final class Digests {

    public static final int CALLER_CHARS = 16;
    public static final int BUCKET_CHARS = 8;

    private static final int SPARE_DIGESTS = 16;
    // Borrowed rather than made for each call. Unlike a ThreadLocal, this suits virtual threads.
    private static final AtomicReferenceArray<@Nullable MessageDigest> SPARE =
            new AtomicReferenceArray<>(SPARE_DIGESTS);

    private Digests() {}

    /** The first {@code chars} characters of the text's SHA-256 in URL-safe Base64; a multiple of four. */
    public static String of(String text, int chars) {
        int place = (int) Thread.currentThread().getId() & (SPARE_DIGESTS - 1);
        MessageDigest digest = Objects.requireNonNullElseGet(SPARE.getAndSet(place, null), Digests::sha256);
        byte[] hash = digest.digest(text.getBytes(StandardCharsets.UTF_8));
        SPARE.lazySet(place, digest);
        return Base64.getUrlEncoder().encodeToString(Arrays.copyOf(hash, chars / 4 * 3));
    }

    private static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }
}
