package dev.ratelimit.internal.rule;

import static dev.ratelimit.internal.rule.Text.quote;

import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads limits and durations as people write them. */
public final class LimitGrammar {

    public static final int MAX_LIMITS = 8;
    /** The longest {@code max-wait} of a rule or an annotation. */
    public static final Duration MAX_WAIT = Duration.ofMinutes(10);

    private static final int MAX_TEXT_CHARS = 400;
    private static final long MAX_PERIOD_MICROS = 366 * Limit.DAY_MICROS;
    private static final String FORMS =
            "Write a limit such as 100/min, 5/15m, 100 per minute, 20/s burst 100, 3 concurrent, adaptive or unlimited.";
    private static final String OVERAGE_FORMS =
            "Write a limit such as 1000/month overage 50%, overage 5000 or overage unlimited.";
    private static final String NOUN = "(?:requests?|reqs?|calls?|tokens?|points?)?";
    private static final Pattern RATE =
            Pattern.compile("(\\d+) ?" + NOUN + " ?(?:/|per) ?(\\d*) ?([a-z]+?)(?: ?burst ?[:=]? ?(\\d+))?"
                    + "(?: ?overage ?[:=]? ?(?:(\\d+) ?(%?)|(unlimited)))?");
    private static final Pattern CONCURRENT = Pattern.compile("(\\d+) ?concurrents? ?" + NOUN);
    private static final Pattern ADAPTIVE = Pattern.compile("adaptive((?:,? ?(?:min|max) ?[:=]? ?\\d+)*)");
    private static final Pattern BOUND = Pattern.compile("(min|max)\\D*(\\d+)");
    private static final long DEFAULT_ADAPTIVE_MAX = 1_000;
    private static final long MAX_ADAPTIVE = 100_000;
    private static final Pattern DURATION = Pattern.compile("(\\d{1,12}) ?([a-z]+)");
    private static final Pattern GROUPED_DIGITS = Pattern.compile("(^|[^/\\d])\\d+ ?, ?0\\d\\d|\\d,\\d\\d\\d(?!\\d)");
    private static final Pattern BRACKETS = Pattern.compile("^\\[ ?(.*?) ?]$");
    private static final Pattern COMMA = Pattern.compile(",(?! ?(?:burst|overage))");

    private LimitGrammar() {}

    /** Reads a comma-separated list of limits. "unlimited" gives an empty list. */
    public static List<Limit> limits(String text, Algorithm algorithm) {
        return limits(text, algorithm, List.of());
    }

    public static List<Limit> limits(String text, Algorithm algorithm, List<RuleExtension> extensions) {
        List<Limit> limits = read(text, algorithm);
        extensions.forEach(extension -> extension.check(limits));
        if (extensions.stream().noneMatch(RuleExtension.Counting.class::isInstance)
                && limits.stream().anyMatch(limit -> !limit.overage().equals(Overage.NONE))) {
            throw new InvalidSettingException(
                    quote(text) + " has overage, which only a billed rule has.",
                    "Set billed: true on the rule, or remove the overage.");
        }
        return limits;
    }

    private static List<Limit> read(String text, Algorithm algorithm) {
        // An override or a resolver may give a list as YAML has it.
        String clean = BRACKETS.matcher(normalize(text)).replaceFirst("$1");
        if (clean.equals("unlimited")) {
            return List.of();
        }
        if (clean.contains("adaptive")) {
            return List.of(adaptive(clean, text));
        }
        if (GROUPED_DIGITS.matcher(clean).find()) {
            throw new InvalidSettingException(
                    quote(text) + " may be one number or two.",
                    "Write numbers without separators (1000/min), and put a space after a comma between limits.");
        }
        List<Limit> limits = COMMA.splitAsStream(clean)
                .map(item -> limit(item.replace(",", "").strip(), text))
                .distinct()
                .toList();
        if (limits.isEmpty() || limits.size() > MAX_LIMITS) {
            throw new InvalidSettingException(quote(text) + " must hold 1 to " + MAX_LIMITS + " limits.", FORMS);
        }
        limits.forEach(limit -> checkFits(limit, algorithm));
        return limits;
    }

    /** Reads a duration. A bare number is refused: some mean seconds by it, and Spring means milliseconds. */
    public static Duration duration(String text) {
        String clean = normalize(text);
        Matcher parts = DURATION.matcher(clean);
        long unitMicros = parts.matches() ? unitMicros(parts.group(2)) : 0;
        if (unitMicros > 0 && Long.parseLong(parts.group(1)) <= MAX_PERIOD_MICROS / unitMicros) {
            return Duration.of(Long.parseLong(parts.group(1)) * unitMicros, ChronoUnit.MICROS);
        }
        try {
            Duration iso = Duration.parse(clean);
            if (!iso.isNegative() && iso.toDays() <= 366) {
                return iso;
            }
        } catch (DateTimeParseException e) {
            // It gets the same complaint as one that is out of range.
        }
        throw new InvalidSettingException(
                quote(text) + " is not a duration of up to 366 days.",
                "Write a whole number with a unit, such as 100ms, 5s or 15m.");
    }

    private static String normalize(String text) {
        if (text.length() > MAX_TEXT_CHARS) {
            throw new InvalidSettingException(
                    quote(text) + " is too long.", "Use at most " + MAX_TEXT_CHARS + " characters.");
        }
        return Text.plainSpaces(text).toLowerCase(Locale.ROOT);
    }

    private static Limit adaptive(String clean, String text) {
        Matcher form = ADAPTIVE.matcher(clean);
        Map<String, Long> bounds = new HashMap<>();
        if (!form.matches()
                || !BOUND.matcher(form.group(1))
                        .results()
                        .allMatch(bound -> bounds.put(bound.group(1), number(bound.group(2), text)) == null)) {
            throw new InvalidSettingException(
                    quote(text) + " is not an adaptive limit.",
                    "Write adaptive, or adaptive min 4 max 200. Put any other limit in a rule of its own.");
        }
        long min = bounds.getOrDefault("min", 1L);
        long max = bounds.getOrDefault("max", Math.max(min, DEFAULT_ADAPTIVE_MAX));
        if (min < 1 || min > max || max > MAX_ADAPTIVE) {
            throw new InvalidSettingException(
                    quote(text) + " has bounds that no limit can keep.",
                    "Give a min of at least 1, and a max from there up to " + MAX_ADAPTIVE + ".");
        }
        return new Limit(max, max, 0, 0, min, Overage.NONE);
    }

    private static Limit limit(String item, String text) {
        Matcher concurrent = CONCURRENT.matcher(item);
        if (concurrent.matches()) {
            long slots = number(concurrent.group(1), text);
            return new Limit(slots, slots, 0, 0);
        }
        Matcher rate = RATE.matcher(item);
        long unitMicros = rate.matches() ? unitMicros(rate.group(3)) : 0;
        if (unitMicros == 0) {
            throw new InvalidSettingException(
                    quote(text) + " is not a limit.",
                    item.equals("unlimited")
                            ? "Write unlimited alone, or leave it out."
                            : item.contains("overage") ? OVERAGE_FORMS : FORMS);
        }
        long count = number(rate.group(1), text);
        long units = rate.group(2).isEmpty() ? 1 : number(rate.group(2), text);
        long burst = rate.group(4) == null ? count : number(rate.group(4), text);
        if (units == 0 || units > MAX_PERIOD_MICROS / unitMicros) {
            throw new InvalidSettingException(quote(text) + " has a period out of range.", "Use 1 ms to 366 days.");
        }
        if ((burst == 0) != (count == 0)) {
            throw new InvalidSettingException(
                    quote(text) + " has a count of zero or a burst of zero, but not both.",
                    "Make both at least 1. To refuse everything, write 0/min.");
        }
        return new Limit(
                count,
                burst,
                units * unitMicros,
                rate.group(3).startsWith("mo") ? (int) units : 0,
                0,
                overage(rate, text));
    }

    private static Overage overage(Matcher rate, String text) {
        if (rate.group(5) == null) {
            return rate.group(7) == null ? Overage.NONE : new Overage(0, Overage.Unit.UNLIMITED);
        }
        long amount = number(rate.group(5), text);
        if (rate.group(6).isEmpty()) {
            return new Overage(amount, Overage.Unit.UNITS);
        }
        if (amount > Overage.MAX_PERCENT || (amount > 0 && number(rate.group(1), text) == 0)) {
            throw new InvalidSettingException(
                    quote(text) + " gives its overage as a percentage of zero, or as more than " + Overage.MAX_PERCENT
                            + "%.",
                    "Give the overage in units, or as unlimited.");
        }
        return new Overage(amount, Overage.Unit.PERCENT);
    }

    private static long number(String digits, String text) {
        if (digits.length() > 13 || Long.parseLong(digits) > Limit.MAX_COUNT) {
            throw new InvalidSettingException(
                    quote(text) + " has a number above " + Limit.MAX_COUNT + ".", "Use a smaller one, or unlimited.");
        }
        return Long.parseLong(digits);
    }

    private static long unitMicros(String unit) {
        return switch (unit) {
            case "ms", "milli", "millis", "millisecond", "milliseconds" -> 1000;
            case "s", "sec", "secs", "second", "seconds" -> Limit.SECOND_MICROS;
            case "m", "min", "mins", "minute", "minutes" -> 60 * Limit.SECOND_MICROS;
            case "h", "hr", "hrs", "hour", "hours" -> 3600 * Limit.SECOND_MICROS;
            case "d", "day", "days" -> Limit.DAY_MICROS;
            case "w", "wk", "wks", "week", "weeks" -> 7 * Limit.DAY_MICROS;
            case "mo", "month", "months" -> 30 * Limit.DAY_MICROS;
            default -> 0;
        };
    }

    private static void checkFits(Limit limit, Algorithm algorithm) {
        if (limit.burst() != limit.count() && !algorithm.hasBurst()) {
            throw new InvalidSettingException(
                    "'" + limit + "' has a burst, which " + Text.spell(algorithm) + " doesn't have.",
                    "Remove the burst, or use token-bucket.");
        }
        if (limit.count() > Limit.MAX_ENTRIES && (limit.isConcurrent() || algorithm == Algorithm.SLIDING_LOG)) {
            throw new InvalidSettingException(
                    "'" + limit + "' is above " + Limit.MAX_ENTRIES + ", the largest sliding-log or concurrency limit.",
                    "Lower it, or for a rate use sliding-window.");
        }
    }
}
