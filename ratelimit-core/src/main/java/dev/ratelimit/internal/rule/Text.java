package dev.ratelimit.internal.rule;

import java.util.Locale;
import java.util.regex.Pattern;

/** Tidies the text of settings, and spells values for messages and responses. */
public final class Text {

    private static final int MAX_QUOTED_CHARS = 200;
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cs}\\p{Zl}\\p{Zp}]");
    private static final Pattern SPACES = Pattern.compile("[\\s\\p{Z}\\u200b\\ufeff]+");

    private Text() {}

    /** Pasted text brings no-break and zero-width spaces, and a path or name that kept one would never match. */
    public static String plainSpaces(String text) {
        return SPACES.matcher(text).replaceAll(" ").strip();
    }

    public static boolean isPrintable(String text) {
        return !UNPRINTABLE.matcher(text).find();
    }

    /** Quotes someone else's text so that it can't flood a log or start a line in it. */
    public static String quote(String text) {
        String shown = text.length() > MAX_QUOTED_CHARS ? text.substring(0, MAX_QUOTED_CHARS) + "..." : text;
        return "'" + UNPRINTABLE.matcher(shown).replaceAll("?") + "'";
    }

    /** An enum constant as configuration spells it. */
    public static String spell(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
