package dev.ratelimit.internal.http;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.internal.rule.Text;
import inet.ipaddr.IPAddress;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** Finds the client's address: the nearest hop that is not a trusted proxy. */
public final class ClientAddresses {
    private static final Log LOG = LogFactory.getLog(ClientAddresses.class);
    private static final List<String> WELL_KNOWN_HEADERS = List.of(
            ForwardedHeader.DEFAULT,
            "Forwarded",
            "CF-Connecting-IP",
            "True-Client-IP",
            "Fastly-Client-IP",
            "X-Real-IP");
    private static final String CONSEQUENCE = " So all clients behind that proxy share its limits by address. ";

    private final Networks trustedProxies;
    private final ForwardedHeader header;
    private final int ipv6Prefix;
    private final AtomicBoolean warned = new AtomicBoolean();
    private final LoadingCache<String, String> keys = Caffeine.newBuilder()
            .maximumSize(Networks.CACHE_CAPACITY)
            .executor(Runnable::run)
            .build(this::readKey);

    public ClientAddresses(Networks trustedProxies, ForwardedHeader header, int ipv6Prefix) {
        this.trustedProxies = trustedProxies;
        this.header = header;
        this.ipv6Prefix = ipv6Prefix;
    }

    public String headerName() {
        return header.name();
    }

    /** Null if a trusted proxy's header can't be read. Such a client must not pass for the proxy, which may be exempt. */
    @Nullable
    String of(Peer peer) {
        String client = peer.address();
        List<String> lines = peer.header(header.name());
        if (lines.isEmpty() || !trustedProxies.test(client)) {
            warnOfIgnoredHeader(peer, !lines.isEmpty());
            return client;
        }
        // Each proxy appends the address that it saw, and the rest is the client's to invent.
        String nearest = null;
        for (String hop : header.hops(lines)) {
            if (Networks.address(hop) == null) {
                return null;
            }
            nearest = hop;
            if (!trustedProxies.test(hop)) {
                break;
            }
        }
        return nearest;
    }

    private void warnOfIgnoredHeader(Peer peer, boolean hasOurs) {
        if (warned.get()) {
            return;
        }
        String sent = hasOurs ? header.name() : null;
        for (int i = 0; sent == null && i < WELL_KNOWN_HEADERS.size(); i++) {
            sent = peer.header(WELL_KNOWN_HEADERS.get(i)).isEmpty() ? null : WELL_KNOWN_HEADERS.get(i);
        }
        if (sent != null && warned.compareAndSet(false, true)) {
            LOG.warn("The header " + sent + " from " + Text.quote(peer.address()) + " is ignored." + CONSEQUENCE
                    + "If it is your proxy,"
                    + (trustedProxies.test(peer.address())
                            ? ""
                            : " add it to ratelimit.trusted-proxies" + (hasOurs ? "" : " and"))
                    + (hasOurs ? "" : " set ratelimit.forwarded-header=" + sent) + ". This is logged once.");
        }
    }

    /** What an address is counted as: one spelling of it, or for IPv6 its network. Other text counts as itself. */
    public String keyOf(String text) {
        return text.length() > Networks.MAX_ADDRESS_CHARS ? text : keys.get(text);
    }

    private String readKey(String text) {
        IPAddress parsed = Networks.address(text);
        if (parsed == null) {
            return text;
        }
        IPAddress address = parsed.isIPv6() ? Tunnels.unwrap(parsed.toIPv6()) : parsed;
        return (address.isIPv6() ? address.toPrefixBlock(ipv6Prefix) : address).toCanonicalString();
    }
}
