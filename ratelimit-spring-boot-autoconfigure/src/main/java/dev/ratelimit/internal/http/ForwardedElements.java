package dev.ratelimit.internal.http;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads {@code Forwarded} by the grammar of RFC 7239, section 4, from its end. So nothing that a client has written, such as an open
 * quote, can change how the elements that proxies have appended are read. Some proxies don't quote a port or an IPv6 address,
 * or put spaces around a semicolon, and that is accepted.
 */
final class ForwardedElements {
    private static final String UNREADABLE = "";

    private final String text;
    // The text from this index to its end has been read.
    private int at;

    private ForwardedElements(String text) {
        this.text = text;
        this.at = text.length();
    }

    /**
     * The {@code for} values of the last {@code most} elements, last first. An element with no {@code for} or with two
     * gives an empty string. Malformed text also gives one, and ends the list.
     */
    static List<String> clients(String header, int most) {
        ForwardedElements reader = new ForwardedElements(header);
        List<String> clients = new ArrayList<>();
        while (reader.skip(", \t") && clients.size() < most) {
            String client = reader.element();
            clients.add(client == null ? UNREADABLE : client);
            if (client == null) {
                break;
            }
        }
        return clients;
    }

    /** Null if it is malformed. */
    private @Nullable String element() {
        String client = null;
        while (skip("; \t") && before() != ',') {
            String value = before() == '"' ? quoted() : token();
            if (value == null || at == 0 || before() != '=') {
                return null;
            }
            at--;
            String name = token();
            if (name == null || (skip(" \t") && before() != ';' && before() != ',')) {
                return null;
            }
            if (name.equalsIgnoreCase("for")) {
                client = client == null ? value : UNREADABLE;
            }
        }
        return client == null ? UNREADABLE : client;
    }

    private char before() {
        return text.charAt(at - 1);
    }

    /** Returns whether any text is left. */
    private boolean skip(String characters) {
        while (at > 0 && characters.indexOf(before()) >= 0) {
            at--;
        }
        return at > 0;
    }

    private @Nullable String token() {
        int end = at;
        while (at > 0 && ",;=\" \t".indexOf(before()) < 0) {
            at--;
        }
        return at == end ? null : text.substring(at, end);
    }

    /** It opens at the first quote that no backslash escapes. */
    private @Nullable String quoted() {
        int close = at - 1;
        int open = text.lastIndexOf('"', close - 1);
        while (open >= 0 && isEscaped(open)) {
            open = text.lastIndexOf('"', open - 1);
        }
        if (open < 0 || isEscaped(close)) {
            return null;
        }
        at = open;
        return text.substring(open + 1, close).replaceAll("\\\\(.)", "$1");
    }

    private boolean isEscaped(int quote) {
        int from = quote;
        while (from > 0 && text.charAt(from - 1) == '\\') {
            from--;
        }
        return (quote - from) % 2 == 1;
    }
}
