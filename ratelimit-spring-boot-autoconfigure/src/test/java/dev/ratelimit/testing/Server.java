package dev.ratelimit.testing;

/** For tests that must pass on both servlet containers. */
public enum Server {
    TOMCAT("org.springframework.boot.jetty.autoconfigure.servlet.JettyServletWebServerAutoConfiguration"),
    JETTY("org.springframework.boot.tomcat.autoconfigure.servlet.TomcatServletWebServerAutoConfiguration");

    /** The auto-configuration of the other one. */
    final String excluded;

    Server(String excluded) {
        this.excluded = excluded;
    }
}
