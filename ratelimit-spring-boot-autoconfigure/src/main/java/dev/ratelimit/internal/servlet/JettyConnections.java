package dev.ratelimit.internal.servlet;

import jakarta.servlet.http.HttpServletRequest;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.util.function.BooleanSupplier;
import org.eclipse.jetty.io.EndPoint;
import org.eclipse.jetty.server.Request;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Reaches the connection under a request on Jetty, whose forwarded-header support rewrites the address above it. */
final class JettyConnections {
    static final boolean PRESENT =
            ClassUtils.isPresent("org.eclipse.jetty.server.Request", JettyConnections.class.getClassLoader());

    private JettyConnections() {}

    static @Nullable String remoteAddress(HttpServletRequest raw) {
        EndPoint end = endOf(raw);
        return end != null
                        && end.getRemoteSocketAddress() instanceof InetSocketAddress socket
                        && socket.getAddress() != null
                ? socket.getAddress().getHostAddress()
                : null;
    }

    /** Null on another server. */
    static @Nullable BooleanSupplier isOpen(HttpServletRequest raw) {
        EndPoint end = endOf(raw);
        return end == null ? null : end::isOpen;
    }

    /** Tells whether the response's stream is closed, as it is after a failed write. Always false on another server. */
    static BooleanSupplier isClosed(HttpServletRequest raw) {
        Request core = coreOf(raw);
        Object output = core == null ? null : call(core, "getHttpOutput");
        return () -> output != null && Boolean.TRUE.equals(call(output, "isClosed"));
    }

    private static @Nullable EndPoint endOf(HttpServletRequest raw) {
        Request core = coreOf(raw);
        return core == null
                ? null
                : core.getConnectionMetaData().getConnection().getEndPoint();
    }

    private static @Nullable Request coreOf(HttpServletRequest raw) {
        return raw.getClass().getName().startsWith("org.eclipse.jetty.")
                        && call(raw, "getRequest") instanceof Request core
                ? core
                : null;
    }

    /** By reflection, because these classes are in another package for each version of the servlet API. */
    private static @Nullable Object call(Object target, String getter) {
        Method method = ReflectionUtils.findMethod(target.getClass(), getter);
        return method == null ? null : ReflectionUtils.invokeMethod(method, target);
    }
}
