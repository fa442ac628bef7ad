package dev.ratelimit.internal.aspect;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.expression.BeanResolver;
import org.springframework.expression.ConstructorResolver;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.MethodResolver;
import org.springframework.expression.OperatorOverloader;
import org.springframework.expression.PropertyAccessor;
import org.springframework.expression.TypeComparator;
import org.springframework.expression.TypeConverter;
import org.springframework.expression.TypeLocator;
import org.springframework.expression.TypedValue;

/**
 * The context of one evaluation. It reads the call's arguments in place, and takes all else from a context that every call
 * shares. Spring's own context would copy both, which costs more than a decision in memory.
 */
final class CallVariables implements EvaluationContext {
    // These stand for the variables of settle, beside the positions of the parameters.
    static final int RESULT = -1;
    static final int ERROR = -2;

    private final EvaluationContext shared;
    private final Map<String, Integer> positions;
    private final @Nullable Object[] arguments;
    private final @Nullable Object result;
    private final @Nullable Throwable error;
    private @Nullable Map<String, @Nullable Object> assigned;

    CallVariables(
            EvaluationContext shared,
            Map<String, Integer> positions,
            @Nullable Object[] arguments,
            @Nullable Object result,
            @Nullable Throwable error) {
        this.shared = shared;
        this.positions = positions;
        this.arguments = arguments;
        this.result = result;
        this.error = error;
    }

    @Override
    public @Nullable Object lookupVariable(String name) {
        if (assigned != null && assigned.containsKey(name)) {
            return assigned.get(name);
        }
        Integer position = positions.get(name);
        return position == null ? null : at(position, arguments, result, error);
    }

    static @Nullable Object at(
            int position, @Nullable Object[] arguments, @Nullable Object result, @Nullable Throwable error) {
        return position == RESULT ? result : position == ERROR ? error : arguments[position];
    }

    /** The method still gets the argument that it was called with. */
    @Override
    public void setVariable(String name, @Nullable Object value) {
        assigned = assigned == null ? new HashMap<>() : assigned;
        assigned.put(name, value);
    }

    @Override
    public TypedValue getRootObject() {
        return shared.getRootObject();
    }

    @Override
    public List<PropertyAccessor> getPropertyAccessors() {
        return shared.getPropertyAccessors();
    }

    @Override
    public List<ConstructorResolver> getConstructorResolvers() {
        return shared.getConstructorResolvers();
    }

    @Override
    public List<MethodResolver> getMethodResolvers() {
        return shared.getMethodResolvers();
    }

    @Override
    public @Nullable BeanResolver getBeanResolver() {
        return shared.getBeanResolver();
    }

    @Override
    public TypeLocator getTypeLocator() {
        return shared.getTypeLocator();
    }

    @Override
    public TypeConverter getTypeConverter() {
        return shared.getTypeConverter();
    }

    @Override
    public TypeComparator getTypeComparator() {
        return shared.getTypeComparator();
    }

    @Override
    public OperatorOverloader getOperatorOverloader() {
        return shared.getOperatorOverloader();
    }
}
