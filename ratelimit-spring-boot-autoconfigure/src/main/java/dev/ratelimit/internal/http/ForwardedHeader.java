package dev.ratelimit.internal.http;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The header in which proxies name the client. Spring's own reader takes the first entry, which the client wrote. */
public record ForwardedHeader(String name) {
    public static final String DEFAULT = "X-Forwarded-For";
    private static final String STANDARD = "Forwarded";
    private static final int MAX_HOPS = 32;
    private static final Pattern NAME = Pattern.compile("[A-Za-z][\\w-]{0,99}");
    private static final Pattern WITH_PORT =
            Pattern.compile("\\[([^\\]]{1,64})](?::[\\w.-]{1,20})?|([\\d.]{1,15}):[\\w.-]{1,20}");

    public static ForwardedHeader parse(String text) {
        String name = Text.plainSpaces(text);
        if (!NAME.matcher(name).matches()) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is not the name of one header.",
                    "Write X-Forwarded-For, Forwarded, or a header that holds one address, such as CF-Connecting-IP.");
        }
        return new ForwardedHeader(name);
    }

    /**
     * The addresses in the header, beginning with the one that the nearest proxy wrote. A client can make the header as long as it
     * likes, so only the nearest are read, and one unreadable entry stands for the rest.
     */
    public List<String> hops(List<String> lines) {
        String header = lines.size() == 1 ? lines.get(0) : String.join(",", lines);
        boolean isStandard = name.equalsIgnoreCase(STANDARD);
        if (!isStandard && !name.equalsIgnoreCase(DEFAULT) && header.indexOf(',') >= 0) {
            return List.of();
        }
        List<String> hops = isStandard ? ForwardedElements.clients(header, MAX_HOPS + 1) : lastEntries(header);
        if (hops.size() > MAX_HOPS) {
            hops.set(MAX_HOPS, "");
        }
        hops.replaceAll(hop -> withoutPort(hop.strip()));
        return hops;
    }

    private static List<String> lastEntries(String header) {
        List<String> entries = new ArrayList<>();
        for (int end = header.length(); end >= 0 && entries.size() <= MAX_HOPS; ) {
            int comma = header.lastIndexOf(',', end - 1);
            entries.add(header.substring(comma + 1, end));
            end = comma;
        }
        return entries;
    }

    private static String withoutPort(String node) {
        if (node.indexOf(':') < 0) {
            return node;
        }
        Matcher withPort = WITH_PORT.matcher(node);
        return withPort.matches() ? Objects.requireNonNullElse(withPort.group(1), withPort.group(2)) : node;
    }
}
