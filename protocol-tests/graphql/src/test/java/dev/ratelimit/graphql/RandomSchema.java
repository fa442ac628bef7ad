package dev.ratelimit.graphql;

import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** Draws a schema with an interface whose types narrow its fields, a union, and every kind of list and non-null. */
final class RandomSchema {
    private static final List<String> OBJECTS = List.of("A", "B", "C", "D");
    private static final List<String> NAMED = List.of("A", "B", "C", "Named");
    private static final List<String> ALL = List.of("A", "B", "C", "D", "Named", "Any");

    private final Random random;

    private RandomSchema(Random random) {
        this.random = random;
    }

    static String draw(Random random) {
        return new RandomSchema(random).text();
    }

    private String text() {
        StringBuilder text = new StringBuilder("""
                interface Named { name: String peer: Named peers(first: Int = 2): [Named] }
                union Any = B | C | D
                """);
        text.append("type Query { %s }%ntype Mutation { done: Boolean %s }%n".formatted(ownFields(), ownFields()));
        for (String type : OBJECTS) {
            String head = NAMED.contains(type) ? type + " implements Named" : type;
            text.append("type %s { name: %s peer: %s peers(first: Int = 2): %s %s }%n"
                    .formatted(head, nonNull("String"), nonNull(any(NAMED)), list(nonNull(any(NAMED))), ownFields()));
        }
        return text.toString();
    }

    private String ownFields() {
        return String.join(" ", IntStream.range(0, 3).mapToObj(this::field).toList());
    }

    private String field(int number) {
        String item = nonNull(any(ALL));
        return switch (random.nextInt(5)) {
            case 0, 1 -> "f%d: %s".formatted(number, item);
            case 2 -> "f%d(first: Int = 3): %s".formatted(number, list(list(item)));
            default -> "f%d(first: Int = 3): %s".formatted(number, list(item));
        };
    }

    private String list(String item) {
        return nonNull("[" + item + "]");
    }

    private String nonNull(String type) {
        return random.nextInt(3) == 0 ? type + "!" : type;
    }

    private String any(List<String> types) {
        return types.get(random.nextInt(types.size()));
    }
}
