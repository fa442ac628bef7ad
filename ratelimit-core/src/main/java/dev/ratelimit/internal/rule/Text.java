package dev.ratelimit.internal.rule;

import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Tidies the text of settings, and spells values for messages and responses. */
public final class Text {

    private static final int MAX_QUOTED_CHARS = 200;
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cs}\\p{Zl}\\p{Zp}]");

    private Text() {}

    /** Pasted text brings no-break and zero-width spaces, and a path or name that kept one would never match. */
    public static String plainSpaces(String text) {
        StringBuilder plain = new StringBuilder(text.length());
        for (int i = 0; i < text.length(); i++) {
            if (!isSpace(text.charAt(i))) {
                plain.append(text.charAt(i));
            } else if (i > 0 && !isSpace(text.charAt(i - 1))) {
                plain.append(' ');
            }
        }
        return plain.toString().strip();
    }

    private static boolean isSpace(char letter) {
        return Character.isSpaceChar(letter)
                || (letter >= '\t' && letter <= '\r')
                || letter == '\u200b'
                || letter == '\ufeff';
    }

    public static boolean isPrintable(String text) {
        return !UNPRINTABLE.matcher(text).find();
    }

    /** Quotes someone else's text so that it can't flood a log or start a line in it. */
    public static String quote(String text) {
        String shown = text.length() > MAX_QUOTED_CHARS ? text.substring(0, MAX_QUOTED_CHARS) + "..." : text;
        return "'" + UNPRINTABLE.matcher(shown).replaceAll("?") + "'";
    }

    /** The constant that configuration spells so, in any case. */
    public static <E extends Enum<E>> Optional<E> constant(Class<E> type, String text) {
        return Stream.of(type.getEnumConstants())
                .filter(each -> spell(each).equalsIgnoreCase(text.strip()))
                .findFirst();
    }

    /** Tells how to mend a text that names none of the constants. */
    public static String useOneOf(Class<? extends Enum<?>> type) {
        return "Use one of "
                + Stream.of(type.getEnumConstants()).map(Text::spell).toList() + ".";
    }

    /** An enum constant as configuration spells it. */
    public static String spell(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
