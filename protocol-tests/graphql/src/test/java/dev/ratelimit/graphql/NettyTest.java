package dev.ratelimit.graphql;

import dev.ratelimit.testing.Server;

class NettyTest extends ServerContract {
    @Override
    Server server() {
        return Server.NETTY;
    }
}
