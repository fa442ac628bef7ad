package dev.ratelimit.internal.graphql;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.store.Claim;
import graphql.execution.ExecutionContext;
import graphql.execution.FieldCollector;
import graphql.execution.FieldCollectorParameters;
import graphql.execution.MergedField;
import graphql.execution.ValuesResolver;
import graphql.language.Field;
import graphql.language.SelectionSet;
import graphql.schema.GraphQLFieldDefinition;
import graphql.schema.GraphQLInterfaceType;
import graphql.schema.GraphQLObjectType;
import graphql.schema.GraphQLType;
import graphql.schema.GraphQLTypeUtil;
import graphql.schema.GraphQLUnionType;
import graphql.schema.impl.SchemaUtil;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.stream.Stream;

/**
 * The objects that an operation could fetch. Fields are collected as execution collects them. The normalized operation
 * won't do: it spells out every use of a fragment, and throws over fields that execution would never reach.
 */
final class Estimate {
    /** Fragments can merge in exponentially many ways. An operation that takes more steps is too dear for any limit. */
    private static final int MAX_STEPS = 100_000;

    /** {@code pageSize} is what the parent's arguments say of its lists, as those of a connection do of its edges. */
    private record Selection(List<Field> parent, GraphQLObjectType type, double pageSize) {}

    private final ExecutionContext execution;
    private final Map<Selection, Double> known = new HashMap<>();
    private int steps;

    private Estimate(ExecutionContext execution) {
        this.execution = execution;
    }

    static long of(ExecutionContext execution) {
        Estimate estimate = new Estimate(execution);
        Field root = new Field("root", execution.getOperationDefinition().getSelectionSet());
        GraphQLObjectType type =
                SchemaUtil.getOperationRootType(execution.getGraphQLSchema(), execution.getOperationDefinition());
        double objects = estimate.below(new Selection(List.of(root), type, 1));
        return estimate.steps > MAX_STEPS ? Claim.MAX_COST : (long) objects;
    }

    /** The larger of {@code first} and {@code last}. */
    static OptionalDouble sizeIn(Map<String, Object> arguments) {
        return Stream.of(arguments.get("first"), arguments.get("last"))
                .filter(Number.class::isInstance)
                .mapToDouble(size -> Math.min(Claim.MAX_COST, ((Number) size).doubleValue()))
                .filter(size -> size >= 0)
                .max();
    }

    /** It is worked out in capped doubles, which can't overflow into a small number. */
    private double below(Selection selection) {
        if (steps <= MAX_STEPS && !known.containsKey(selection)) {
            double objects = 0;
            steps++;
            for (MergedField field : fieldsOf(selection)) {
                steps += field.getFields().size();
                if (field.getSingleField().getSelectionSet() != null
                        && !field.getName().startsWith("__")) {
                    objects += of(field, selection.type().getFieldDefinition(field.getName()), selection.pageSize());
                }
            }
            known.put(selection, Math.min(Claim.MAX_COST, objects));
        }
        return known.getOrDefault(selection, 0.0);
    }

    private double of(MergedField field, GraphQLFieldDefinition definition, double pageSize) {
        OptionalDouble size = sizeIn(argumentsOf(field, definition));
        boolean isList = GraphQLTypeUtil.isList(GraphQLTypeUtil.unwrapNonNull(definition.getType()));
        double dearest = 0;
        // An object is of one type only.
        for (GraphQLType type : possibleTypes(GraphQLTypeUtil.unwrapAll(definition.getType()))) {
            Selection selection =
                    new Selection(field.getFields(), (GraphQLObjectType) type, isList ? 1 : size.orElse(1));
            dearest = Math.max(dearest, below(selection));
        }
        return (isList ? size.orElse(pageSize) : 1) * (1 + dearest);
    }

    private List<? extends GraphQLType> possibleTypes(GraphQLType type) {
        if (type instanceof GraphQLInterfaceType shared) {
            return requireNonNull(execution.getGraphQLSchema().getImplementations(shared));
        }
        return type instanceof GraphQLUnionType union ? union.getTypes() : List.of(type);
    }

    private List<MergedField> fieldsOf(Selection selection) {
        FieldCollectorParameters parameters = FieldCollectorParameters.newParameters()
                .schema(execution.getGraphQLSchema())
                .objectType(selection.type())
                .fragments(execution.getFragmentsByName())
                .variables(execution.getCoercedVariables().toMap())
                .graphQLContext(execution.getGraphQLContext())
                .build();
        try {
            SelectionSet merged = new SelectionSet(selection.parent().stream()
                    .flatMap(field -> requireNonNull(field.getSelectionSet()).getSelections().stream())
                    .toList());
            return new FieldCollector().collectFields(parameters, merged).getSubFieldsList();
        } catch (RuntimeException reportedIfExecutionGetsThere) {
            return List.of();
        }
    }

    private Map<String, Object> argumentsOf(MergedField field, GraphQLFieldDefinition definition) {
        try {
            return ValuesResolver.getArgumentValues(
                    execution.getGraphQLSchema().getCodeRegistry(),
                    definition.getArguments(),
                    field.getArguments(),
                    execution.getCoercedVariables(),
                    execution.getGraphQLContext(),
                    execution.getLocale());
        } catch (RuntimeException reportedIfExecutionGetsThere) {
            return Map.of();
        }
    }
}
