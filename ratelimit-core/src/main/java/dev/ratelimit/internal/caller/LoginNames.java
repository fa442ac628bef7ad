package dev.ratelimit.internal.caller;

import java.text.Normalizer;
import java.util.Locale;
import java.util.regex.Pattern;

/** Gives one spelling to all the names that a lenient user store takes for one. Part of the stored format. */
public final class LoginNames {
    private static final int MAX_CHARS = 1_024;
    private static final Pattern IGNORED = Pattern.compile("[\\p{Mn}\\p{Me}\\p{Cf}\\p{Cc}]");
    private static final Pattern SPACE = Pattern.compile("\\p{Z}");

    private LoginNames() {}

    public static String fold(String name) {
        // Combining marks are removed first, since normalising a long run of them takes quadratic time.
        String bare = bare(name);
        String cut = bare.substring(0, Math.min(bare.length(), MAX_CHARS));
        String plain = bare(Normalizer.normalize(cut, Normalizer.Form.NFKD));
        // These letters have a stroke or are joined, which Unicode doesn't take apart.
        return Callers.fold(Callers.fold(plain).toUpperCase(Locale.ROOT))
                .replace('ø', 'o')
                .replace('ł', 'l')
                .replace('đ', 'd')
                .replace('ð', 'd')
                .replace('ħ', 'h')
                .replace("æ", "ae")
                .replace("œ", "oe");
    }

    private static String bare(String text) {
        return SPACE.matcher(IGNORED.matcher(text).replaceAll(""))
                .replaceAll(" ")
                .strip();
    }
}
