package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.json.JsonParser;
import org.springframework.boot.json.JsonParserFactory;
import org.springframework.http.HttpStatusCode;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.server.ResponseStatusException;

/**
 * Lets one field of an endpoint's request be a list or a map. Boot reads such a body as a map of strings, and refuses anything
 * nested. So before it does, the field's JSON is set aside, and a random token takes its place. The endpoint then exchanges the
 * token. That also keeps a long list clear of WebFlux's limit on a body.
 */
public final class NestedField {

    static final int MAX_BODY_BYTES = 8 << 20;

    private final String endpoint;
    private final String field;
    private final Supplier<Optional<String>> path;
    // Each lasts only as long as its request.
    private final Map<String, String> byToken = new ConcurrentHashMap<>();

    public NestedField(String endpoint, String field, BeanFactory beans) {
        this.endpoint = endpoint;
        this.field = field;
        this.path = SingletonSupplier.of(() -> Optional.ofNullable(
                        beans.getBeanProvider(PathMappedEndpoints.class).getIfUnique())
                .map(endpoints -> endpoints.getPath(EndpointId.of(this.endpoint))));
    }

    /** The endpoint's path within the application, if it is on the web. */
    Optional<String> path() {
        return path.get();
    }

    static String newToken() {
        return UUID.randomUUID().toString();
    }

    static ResponseStatusException tooLarge() {
        return new ResponseStatusException(
                HttpStatusCode.valueOf(413), "The body is over " + MAX_BODY_BYTES + " bytes.");
    }

    /** Gives the body with the token in place of the field's list or map. Whoever calls it must {@link #drop} the token. */
    byte[] setAside(byte[] body, String token) {
        String json = new String(body, StandardCharsets.UTF_8);
        String lastText = "";
        int depth = 0;
        int start = -1;
        for (int at = 0; at < json.length(); at++) {
            char letter = json.charAt(at);
            if (letter == '"') {
                int end = endOfText(json, at);
                lastText = depth == 1 ? json.substring(at + 1, end) : lastText;
                at = end;
            } else if ((letter == '{' || letter == '[') && ++depth == 2 && lastText.equals(field)) {
                start = at;
            } else if ((letter == '}' || letter == ']') && --depth == 1 && start >= 0) {
                byToken.put(token, json.substring(start, at + 1));
                return (json.substring(0, start) + '"' + token + '"' + json.substring(at + 1))
                        .getBytes(StandardCharsets.UTF_8);
            }
        }
        return body;
    }

    private static int endOfText(String json, int quote) {
        int at = quote + 1;
        while (at < json.length() && json.charAt(at) != '"') {
            at += json.charAt(at) == '\\' ? 2 : 1;
        }
        return Math.min(at, json.length());
    }

    void drop(String token) {
        byToken.remove(token);
    }

    /** Takes what the endpoint was given, which is a token, or else the JSON as a string. */
    Map<String, Object> map(String given) {
        return parse(given, JsonParser::parseMap, "a map", "{\"limit\": \"100/min\"}");
    }

    List<String> texts(String given) {
        List<Object> items = parse(given, JsonParser::parseList, "a list", "[\"user=ann\", \"ip=203.0.113.0/24\"]");
        List<String> texts = new ArrayList<>();
        for (Object item : items) {
            if (!(item instanceof String text)) {
                throw new InvalidSettingException(
                        field + "[" + texts.size() + "]: It is no text.", "Put it in quotes.");
            }
            texts.add(text);
        }
        return texts;
    }

    private <T> T parse(String given, BiFunction<JsonParser, String, T> parser, String kind, String example) {
        try {
            return parser.apply(JsonParserFactory.getJsonParser(), byToken.getOrDefault(given, given));
        } catch (IllegalArgumentException e) {
            // The parser's own message would quote the text, which may hold secrets.
            throw new InvalidSettingException(
                    field + ": It is not " + kind + " in JSON.", "Write it as " + example + ".");
        }
    }
}
