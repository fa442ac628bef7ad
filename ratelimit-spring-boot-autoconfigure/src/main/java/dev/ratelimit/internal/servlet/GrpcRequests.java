package dev.ratelimit.internal.servlet;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.origin.Refusals;
import dev.ratelimit.internal.origin.ServedCalls;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;

/** For gRPC calls that the servlet container serves. */
final class GrpcRequests {

    private static final String SERVLET = "io.grpc.servlet.jakarta.GrpcServlet";
    private static final boolean PRESENT = ClassUtils.isPresent(SERVLET, GrpcRequests.class.getClassLoader());
    private static final String CONTENT_TYPE = "application/grpc";

    private static final String STATUS = "grpc-status";

    private GrpcRequests() {}

    static boolean areServedBy(ServletContext container) {
        return container.getServletRegistrations().values().stream()
                .anyMatch(servlet -> SERVLET.equals(servlet.getClassName()));
    }

    static boolean isOne(HttpServletRequest request) {
        return PRESENT
                && StringUtils.startsWithIgnoreCase(request.getContentType(), CONTENT_TYPE)
                && !DispatchEvents.isBoundForSpringMvc(request);
    }

    /** Passes the request on to gRPC's servlet, whose call then shares the request's account. */
    static void proceed(
            ServletOrigin origin,
            ServletOrigins origins,
            HttpServletRequest request,
            HttpServletResponse response,
            FilterChain chain)
            throws ServletException, IOException {
        ServedCalls calls = origins.beans().getBeanProvider(ServedCalls.class).getIfAvailable();
        chain.doFilter(
                calls == null
                        ? request
                        : withCallToken(
                                request, origin.advance(request, response).serve(calls)),
                withTrailers(request, response, origins.headers()));
    }

    /** Adds the header by which the gRPC call finds this request. gRPC reads headers through these two methods. */
    private static HttpServletRequest withCallToken(HttpServletRequest request, String token) {
        return new HttpServletRequestWrapper(request) {
            @Override
            public Enumeration<String> getHeaderNames() {
                List<String> names = Collections.list(super.getHeaderNames());
                names.add(ServedCalls.HEADER);
                return Collections.enumeration(names);
            }

            @Override
            public Enumeration<String> getHeaders(String name) {
                return name.equalsIgnoreCase(ServedCalls.HEADER)
                        ? Collections.enumeration(List.of(token))
                        : super.getHeaders(name);
            }
        };
    }

    /** Tomcat can't end a response with its headers, as gRPC does a call with no message. So they are sent again as trailers. */
    private static HttpServletResponse withTrailers(
            HttpServletRequest request, HttpServletResponse response, QuotaHeaders quotas) {
        if (!request.getServletContext().getServerInfo().contains("Tomcat")
                || !request.getProtocol().startsWith("HTTP/2")) {
            return response;
        }
        return new HttpServletResponseWrapper(response) {
            @Override
            public void addHeader(String name, String value) {
                super.addHeader(name, value);
                if (name.equals(STATUS)) {
                    setTrailerFields(() -> getHeaderNames().stream()
                            .filter(other -> !other.regionMatches(true, 0, "content-", 0, 8) && !other.startsWith(":"))
                            // The RateLimit headers draft forbids quota headers in trailers.
                            .filter(other -> quotas.names().stream().noneMatch(other::equalsIgnoreCase))
                            .distinct()
                            .collect(Collectors.toMap(
                                    other -> other.toLowerCase(Locale.ROOT), this::getHeader, (one, other) -> one)));
                }
            }
        };
    }

    static void refuse(
            HttpServletRequest request, HttpServletResponse response, Decision refusal, QuotaHeaders quotas) {
        response.setStatus(HttpServletResponse.SC_OK);
        response.setContentType(CONTENT_TYPE);
        withTrailers(request, response, quotas).addHeader(STATUS, Integer.toString(Refusals.grpcCode(refusal)));
        response.setHeader(
                "grpc-message",
                URLEncoder.encode(Refusals.explain(refusal), StandardCharsets.UTF_8)
                        .replace('+', ' '));
        response.setHeader(Refusals.GRPC_PUSHBACK, Refusals.grpcPushbackMillis(refusal));
    }
}
