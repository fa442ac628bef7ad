package dev.ratelimit.internal.aspect;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.LimitResolver;
import dev.ratelimit.RateLimited;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.autoproxy.AutoProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.MethodClassKey;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Reads annotations into limits, and refuses at start-up those that could not work. */
public final class LimitedMethods implements SmartInitializingSingleton {

    private static final Pattern WHOLE_NUMBER = Pattern.compile("\\d{1,18}");
    private static final Pattern SPEL = Pattern.compile("[#@]|T\\(");

    private final Rulebook rulebook;
    private final ConfigurableListableBeanFactory beans;
    private final FailurePolicy onFailure;
    private final Function<String, KeyPart> keyParts;
    private final Map<MethodClassKey, LimitedMethod> cache = new ConcurrentHashMap<>();

    /** {@code keyParts} parses a key part, and checks that the beans it names exist. */
    public LimitedMethods(
            Rulebook rulebook,
            ConfigurableListableBeanFactory beans,
            FailurePolicy onFailure,
            Function<String, KeyPart> keyParts) {
        this.rulebook = rulebook;
        this.beans = beans;
        this.onFailure = onFailure;
        this.keyParts = keyParts;
    }

    @Override
    public void afterSingletonsInstantiated() {
        Stream.of(beans.getBeanDefinitionNames())
                .filter(name -> !beans.getBeanDefinition(name).isAbstract())
                .map(name -> AutoProxyUtils.determineTargetClass(beans, name))
                .filter(Objects::nonNull)
                .map(ClassUtils::getUserClass)
                .distinct()
                .forEach(type -> methodsOf(type).forEach(method -> of(method, type)));
    }

    private static Stream<Method> methodsOf(Class<?> type) {
        try {
            // Sorted, so that overloads are numbered alike on every node.
            return Stream.of(ReflectionUtils.getUniqueDeclaredMethods(type, ReflectionUtils.USER_DECLARED_METHODS))
                    .filter(method -> !Annotations.on(method, type).isEmpty())
                    .sorted(Comparator.comparing(Method::toString));
        } catch (IllegalStateException namesMissingClasses) {
            return Stream.empty();
        }
    }

    /** The names of the rules whose refusals a method throws. */
    public List<String> rulesOf(Method method, Class<?> beanType) {
        return of(method, beanType).limits().stream()
                .filter(limit -> limit.fallback() == null)
                .map(MethodLimit::rule)
                .toList();
    }

    /** Whether any listener is limited, once all beans are there. */
    public boolean hasListeners() {
        return cache.values().stream()
                .anyMatch(method -> method.isListener() && !method.limits().isEmpty());
    }

    /** The rules that read the caller of a tool which returns no stream, once all beans are there. */
    public List<String> callerRulesOfBlockingTools() {
        return cache.values().stream()
                .filter(method -> method.role() == LimitedMethod.Role.TOOL && method.stream() == null)
                .flatMap(method -> method.limits().stream())
                .filter(this::readsCaller)
                .map(MethodLimit::rule)
                .distinct()
                .sorted()
                .toList();
    }

    private boolean readsCaller(MethodLimit limit) {
        Rule rule = rulebook.get(limit.rule()).rule();
        return (limit.key().isEmpty()
                        ? rule.allSources()
                        : Stream.concat(limit.keySources().stream(), rule.sourcesBesideKey()))
                .anyMatch(source -> source.type() != KeySource.Type.GLOBAL);
    }

    /** Whether a method that the application itself calls needs to know the caller or their plan, once all beans are there. */
    public boolean hasServiceThatReadsCaller(boolean returnsStream) {
        return cache.values().stream()
                .filter(method ->
                        method.role() == LimitedMethod.Role.OTHER && (method.stream() != null) == returnsStream)
                .flatMap(method -> method.limits().stream())
                .anyMatch(limit ->
                        readsCaller(limit) || rulebook.get(limit.rule()).rule().readsPlan());
    }

    /** Whether a method that is no handler or listener is limited. */
    public boolean hasService() {
        return cache.values().stream()
                .anyMatch(method -> method.role() == LimitedMethod.Role.OTHER
                        && !method.limits().isEmpty());
    }

    /** The rules whose cost an annotation settles, once all beans are there. */
    public List<String> settledRules() {
        return cache.values().stream()
                .flatMap(method -> method.limits().stream())
                .filter(limit -> limit.settle() != null)
                .map(MethodLimit::rule)
                .distinct()
                .toList();
    }

    /** Whether the method has an annotation that applies. */
    public boolean isLimited(Method method, Class<?> beanType) {
        return !of(method, beanType).limits().isEmpty();
    }

    /** Whether the method waits for its decision on the thread that calls it. */
    public boolean blocks(Method method, Class<?> beanType) {
        return isLimited(method, beanType) && of(method, beanType).stream() == null;
    }

    public LimitedMethod of(Method method, Class<?> beanType) {
        MethodClassKey key = new MethodClassKey(method, beanType);
        LimitedMethod known = cache.get(key);
        if (known != null) {
            return known;
        }
        Method specific = AopUtils.getMostSpecificMethod(method, beanType);
        known = cache.computeIfAbsent(
                new MethodClassKey(specific, beanType),
                same -> InvalidSettingException.at(
                        "@RateLimited on " + beanType.getName() + "." + method.getName(),
                        () -> new LimitedMethod(read(specific, beanType), specific)));
        cache.put(key, known);
        return known;
    }

    private List<MethodLimit> read(Method method, Class<?> beanType) {
        List<MethodLimit> limits = new ArrayList<>();
        Map<List<?>, MethodLimit> ofClass = new HashMap<>();
        int inlineRules = 0;
        for (MergedAnnotation<RateLimited> merged : Annotations.on(method, beanType)) {
            checkProxyable(method, beanType);
            RateLimited annotation = merged.synthesize();
            Map<String, Integer> parameters = MethodExpression.parametersOf(
                    merged.getSource() instanceof Method source ? List.of(source, method) : List.of(method));
            String cost = resolve(annotation.cost());
            String settle = resolve(annotation.settle());
            Long constantCost = WHOLE_NUMBER.matcher(cost).matches() ? Long.valueOf(cost) : null;
            String rule = annotation.limit().length == 0
                    ? namedRule(annotation, method, constantCost)
                    : inlineRule(annotation, method, ownerOf(merged, beanType), ++inlineRules, constantCost);
            checkKeyFits(annotation, rulebook.get(rule).rule());
            checkCostApplies(cost, settle, rulebook.get(rule).rule());
            List<String> key = keyOf(annotation, rulebook.get(rule).rule(), method);
            List<KeySource> sources = new ArrayList<>();
            String fallback = resolve(annotation.fallback());
            MethodLimit limit = new MethodLimit(
                    rule,
                    key.stream()
                            .map(part -> keyValue(part, parameters, sources))
                            .toList(),
                    sources,
                    cost.isEmpty() ? null : price(cost, constantCost, parameters),
                    settle.isEmpty() ? null : costExpression(settle, parameters, true),
                    maxWait(resolve(annotation.maxWait())),
                    fallback.isEmpty() ? null : Fallback.find(fallback, method, beanType));
            List<?> bucket = List.of(rule, List.of(annotation.key()));
            if (merged.getSource() instanceof Class) {
                ofClass.put(bucket, limit);
            } else if (limit.statesCost()) {
                // The method's cost takes the place of its class's.
                limits.remove(ofClass.remove(bucket));
            }
            checkFlowIsFollowed(method, limit);
            limits.add(limit);
        }
        return limits;
    }

    /** The annotation's key parts, with placeholders resolved. The rulebook is told of them, so that an operator can name such a caller. */
    private List<String> keyOf(RateLimited annotation, Rule rule, Method method) {
        List<String> key = Stream.of(annotation.key()).map(this::resolve).toList();
        if (!key.isEmpty() && rule.loginName() != null && !rule.match().isEmpty()) {
            key = inOrderOfLoginRule(key, rule, method);
        }
        rulebook.addKeyOf(rule.name(), key.stream().map(this::sourcesOf).toList());
        return key;
    }

    /** A part that is SpEL has no sources. */
    private List<KeySource> sourcesOf(String keyPart) {
        return isSpel(keyPart) ? List.of() : keyParts.apply(keyPart).sources();
    }

    /** A login shares its count with the filter only if both give the same parts in the same order. SpEL stands for the name. */
    private List<String> inOrderOfLoginRule(List<String> key, Rule rule, Method method) {
        List<KeySource> name = List.of(requireNonNull(rule.loginName()));
        List<String> unused = new ArrayList<>(key);
        List<String> ordered = new ArrayList<>();
        for (KeyPart wanted : rule.key()) {
            unused.stream()
                    .filter(part -> wanted.sources().equals(isSpel(part) ? name : sourcesOf(part)))
                    .findFirst()
                    .ifPresent(part -> {
                        unused.remove(part);
                        ordered.add(part);
                    });
        }
        if (unused.isEmpty() && ordered.size() == rule.key().size()) {
            return ordered;
        }
        rulebook.warnings()
                .raise(
                        rule.name(),
                        "key of " + method,
                        () -> "@RateLimited on " + ClassUtils.getQualifiedMethodName(method)
                                + ": Its key is not the rule's " + rule.key()
                                + ", so its logins are counted apart from the rule's other logins. Give the annotation the same key parts as the rule, with a SpEL expression such as #login.username in place of login-name.");
        return key;
    }

    /** A {@link LimitResolver} may give a caller a rate, to which the cost then applies. */
    private void checkCostApplies(String cost, String settle, Rule rule) {
        boolean weighsCalls = !settle.isEmpty() || !(cost.isEmpty() || cost.equals("1"));
        if (weighsCalls
                && rule.hasOnlyConcurrencyLimits()
                && (rule.isAdaptive() || beans.getBeanNamesForType(LimitResolver.class, true, false).length == 0)) {
            throw new InvalidSettingException(
                    "A call takes one slot whatever it costs, and the rule has no rate.",
                    "Add one, or remove cost and settle.");
        }
    }

    /** Without Reactor's bridge, a Flow is a plain value, whose work would seem to end when its function returns. */
    private void checkFlowIsFollowed(Method method, MethodLimit limit) {
        if (!method.getReturnType().getName().equals("kotlinx.coroutines.flow.Flow")
                || ClassUtils.isPresent(
                        "kotlinx.coroutines.reactor.MonoKt", getClass().getClassLoader())) {
            return;
        }
        rulebook.require(
                "the Flow of " + method + " under " + limit.rule() + (limit.settle() == null ? "" : ", settled"),
                rules -> {
                    Rule rule = Objects.requireNonNullElseGet(
                            rules.get(limit.rule()),
                            () -> rulebook.get(limit.rule()).rule());
                    if (limit.settle() != null
                            || rule.countsOutcome()
                            || rule.allLimits().stream().anyMatch(Limit::isConcurrent)) {
                        throw new InvalidSettingException(
                                "Rule '" + rule.name() + "' must know when the Flow of " + method.getName()
                                        + " ends, which needs org.jetbrains.kotlinx:kotlinx-coroutines-reactor.",
                                "Add that dependency.");
                    }
                });
    }

    private static boolean statesCost(RateLimited annotation) {
        return !annotation.cost().isBlank() || !annotation.settle().isBlank();
    }

    private static boolean isSpel(String keyPart) {
        return keyPart.startsWith("#") || keyPart.startsWith("@");
    }

    private static void checkKeyFits(RateLimited annotation, Rule rule) {
        if (rule.isAdaptive() && rule.dividedBy() == null && annotation.key().length > 0) {
            throw new InvalidSettingException(
                    "An adaptive rule has one limit for all of a node's callers, so it takes no key.",
                    "Remove the key, or name a rule that has fair-by.");
        }
        if (rule.isAdaptive() && !annotation.maxWait().isBlank()) {
            throw new InvalidSettingException(
                    "An adaptive rule sheds a call rather than let it wait.", "Remove maxWait.");
        }
    }

    private static @Nullable Duration maxWait(String text) {
        if (text.isEmpty()) {
            return null;
        }
        Duration wait = text.equals("0")
                ? Duration.ZERO
                : InvalidSettingException.at("maxWait", () -> LimitGrammar.duration(text));
        if (wait.compareTo(LimitGrammar.MAX_WAIT) > 0) {
            throw new InvalidSettingException(
                    "maxWait: " + Text.quote(text) + " is too long.",
                    "Use at most " + LimitGrammar.MAX_WAIT.toMinutes() + "m.");
        }
        return wait;
    }

    private static void checkProxyable(Method method, Class<?> beanType) {
        int blocking = (method.getModifiers() & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL))
                | (beanType.getModifiers() & Modifier.FINAL);
        if (blocking != 0 && !java.lang.reflect.Proxy.isProxyClass(beanType)) {
            throw new InvalidSettingException(
                    "The method or its class is " + Modifier.toString(blocking) + ", so no proxy can limit it.",
                    "Remove that modifier, or call RateLimiter from the method.");
        }
    }

    /** A generated proxy's name changes from run to run, so its interface names the buckets. */
    private static Class<?> ownerOf(MergedAnnotation<RateLimited> annotation, Class<?> beanType) {
        if (!java.lang.reflect.Proxy.isProxyClass(beanType)) {
            return beanType;
        }
        return annotation.getSource() instanceof Method source
                ? source.getDeclaringClass()
                : (Class<?>) requireNonNull(annotation.getSource());
    }

    private String namedRule(RateLimited annotation, Method method, @Nullable Long constantCost) {
        String name = annotation.value().isBlank() ? "default" : resolve(annotation.value());
        rulebook.require(method + " " + annotation, rules -> {
            Rule rule = rules.get(name);
            if (rule == null) {
                throw Rulebook.unknown(name, rules.keySet());
            }
            rule.checkAffordable(constantCost == null ? 0 : constantCost);
            if (rule.hasOwnCounter() && annotation.key().length > 1) {
                throw new InvalidSettingException(
                        "Rule '" + name + "' is billed, so its key is the customer alone.",
                        "Give one part as the key.");
            }
            if (rule.countsRejections() && statesCost(annotation)) {
                throw new InvalidSettingException(
                        "Each failed login counts as one try, so it can't have another cost.",
                        "Remove cost and settle.");
            }
        });
        return name;
    }

    private String inlineRule(
            RateLimited annotation, Method method, Class<?> owner, int nth, @Nullable Long constantCost) {
        if (!annotation.value().isBlank()) {
            throw new InvalidSettingException(
                    "It has both the rule " + Text.quote(annotation.value()) + " and a limit.",
                    "Keep one, or write two annotations.");
        }
        List<Limit> limits = LimitGrammar.limits(
                Stream.of(annotation.limit()).map(this::resolve).collect(Collectors.joining(", ")),
                Algorithm.TOKEN_BUCKET);
        // Part of the stored format.
        String id = owner.getName() + "#" + method.getName()
                + Stream.of(method.getParameterTypes()).map(Class::getName).toList() + nth;
        String name = rulebook.addInline(owner.getSimpleName() + "." + method.getName(), id, limits, onFailure);
        rulebook.get(name).rule().checkAffordable(constantCost == null ? 0 : constantCost);
        return name;
    }

    private MethodLimit.KeyValue keyValue(String text, Map<String, Integer> parameters, List<KeySource> sources) {
        if (isSpel(text)) {
            MethodExpression expression = new MethodExpression(text, parameters, false, beans);
            return (arguments, context) -> {
                Caller.Value value = Callers.given(expression.key(arguments));
                return value.isMissing() ? Caller.Value.missing(text) : value;
            };
        }
        KeyPart part = keyParts.apply(text);
        rulebook.addKey(part);
        sources.addAll(part.sources());
        return (arguments, context) -> Callers.valueOf(part, context);
    }

    private ToLongFunction<@Nullable Object[]> price(
            String text, @Nullable Long constant, Map<String, Integer> parameters) {
        if (constant != null) {
            return arguments -> constant;
        }
        MethodExpression expression = costExpression(text, parameters, false);
        return arguments -> expression.cost(arguments, null, null);
    }

    private MethodExpression costExpression(String text, Map<String, Integer> parameters, boolean hasResult) {
        if (!SPEL.matcher(text).find() && !WHOLE_NUMBER.matcher(text).matches()) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is not a cost.",
                    "Write a whole number of zero or more, or SpEL such as #request.size().");
        }
        return new MethodExpression(text, parameters, hasResult, beans);
    }

    private String resolve(String text) {
        try {
            return requireNonNull(beans.getBean(Environment.class).resolveRequiredPlaceholders(text))
                    .strip();
        } catch (IllegalArgumentException e) {
            throw new InvalidSettingException(
                    e.getMessage() + ".", "Set the property, or give a default after a colon.");
        }
    }
}
