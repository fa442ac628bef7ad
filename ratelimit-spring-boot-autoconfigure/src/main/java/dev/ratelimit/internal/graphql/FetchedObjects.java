package dev.ratelimit.internal.graphql;

import static java.util.Objects.requireNonNull;

import graphql.execution.AbortExecutionException;
import graphql.execution.DataFetcherResult;
import graphql.execution.ExecutionStepInfo;
import graphql.execution.ResultPath;
import graphql.execution.ValueUnboxer;
import graphql.schema.GraphQLList;
import graphql.schema.GraphQLType;
import graphql.schema.GraphQLTypeUtil;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.OptionalDouble;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Counts one operation's objects. A fetcher's are counted as it gives them, since execution drops them if the client has
 * left. Properties, and lists that can be read only once, are counted as execution comes to them. Guarded by its operation.
 */
final class FetchedObjects {
    private final Set<ResultPath> countedFields = new HashSet<>();
    private long count;

    long count() {
        return count;
    }

    /** Of a value that is dropped, what only execution could have counted is taken to be as large as was asked for. */
    void given(ExecutionStepInfo field, @Nullable Object value, boolean isDropped, ValueUnboxer unboxer) {
        if (!isCounted(field.getType())) {
            return;
        }
        double objects = objectsIn(value, field.getType(), unboxer);
        boolean isList = field.getUnwrappedNonNullType() instanceof GraphQLList;
        if (wasWithheld(value) || (isDropped && (isList ? Double.isNaN(objects) : objects > 0))) {
            OptionalDouble size = Estimate.sizeIn(field.getArguments());
            objects = isList ? size.orElse(1) : 1 + size.orElse(0);
        }
        if (objects > 0) {
            countedFields.add(field.getPath());
            count += (long) objects;
        }
    }

    void reached(ExecutionStepInfo object) {
        ResultPath field = object.getPath();
        while (field.isListSegment()) {
            field = requireNonNull(field.dropSegment());
        }
        if (isCounted(object.getType()) && !countedFields.contains(field)) {
            count++;
        }
    }

    private static boolean isCounted(GraphQLType type) {
        return !GraphQLTypeUtil.isLeaf(type)
                && !GraphQLTypeUtil.unwrapAll(type).getName().startsWith("__");
    }

    /** Once the client has left, Spring for GraphQL 1.4 puts this error in place of what a fetcher returns. */
    private static boolean wasWithheld(@Nullable Object value) {
        return value instanceof DataFetcherResult<?> result
                && result.getData() == null
                && result.getErrors().stream().anyMatch(AbortExecutionException.class::isInstance);
    }

    /** NaN if counting would use up a stream or an iterator. */
    private static double objectsIn(@Nullable Object boxed, GraphQLType type, ValueUnboxer unboxer) {
        Object value = unboxer.unbox(boxed instanceof DataFetcherResult<?> result ? result.getData() : boxed);
        if (value == null || !(GraphQLTypeUtil.unwrapNonNull(type) instanceof GraphQLList list)) {
            return value == null ? 0 : 1;
        }
        Object items = value instanceof Object[] array ? Arrays.asList(array) : value;
        return items instanceof Collection<?> all
                ? all.stream()
                        .mapToDouble(item -> objectsIn(item, list.getWrappedType(), unboxer))
                        .sum()
                : Double.NaN;
    }
}
