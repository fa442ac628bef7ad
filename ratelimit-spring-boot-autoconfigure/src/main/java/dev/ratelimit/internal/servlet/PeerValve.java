package dev.ratelimit.internal.servlet;

import jakarta.servlet.ServletException;
import java.io.IOException;
import java.lang.reflect.Method;
import org.apache.catalina.Valve;
import org.apache.catalina.connector.Request;
import org.apache.catalina.connector.Response;
import org.apache.catalina.valves.RemoteIpValve;
import org.apache.catalina.valves.ValveBase;
import org.springframework.boot.web.server.WebServerFactory;
import org.springframework.util.ReflectionUtils;

/** Records the peer ahead of Tomcat's {@link RemoteIpValve}, which trusts every private address by default. */
public final class PeerValve extends ValveBase {

    private PeerValve() {
        super(true);
    }

    /** By reflection, because Tomcat's factory is in different packages in Boot 3 and 4. */
    public static void addTo(WebServerFactory factory) {
        Method add = ReflectionUtils.findMethod(factory.getClass(), "addEngineValves", Valve[].class);
        if (add != null) {
            ReflectionUtils.invokeMethod(add, factory, (Object) new Valve[] {new PeerValve()});
        }
    }

    @Override
    public void invoke(Request request, Response response) throws IOException, ServletException {
        if (request.getHeader("X-Forwarded-For") != null) {
            request.setAttribute(Peer.ATTRIBUTE, Peer.of(request));
        }
        getNext().invoke(request, response);
    }
}
