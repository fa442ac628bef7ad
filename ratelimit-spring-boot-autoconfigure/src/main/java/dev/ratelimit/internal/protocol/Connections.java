package dev.ratelimit.internal.protocol;

import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Login;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.Peer;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.rule.KeySource;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.security.Principal;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Says who is at the other end of a connection. */
public record Connections(ClientAddresses addresses, KeyBeans beans) {

    private record Remote(String address, Function<String, List<String>> headers) implements Peer {
        @Override
        public List<String> header(String name) {
            return headers.apply(name);
        }
    }

    /** {@code headers} gives the lines of one, by which a trusted proxy names the client. */
    public CallerContext of(
            String protocol,
            @Nullable SocketAddress remote,
            Function<String, List<String>> headers,
            @Nullable Principal principal) {
        Peer peer = new Remote(
                remote instanceof InetSocketAddress socket && socket.getAddress() != null
                        ? socket.getAddress().getHostAddress()
                        : Peer.UNKNOWN,
                headers);
        Login login = principal == null ? Login.NONE : Principals.loginOf(principal);
        return new CallerContext() {
            @Override
            public @Nullable String valueOf(KeySource source) {
                return switch (source.type()) {
                    case IP -> addresses.keyOf(Objects.requireNonNullElse(address(), peer.address()));
                    case USER -> login.name();
                    case CLAIM -> Objects.toString(login.claims().get(source.name()), null);
                    case BEAN -> beans.resolve(source.name(), login.principal(), "over " + protocol);
                    default -> null;
                };
            }

            @Override
            public @Nullable String address() {
                return addresses.of(peer);
            }

            @Override
            public Set<String> authorities() {
                return login.authorities();
            }
        };
    }
}
