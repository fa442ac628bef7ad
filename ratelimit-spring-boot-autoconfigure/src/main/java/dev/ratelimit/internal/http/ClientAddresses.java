package dev.ratelimit.internal.http;

import inet.ipaddr.IPAddress;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;

/** Finds the client's address: the nearest hop that is not a trusted proxy. */
public final class ClientAddresses {

    private static final Log LOG = LogFactory.getLog(ClientAddresses.class);
    private static final int MAX_HOPS = 32;
    private static final Pattern WITH_PORT =
            Pattern.compile("\\[([^\\]]{1,64})](?::\\d{1,5})?|([\\d.]{1,15}):\\d{1,5}");

    private final Networks trustedProxies;
    private final int ipv6Prefix;
    private final AtomicBoolean warned = new AtomicBoolean();

    public ClientAddresses(Networks trustedProxies, int ipv6Prefix) {
        this.trustedProxies = trustedProxies;
        this.ipv6Prefix = ipv6Prefix;
    }

    String of(Peer peer) {
        String client = peer.address();
        if (peer.forwardedFor().isEmpty()) {
            return client;
        }
        if (trustedProxies.ranges().isEmpty() && warned.compareAndSet(false, true)) {
            LOG.warn("X-Forwarded-For is ignored, so all clients behind one proxy share its limits by address."
                    + " If this application is behind a proxy, set ratelimit.trusted-proxies.");
        }
        // From the right: each proxy appends the address that it saw, and the rest is the client's to invent.
        String chain = String.join(",", peer.forwardedFor());
        int end = chain.length();
        for (int hops = 0; hops < MAX_HOPS && end > 0 && trustedProxies.test(client); hops++) {
            int comma = chain.lastIndexOf(',', end - 1);
            String entry = chain.substring(comma + 1, end).strip();
            if (entry.isEmpty()) {
                break;
            }
            Matcher withPort = WITH_PORT.matcher(entry);
            client = withPort.matches() ? Objects.requireNonNullElse(withPort.group(1), withPort.group(2)) : entry;
            end = comma;
        }
        return client;
    }

    /** What an address is counted as: one spelling of it, or for IPv6 its network. Other text counts as itself. */
    public String keyOf(String text) {
        IPAddress address = Networks.address(text);
        if (address == null) {
            return text;
        }
        return (address.isIPv6() ? address.toPrefixBlock(ipv6Prefix) : address).toCanonicalString();
    }
}
