package dev.ratelimit.internal.rule;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The value in a condition. With a {@code *}, which is any text, it ignores case. Without one it is compared exactly
 * and in constant time, since it may be a secret.
 *
 * <p>A client chooses the text, so matching reads it once from left to right. Each piece between two stars is taken
 * where it first occurs, which leaves the most room for the rest, so no choice is ever taken back.
 */
public final class ValuePattern {
    private final String text;
    private final byte[] bytes;
    private final Piece[] pieces;

    public ValuePattern(String text) {
        this.text = text;
        this.bytes = text.getBytes(StandardCharsets.UTF_8);
        this.pieces = Stream.of(text.split("\\*+", -1)).map(Piece::new).toArray(Piece[]::new);
    }

    public boolean isExact() {
        return pieces.length == 1;
    }

    public boolean matches(String value) {
        if (isExact()) {
            // Its time depends only on the length of its first argument, which the client knows anyway.
            return MessageDigest.isEqual(value.getBytes(StandardCharsets.UTF_8), bytes);
        }
        Piece last = pieces[pieces.length - 1];
        int from = pieces[0].letters.length;
        int to = value.length() - last.letters.length;
        if (from > to || !pieces[0].isAt(value, 0) || !last.isAt(value, to)) {
            return false;
        }
        for (int i = 1; i < pieces.length - 1 && from >= 0; i++) {
            from = pieces[i].endIn(value, from, to);
        }
        return from >= 0;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof ValuePattern pattern && text.equals(pattern.text);
    }

    @Override
    public int hashCode() {
        return text.hashCode();
    }

    @Override
    public String toString() {
        return "A condition's value";
    }

    /** Searches as Knuth, Morris and Pratt do. {@code String.indexOf} may take the product of the two lengths. */
    private static final class Piece {
        private final char[] letters;
        // How many letters still match if the one after this position doesn't.
        private final int[] overlaps;

        Piece(String text) {
            letters = new char[text.length()];
            overlaps = new int[text.length()];
            for (int i = 0; i < letters.length; i++) {
                letters[i] = fold(text.charAt(i));
                overlaps[i] = i == 0 ? 0 : advance(overlaps[i - 1], letters[i]);
            }
        }

        private static char fold(char letter) {
            return Character.toLowerCase(Character.toUpperCase(letter));
        }

        private int advance(int matched, char next) {
            int kept = matched;
            while (kept > 0 && letters[kept] != next) {
                kept = overlaps[kept - 1];
            }
            return letters[kept] == next ? kept + 1 : 0;
        }

        boolean isAt(String value, int start) {
            for (int i = 0; i < letters.length; i++) {
                if (fold(value.charAt(start + i)) != letters[i]) {
                    return false;
                }
            }
            return true;
        }

        /** Where its first occurrence ends, or -1 if there is none. */
        int endIn(String value, int from, int to) {
            int matched = 0;
            for (int i = from; i < to; i++) {
                matched = advance(matched, fold(value.charAt(i)));
                if (matched == letters.length) {
                    return i + 1;
                }
            }
            return -1;
        }
    }
}
