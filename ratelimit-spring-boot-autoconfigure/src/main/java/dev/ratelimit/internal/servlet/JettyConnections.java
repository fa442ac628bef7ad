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

    /** By reflection, because the request's class is in another package for each version of the servlet API. */
    private static @Nullable EndPoint endOf(HttpServletRequest raw) {
        Method core = raw.getClass().getName().startsWith("org.eclipse.jetty.")
                ? ReflectionUtils.findMethod(raw.getClass(), "getRequest")
                : null;
        return core != null && ReflectionUtils.invokeMethod(core, raw) instanceof Request request
                ? request.getConnectionMetaData().getConnection().getEndPoint()
                : null;
    }
}
