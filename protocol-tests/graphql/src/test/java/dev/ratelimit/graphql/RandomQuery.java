package dev.ratelimit.graphql;

import graphql.schema.GraphQLFieldDefinition;
import graphql.schema.GraphQLFieldsContainer;
import graphql.schema.GraphQLInterfaceType;
import graphql.schema.GraphQLNamedType;
import graphql.schema.GraphQLSchema;
import graphql.schema.GraphQLTypeUtil;
import graphql.schema.GraphQLUnionType;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;

/** Draws a valid operation with aliases, fields that merge, both kinds of fragment, variables and conditions. */
final class RandomQuery {
    static final Map<String, Object> VARIABLES = Map.of("size", 2, "yes", true);

    private final GraphQLSchema schema;
    private final Random random;
    private final StringBuilder fragments = new StringBuilder();
    private final Set<String> defined = new HashSet<>();
    private int names;

    private RandomQuery(GraphQLSchema schema, Random random) {
        this.schema = schema;
        this.random = random;
    }

    static String draw(GraphQLSchema schema, Random random) {
        RandomQuery query = new RandomQuery(schema, random);
        boolean mutates = random.nextInt(4) == 0;
        String body = query.selections(schema.getObjectType(mutates ? "Mutation" : "Query"), 4) + query.fragments;
        String variables =
                (body.contains("$size") ? "$size: Int " : "") + (body.contains("$yes") ? "$yes: Boolean!" : "");
        return (mutates ? "mutation" : "query") + (variables.isEmpty() ? "" : "(" + variables + ")") + body;
    }

    private String selections(GraphQLNamedType type, int depth) {
        StringBuilder text = new StringBuilder("{ __typename" + condition());
        for (int i = depth == 0 ? 0 : 1 + random.nextInt(3); i > 0; i--) {
            text.append(' ')
                    .append(
                            type instanceof GraphQLFieldsContainer parent && random.nextInt(4) > 0
                                    ? field(parent, depth)
                                    : fragment(type, depth));
        }
        return text + " }";
    }

    private String field(GraphQLFieldsContainer parent, int depth) {
        GraphQLFieldDefinition field = any(parent.getFieldDefinitions());
        // Only an interface's fields have the same type wherever they meet.
        boolean isPlain = parent instanceof GraphQLInterfaceType && random.nextBoolean();
        String head = isPlain ? field.getName() : "a" + names++ + ": " + field.getName();
        if (!isPlain && !field.getArguments().isEmpty()) {
            head += any(List.of("", "(first: 0)", "(first: 1)", "(first: 4)", "(first: $size)"));
        }
        if (GraphQLTypeUtil.isLeaf(field.getType())) {
            return head + condition();
        }
        GraphQLNamedType type = GraphQLTypeUtil.unwrapAll(field.getType());
        String text = head + condition() + selections(type, depth - 1);
        return random.nextInt(5) == 0 ? text + " " + head + selections(type, depth - 1) : text;
    }

    private String fragment(GraphQLNamedType parent, int depth) {
        GraphQLNamedType type = parent instanceof GraphQLUnionType union
                ? any(union.getTypes())
                : parent instanceof GraphQLInterfaceType shared ? any(schema.getImplementations(shared)) : parent;
        if (random.nextBoolean()) {
            return "... on " + type.getName() + condition() + selections(type, depth - 1);
        }
        String place = type.getName() + depth;
        if (defined.add(place)) {
            String body = selections(type, depth - 1);
            fragments.append(" fragment %s on %s %s".formatted(place, type.getName(), body));
        }
        return "..." + place + condition();
    }

    private String condition() {
        return random.nextInt(5) > 0
                ? ""
                : any(List.of(" @skip(if: $yes)", " @include(if: $yes)", " @skip(if: false)", " @include(if: false)"));
    }

    private <T> T any(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
