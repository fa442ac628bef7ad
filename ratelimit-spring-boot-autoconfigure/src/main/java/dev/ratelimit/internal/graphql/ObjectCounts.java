package dev.ratelimit.internal.graphql;

import dev.ratelimit.internal.store.Claim;
import graphql.normalized.ExecutableNormalizedField;
import graphql.schema.GraphQLSchema;
import graphql.schema.GraphQLTypeUtil;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Counts the objects that an operation could return, and those that it did. Fragments and variables are resolved already. */
record ObjectCounts(GraphQLSchema schema, List<ExecutableNormalizedField> roots) {

    /** It is worked out in doubles, which can't overflow into a small number. */
    long possible() {
        return (long) Math.min(Claim.MAX_COST, possible(roots, 1));
    }

    /** By its type, since an object is fetched even if all its fields are skipped. */
    private boolean isCounted(ExecutableNormalizedField field) {
        return !field.getName().startsWith("__") && !GraphQLTypeUtil.isLeaf(field.getType(schema));
    }

    /** Of one object's fields. {@code pageSize} is what its own arguments say of its lists, as those of a connection do of its edges. */
    private double possible(List<ExecutableNormalizedField> fields, double pageSize) {
        Map<String, Double> byType = new HashMap<>();
        for (ExecutableNormalizedField field : fields) {
            if (isCounted(field)) {
                OptionalDouble asked = Stream.of("first", "last")
                        .map(field.getResolvedArguments()::get)
                        .filter(Number.class::isInstance)
                        .mapToDouble(size -> ((Number) size).doubleValue())
                        .filter(size -> size >= 0)
                        .max();
                double objects = GraphQLTypeUtil.isList(GraphQLTypeUtil.unwrapNonNull(field.getType(schema)))
                        ? asked.orElse(pageSize) * (1 + possible(field.getChildren(), 1))
                        : 1 + possible(field.getChildren(), asked.orElse(1));
                field.getObjectTypeNames()
                        .forEach(type -> byType.merge(type, Math.min(Claim.MAX_COST, objects), Double::sum));
            }
        }
        // An object is of one type only.
        return byType.values().stream().mapToDouble(Double::doubleValue).max().orElse(0);
    }

    long returned(@Nullable Object data) {
        return data instanceof Map<?, ?> object ? returnedIn(object, roots) : 0;
    }

    private long returnedIn(Map<?, ?> object, List<ExecutableNormalizedField> fields) {
        Map<String, List<ExecutableNormalizedField>> childrenByKey = new HashMap<>();
        fields.stream()
                .filter(this::isCounted)
                .forEach(field -> childrenByKey
                        .computeIfAbsent(field.getResultKey(), key -> new ArrayList<>())
                        .addAll(field.getChildren()));
        return childrenByKey.entrySet().stream()
                .mapToLong(field -> returnedAs(object.get(field.getKey()), field.getValue()))
                .sum();
    }

    private long returnedAs(@Nullable Object value, List<ExecutableNormalizedField> fields) {
        if (value instanceof List<?> items) {
            return items.stream().mapToLong(item -> returnedAs(item, fields)).sum();
        }
        return value instanceof Map<?, ?> object ? 1 + returnedIn(object, fields) : 0;
    }
}
