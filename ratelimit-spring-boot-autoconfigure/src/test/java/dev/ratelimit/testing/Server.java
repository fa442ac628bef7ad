package dev.ratelimit.testing;

import org.springframework.boot.WebApplicationType;

/** For tests that must pass on several web servers. */
public enum Server {
    TOMCAT(Server.JETTY_SERVLET),
    JETTY(Server.TOMCAT_SERVLET),
    /** WebFlux. */
    NETTY(
            "org.springframework.boot.tomcat.autoconfigure.reactive.TomcatReactiveWebServerAutoConfiguration,"
                    + "org.springframework.boot.jetty.autoconfigure.reactive.JettyReactiveWebServerAutoConfiguration,"
                    + "org.springframework.boot.tomcat.autoconfigure.actuate.web.server.TomcatReactiveManagementContextAutoConfiguration,"
                    + "org.springframework.boot.jetty.autoconfigure.actuate.web.server.JettyReactiveManagementContextAutoConfiguration");

    private static final String JETTY_SERVLET =
            "org.springframework.boot.jetty.autoconfigure.servlet.JettyServletWebServerAutoConfiguration,"
                    + "org.springframework.boot.jetty.autoconfigure.actuate.web.server.JettyServletManagementContextAutoConfiguration";
    private static final String TOMCAT_SERVLET =
            "org.springframework.boot.tomcat.autoconfigure.servlet.TomcatServletWebServerAutoConfiguration";

    /** The auto-configurations of the others. */
    final String excluded;

    Server(String excluded) {
        this.excluded = excluded;
    }

    WebApplicationType type() {
        return this == NETTY ? WebApplicationType.REACTIVE : WebApplicationType.SERVLET;
    }
}
