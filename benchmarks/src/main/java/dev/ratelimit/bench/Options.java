package dev.ratelimit.bench;

import java.util.List;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/** The system properties that several parts share. */
final class Options {
    private static final List<String> NAMES = List.of("only", "rounds", "warmups", "rule", "profile", "event", "cpu");

    private Options() {}

    static int warmUpRounds(int usual) {
        return Integer.getInteger("warmups", usual);
    }

    /** Whether {@code -Donly} finds a match in the title. */
    static boolean isWanted(String title) {
        return Pattern.compile(System.getProperty("only", "")).matcher(title).find();
    }

    /** The cases that are wanted. */
    static <T> List<T> picked(T[] cases, Function<T, String> title) {

        List<T> picked =
                Stream.of(cases).filter(each -> isWanted(title.apply(each))).toList();
        Assert.state(
                !picked.isEmpty(),
                () -> "-Donly=" + System.getProperty("only", "") + " matches none of "
                        + Stream.of(cases).map(title).toList());
        return picked;
    }

    /** As arguments for another JVM. */
    static List<String> given() {
        return NAMES.stream()
                .filter(name -> System.getProperty(name) != null)
                .map(name -> "-D" + name + "=" + System.getProperty(name))
                .toList();
    }
}
