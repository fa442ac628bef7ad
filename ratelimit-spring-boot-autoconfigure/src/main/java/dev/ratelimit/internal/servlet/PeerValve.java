package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.ForwardedHeader;
import jakarta.servlet.ServletException;
import java.io.IOException;
import java.lang.reflect.Method;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.Pipeline;
import org.apache.catalina.Valve;
import org.apache.catalina.connector.Request;
import org.apache.catalina.connector.Response;
import org.apache.catalina.valves.RemoteIpValve;
import org.apache.catalina.valves.ValveBase;
import org.springframework.beans.DirectFieldAccessor;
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

    /** Boot 4.2 adds Tomcat's valve before any other, and a pipeline has no way to insert at its head. */
    @Override
    protected void startInternal() throws LifecycleException {
        super.startInternal();
        Pipeline pipeline = getContainer().getPipeline();
        if (!(pipeline.getFirst() instanceof PeerValve)) {
            PeerValve head = new PeerValve();
            head.setContainer(getContainer());
            head.setNext(pipeline.getFirst());
            new DirectFieldAccessor(pipeline).setPropertyValue("first", head);
        }
    }

    @Override
    public void invoke(Request request, Response response) throws IOException, ServletException {
        if (request.getHeader(ForwardedHeader.DEFAULT) != null) {
            ServletPeers.record(request);
        }
        getNext().invoke(request, response);
    }
}
