package dev.ratelimit.internal.rule;

import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** The statuses that a rule's {@code count} takes for failures, each as a number or a class such as {@code 4xx}. */
public record FailureStatuses(List<String> entries) {
    private static final Pattern FORM = Pattern.compile("[1-5](\\d\\d|xx)");

    public static FailureStatuses parse(List<String> typed) {
        List<String> entries =
                typed.stream().map(entry -> entry.toLowerCase(Locale.ROOT)).toList();
        for (String entry : entries) {
            if (!FORM.matcher(entry).matches()) {
                throw new InvalidSettingException(
                        Text.quote(entry) + " is not a status or a class of them.",
                        "Write a list such as [401, 403, 5xx].");
            }
        }
        return new FailureStatuses(entries);
    }

    public boolean include(int status) {
        return entries.contains(Integer.toString(status)) || entries.contains(status / 100 + "xx");
    }
}
