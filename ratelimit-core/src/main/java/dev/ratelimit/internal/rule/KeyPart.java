package dev.ratelimit.internal.rule;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** Sources in order of preference: the first that has a value is used. */
public record KeyPart(List<KeySource> sources) {

    public static final List<KeyPart> DEFAULT_KEY = List.of(new KeyPart(List.of(KeySource.USER, KeySource.IP)));

    public static final List<KeyPart> GLOBAL_KEY = List.of(parse("global"));

    public boolean canBeMissing() {
        return sources.stream().noneMatch(KeySource::isAlwaysThere);
    }

    public static KeyPart parse(String text) {
        return new KeyPart(
                Arrays.stream(Text.plainSpaces(text).replace("||", "|").split("\\|", -1))
                        .map(KeySource::parse)
                        .toList());
    }

    @Override
    public String toString() {
        return sources.stream().map(KeySource::toString).collect(Collectors.joining(" | "));
    }
}
