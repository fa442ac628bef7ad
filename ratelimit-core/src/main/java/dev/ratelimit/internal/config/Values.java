package dev.ratelimit.internal.config;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.Text;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads single values, and names the property if it can't. */
public final class Values {
    private static final Pattern WHOLE = Pattern.compile("\\d{1,18}");

    private Values() {}

    public static <T> T read(String property, Supplier<T> reader) {
        return InvalidSettingException.at("ratelimit." + property, reader);
    }

    public static InvalidSettingException invalid(String property, String problem, String fix) {
        return new InvalidSettingException("ratelimit." + property + ": " + problem, fix);
    }

    /** A blank value is no value, as when a placeholder's variable is not set. */
    public static @Nullable String optional(@Nullable String text) {
        String plain = text == null || text.isEmpty() ? "" : Text.plainSpaces(text);
        return plain.isEmpty() ? null : plain;
    }

    public static List<String> items(@Nullable List<String> typed) {
        List<String> items = new ArrayList<>();
        for (String text : typed == null ? List.<String>of() : typed) {
            String item = optional(text);
            if (item != null) {
                items.add(item);
            }
        }
        return List.copyOf(items);
    }

    public static long whole(String property, String text, long least, long most) {
        String digits = Text.plainSpaces(text);
        if (!WHOLE.matcher(digits).matches() || Long.parseLong(digits) < least || Long.parseLong(digits) > most) {
            throw invalid(
                    property,
                    Text.quote(text) + " is out of range, or no whole number.",
                    "Write one from " + least + " to " + most + ".");
        }
        return Long.parseLong(digits);
    }

    public static Duration duration(String property, String text, Duration least, Duration most) {
        Duration duration = read(property, () -> LimitGrammar.duration(text));
        if (duration.compareTo(least) < 0 || duration.compareTo(most) > 0) {
            throw invalid(
                    property,
                    Text.quote(text) + " is out of range.",
                    least.toDays() > 0
                            ? "Use " + least.toDays() + "d to " + most.toDays() + "d."
                            : "Use " + least.toMillis() + "ms to " + most.toSeconds() + "s.");
        }
        return duration.truncatedTo(ChronoUnit.MILLIS);
    }
}
