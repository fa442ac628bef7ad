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

/** SpEL over a method's parameters, parsed and checked once. */
final class MethodExpression {

    private static final SpelExpressionParser PARSER = new SpelExpressionParser();
    private static final String RESULT = "result";
    private static final String ERROR = "error";

    private final String text;
    private final SpelExpression expression;
    private final Map<String, Integer> parameters;
    private final Map<String, Integer> used = new HashMap<>();
    private final boolean hasResult;
    private boolean readsResult;
    private final StandardEvaluationContext template = new StandardEvaluationContext();

    MethodExpression(String text, Map<String, Integer> parameters, boolean hasResult, BeanFactory beans) {
        this.text = text;
        this.parameters = parameters;
        this.hasResult = hasResult;
        try {
            this.expression = PARSER.parseRaw(text);
        } catch (ParseException e) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is not an expression: " + e.getSimpleMessage() + ".",
                    "Write SpEL such as #request.model.");
        }
        check(expression.getAST(), beans);
        template.setBeanResolver(new BeanFactoryResolver(beans));
        // Made now, so that every evaluation shares these and their reflection caches.
        template.applyDelegatesTo(new StandardEvaluationContext());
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
    private void check(SpelNode node, BeanFactory beans) {
        if (node instanceof VariableReference) {
            String name = node.toStringAST().substring(1);
            readsResult |= hasResult && name.equals(RESULT);
            Integer position = parameters.get(name);
            if (position != null) {
                used.put(name, position);
            } else if (!name.equals("this") && !(hasResult && (name.equals(RESULT) || name.equals(ERROR)))) {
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
            check(node.getChild(i), beans);
        }
    }

    boolean readsResult() {
        return readsResult;
    }

    private @Nullable Object evaluate(
            @Nullable Object[] arguments, @Nullable Object result, @Nullable Throwable error) {
        StandardEvaluationContext context = new StandardEvaluationContext();
        template.applyDelegatesTo(context);
        // This is set first, so that a parameter named error takes its place.
        context.setVariable(ERROR, error);
        used.forEach((name, position) -> context.setVariable(name, arguments[position]));
        if (hasResult) {
            context.setVariable(RESULT, result);
        }
        try {
            return ObjectUtils.unwrapOptional(expression.getValue(context));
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
        if (key.equals(value.getClass().getName() + "@" + Integer.toHexString(System.identityHashCode(value)))) {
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
