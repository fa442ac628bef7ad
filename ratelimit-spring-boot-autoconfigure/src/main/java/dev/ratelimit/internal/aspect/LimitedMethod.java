package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.account.Entrance;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.rule.InvalidSettingException;
import java.lang.reflect.Method;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapter;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ClassUtils;

/** An annotated method of one bean class. It is made once, so its identity names the entrance. */
public final class LimitedMethod implements Entrance.Annotated {
    /**
     * The kind of code that calls the method. Roles are recognised by class names, since the libraries may be absent.
     */
    enum Role {
        WEB_HANDLER("org.springframework.web.bind.annotation.RequestMapping"),
        /** A gRPC handler is recognised by its StreamObserver, through which it may answer after it has returned. */
        GRPC_HANDLER,
        LISTENER(
                "org.springframework.kafka.annotation.KafkaListener",
                "org.springframework.kafka.annotation.KafkaListeners",
                "org.springframework.kafka.annotation.KafkaHandler",
                "org.springframework.jms.annotation.JmsListener",
                "org.springframework.jms.annotation.JmsListeners",
                "org.springframework.amqp.rabbit.annotation.RabbitListener",
                "org.springframework.amqp.rabbit.annotation.RabbitListeners",
                "org.springframework.amqp.rabbit.annotation.RabbitHandler"),
        TOOL(
                "org.springframework.ai.mcp.annotation.McpTool",
                "org.springaicommunity.mcp.annotation.McpTool",
                "org.springframework.ai.tool.annotation.Tool"),
        OTHER;

        @SuppressWarnings("ImmutableEnumChecker") // The list is immutable.
        private final List<String> annotations;

        Role(String... annotations) {
            this.annotations = List.of(annotations);
        }

        static Role of(Method method) {
            if (Stream.of(method.getParameterTypes())
                    .anyMatch(type -> type.getName().equals("io.grpc.stub.StreamObserver"))) {
                return GRPC_HANDLER;
            }
            MergedAnnotations present = MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY);
            return Stream.of(values())
                    .filter(role -> role.annotations.stream().anyMatch(present::isPresent))
                    .findFirst()
                    .orElse(OTHER);
        }
    }

    private final List<MethodLimit> limits;
    private final Role role;
    private final @Nullable ReactiveAdapter stream;
    private final boolean settles;
    private final boolean isPaced;

    /**
     * The last listener that received a refusal of this method from another thread. While that listener runs, the
     * method waits in place of refusing calls outside a request.
     */
    volatile @Nullable Pacer refusedListener;

    LimitedMethod(List<MethodLimit> limits, Method method) {
        if (!limits.isEmpty() && KotlinDetector.isSuspendingFunction(method)) {
            boolean bridged = ClassUtils.isPresent(
                    "kotlinx.coroutines.reactor.MonoKt", getClass().getClassLoader());
            checkKotlin("org.jetbrains.kotlinx:kotlinx-coroutines-reactor", bridged);
            checkKotlin("org.jetbrains.kotlin:kotlin-reflect", KotlinDetector.isKotlinReflectPresent());
        }
        this.limits = List.copyOf(limits);
        this.stream = limits.isEmpty() || !EventLoops.REACTOR ? null : LimitedStreams.adapterOfResult(method);
        this.settles = limits.stream().anyMatch(limit -> limit.settle() != null);
        this.isPaced = limits.stream().allMatch(limit -> limit.fallback() == null);
        this.role = Role.of(method);
    }

    /** Without these, Spring's proxy can't run a function that suspends. */
    private static void checkKotlin(String library, boolean isPresent) {
        if (!isPresent) {
            throw new InvalidSettingException(
                    "A function that suspends needs " + library + ".", "Add that dependency.");
        }
    }

    List<MethodLimit> limits() {
        return limits;
    }

    /**
     * The adapter for a method whose work begins with a subscription, because it returns a Mono, a Flux or a Flow, or
     * suspends. It is null for any other method.
     */
    @Nullable
    ReactiveAdapter stream() {
        return stream;
    }

    boolean settles() {
        return settles;
    }

    Role role() {
        return role;
    }

    boolean isListener() {
        return role == Role.LISTENER;
    }

    /**
     * Whether a call on a listener's thread waits for room. A method with a fallback doesn't, because the application
     * has said what becomes of a refused call.
     */
    boolean isPaced() {
        return isPaced;
    }

    /** Whether the method answers HTTP or gRPC requests. */
    boolean isHandler() {
        return role == Role.WEB_HANDLER || role == Role.GRPC_HANDLER;
    }
}
