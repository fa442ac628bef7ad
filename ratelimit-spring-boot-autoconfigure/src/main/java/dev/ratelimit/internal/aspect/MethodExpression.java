package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.lang.reflect.Method;
import java.lang.reflect.Parameter;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.BeanReference;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.expression.ParseException;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.util.ObjectUtils;

/**
 * SpEL over a method's parameters, parsed and checked once.
 *
 * <p>It is interpreted. Compiled SpEL keeps the types and overloads that it saw first, so a later call with other types could
 * get another result, or run the application's code twice.
 */
final class MethodExpression {

    private static final SpelExpressionParser PARSER = new SpelExpressionParser();
    private static final String RESULT = "result";

    private final String text;
    private final SpelExpression expression;
    private final Map<String, Integer> positions;
    private final StandardEvaluationContext shared = new StandardEvaluationContext();
    private final boolean hasResult;
    private boolean readsResult;
    // The position of the variable, if the expression is nothing else and so needs no interpreter.
    private final @Nullable Integer onlyVariable;

    MethodExpression(String text, Map<String, Integer> parameters, boolean hasResult, BeanFactory beans) {
        this.text = text;
        this.hasResult = hasResult;
        this.positions = new HashMap<>(parameters);
        if (hasResult) {
            positions.put(RESULT, CallVariables.RESULT);
            positions.putIfAbsent("error", CallVariables.ERROR);
        }
        try {
            this.expression = PARSER.parseRaw(text);
        } catch (ParseException e) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is not an expression: " + e.getSimpleMessage() + ".",
                    "Write SpEL such as #request.model.");
        }
        check(expression.getAST(), parameters, beans);
        String name = expression.toStringAST().substring(1);
        this.onlyVariable =
                expression.getAST() instanceof VariableReference && !name.equals("root") ? positions.get(name) : null;
        shared.setBeanResolver(new BeanFactoryResolver(beans));
        // This has the context create its resolvers now, before any threads share it.
        shared.applyDelegatesTo(new StandardEvaluationContext());
    }

    /** The names that SpEL may use for a method's parameters. */
    static Map<String, Integer> parametersOf(List<Method> declarations) {
        Map<String, Integer> names = new LinkedHashMap<>();
        for (Method method : declarations) {
            Parameter[] declared = method.getParameters();
            for (int i = 0; i < declared.length; i++) {
                if (declared[i].isNamePresent()) {
                    names.putIfAbsent(declared[i].getName(), i);
                }
            }
        }
        for (int i = 0; i < declarations.get(0).getParameterCount(); i++) {
            names.putIfAbsent("p" + i, i);
            names.putIfAbsent("a" + i, i);
        }
        return names;
    }

    /** SpEL reads an unknown variable as null, which would merge all callers. */
    private void check(SpelNode node, Map<String, Integer> parameters, BeanFactory beans) {
        if (node instanceof VariableReference) {
            String name = node.toStringAST().substring(1);
            readsResult |= hasResult && name.equals(RESULT);
            if (!positions.containsKey(name) && !name.equals("this")) {
                throw new InvalidSettingException(
                        Text.quote(text) + " uses #" + name + ", which is not a parameter.",
                        "Use one of " + parameters.keySet() + ". If the names are missing, compile with -parameters.");
            }
        }
        if (node instanceof BeanReference
                && !beans.containsBean(node.toStringAST().substring(1).replace("'", ""))) {
            throw new InvalidSettingException(
                    Text.quote(text) + " uses " + node.toStringAST() + ", which is not a bean.",
                    "Correct the name, or define the bean.");
        }
        for (int i = 0; i < node.getChildCount(); i++) {
            check(node.getChild(i), parameters, beans);
        }
    }

    boolean readsResult() {
        return readsResult;
    }

    private @Nullable Object evaluate(
            @Nullable Object[] arguments, @Nullable Object result, @Nullable Throwable error) {
        try {
            return ObjectUtils.unwrapOptional(
                    onlyVariable != null
                            ? CallVariables.at(onlyVariable, arguments, result, error)
                            : expression.getValue(new CallVariables(shared, positions, arguments, result, error)));
        } catch (RuntimeException e) {
            throw new IllegalStateException(
                    "@RateLimited could not evaluate " + Text.quote(text) + ": " + e.getMessage(), e);
        }
    }

    @Nullable
    String key(@Nullable Object[] arguments) {
        Object value = evaluate(arguments, null, null);
        if (value == null || value instanceof String) {
            return (String) value;
        }
        String key = value.toString();
        // Such a key would differ for every call, and so limit nobody.
        if (key.startsWith(value.getClass().getName()) && key.equals(ObjectUtils.identityToString(value))) {
            throw new IllegalStateException("The @RateLimited key " + Text.quote(text) + " gave a "
                    + value.getClass().getName() + ", which has no text of its own. Select one of its fields.");
        }
        return key;
    }

    /** A fraction is rounded up. */
    long cost(@Nullable Object[] arguments, @Nullable Object result, @Nullable Throwable error) {
        Object value = evaluate(arguments, result, error);
        if (value instanceof Number number && number.doubleValue() >= 0) {
            return (long) Math.ceil(number.doubleValue());
        }
        String found = value == null || value instanceof Number
                ? String.valueOf(value)
                : "a " + value.getClass().getName();
        throw new IllegalStateException("The @RateLimited " + (hasResult ? "settle " : "cost ") + Text.quote(text)
                + " must be a number of zero or more, but was " + found);
    }
}
