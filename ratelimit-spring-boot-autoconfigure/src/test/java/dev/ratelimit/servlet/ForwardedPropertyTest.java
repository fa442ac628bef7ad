package dev.ratelimit.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.http.ForwardedHeader;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Proxies append elements by RFC 7239's grammar, to whatever the client has sent and with the client's text in them. */
class ForwardedPropertyTest {
    private static final List<String> PIECES =
            List.of("\"", "\\", ",", ";", "=", " ", "for=", "for=198.51.100.7", "host", "[", "]:", "a");

    private final Random random = new Random(Long.getLong("seed", 1));

    private String clientText() {
        return Stream.generate(() -> PIECES.get(random.nextInt(PIECES.size())))
                .limit(random.nextInt(12))
                .collect(Collectors.joining());
    }

    private static String quoted(String text) {
        return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
    }

    private String element(String address) {
        String node = (address.contains(":") ? "[" + address + "]" : address)
                + List.of("", ":4711", ":_port").get(random.nextInt(3));
        List<String> pairs = new ArrayList<>();
        pairs.add((random.nextBoolean() ? "for=" : "FOR=")
                + (node.contains(":") || random.nextBoolean() ? quoted(node) : node));
        Stream.of("host=" + quoted(clientText()), "x-for=" + quoted(clientText()), "proto=https", "by=_proxy", "")
                .filter(pair -> random.nextBoolean())
                .forEach(pairs::add);
        Collections.shuffle(pairs, random);
        return String.join(";", pairs);
    }

    @Test
    void nothingThatAClientWritesChangesTheAddressesThatProxiesAppend() {
        ForwardedHeader header = ForwardedHeader.parse("Forwarded");
        for (int i = 0; i < 20_000; i++) {
            List<String> parts = new ArrayList<>(List.of(clientText()));
            List<String> nearestFirst = new ArrayList<>();
            for (int hop = random.nextInt(4); hop >= 0; hop--) {
                nearestFirst.add(0, (random.nextBoolean() ? "192.0.2." : "2001:db8::") + random.nextInt(256));
                parts.add(element(nearestFirst.get(0)));
            }
            List<String> lines =
                    random.nextBoolean() ? parts : List.of(String.join(random.nextBoolean() ? "," : " , ", parts));
            assertThat(header.hops(lines)).as("%s", lines).startsWith(nearestFirst.toArray(String[]::new));
        }
    }
}
