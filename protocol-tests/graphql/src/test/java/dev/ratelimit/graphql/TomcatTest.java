package dev.ratelimit.graphql;

import dev.ratelimit.testing.Server;

class TomcatTest extends ServerContract {
    @Override
    Server server() {
        return Server.TOMCAT;
    }
}
