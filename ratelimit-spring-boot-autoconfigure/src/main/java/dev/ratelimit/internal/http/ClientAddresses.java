package dev.ratelimit.internal.http;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.MissingValueWarning;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.AccessList;
import inet.ipaddr.IPAddress;
import inet.ipaddr.ipv4.IPv4Address;
import inet.ipaddr.ipv6.IPv6Address;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Finds the client's address: the nearest hop that is not a trusted proxy. */
public final class ClientAddresses implements AccessList.Networks {
    private static final List<String> WELL_KNOWN_HEADERS = List.of(
            ForwardedHeader.DEFAULT,
            "Forwarded",
            "CF-Connecting-IP",
            "True-Client-IP",
            "Fastly-Client-IP",
            "X-Real-IP");
    // NAT64's well-known prefix, and its local one in the usual layout.
    private static final Networks TRANSLATED =
            Networks.parse(List.of("64:ff9b::/96", "64:ff9b:1::/96", "::ffff:0:0:0/96"));
    private static final String SUBJECT = "the proxies";
    private static final String CONSEQUENCE = " So all clients behind that proxy share its limits by address. ";

    private record Prefix(String address, int bits) {}

    private final Networks trustedProxies;
    private final ForwardedHeader header;
    private final int ipv6Prefix;
    private final Warnings warnings;
    private final MissingValueWarning silentProxy;
    private final AtomicBoolean warned = new AtomicBoolean();
    private final LoadingCache<String, String> keys = Caffeine.newBuilder()
            .maximumSize(Networks.CACHE_CAPACITY)
            .executor(Runnable::run)
            .build(this::readKey);

    private final LoadingCache<Prefix, String> networks = Caffeine.newBuilder()
            .maximumSize(Networks.CACHE_CAPACITY)
            .executor(Runnable::run)
            .build(ClientAddresses::readNetwork);

    public ClientAddresses(Networks trustedProxies, ForwardedHeader header, int ipv6Prefix, Warnings warnings) {
        this.warnings = warnings;
        this.silentProxy = new MissingValueWarning(warnings, SUBJECT, "silent");
        this.trustedProxies = trustedProxies;
        this.header = header;
        this.ipv6Prefix = ipv6Prefix;
    }

    public String headerName() {
        return header.name();
    }

    /** Null if a trusted proxy's header can't be read. Such a client must not pass for the proxy, which may be exempt. */
    public @Nullable String of(Peer peer) {
        String client = peer.address();
        String proxied = peer.proxiedAddress();
        if (proxied != null && trustedProxies.test(client)) {
            client = proxied;
        } else if (proxied != null) {
            warnings.raise(
                    SUBJECT,
                    "PROXY",
                    () -> "The PROXY protocol header from " + Text.quote(peer.address()) + " is ignored." + CONSEQUENCE
                            + "If it is your proxy, add it to ratelimit.trusted-proxies.");
        }
        List<String> lines = peer.header(header.name());
        boolean isTrusted = trustedProxies.test(client);
        if (lines.isEmpty() || !isTrusted) {
            if (proxied == null) {
                warnOfNoClient(peer, !lines.isEmpty(), isTrusted);
            }
            return client;
        }
        silentProxy.valueSeen();
        String nearest = nearestClient(header.hops(lines));
        if (nearest == null) {
            warnings.raise(
                    SUBJECT,
                    "unreadable",
                    () -> "A trusted proxy has sent a " + header.name() + " header that names no"
                            + " client's address. Such requests share the proxy's limits by address. Have the proxy append the address that it sees.");
        }
        return nearest;
    }

    /** Each proxy appends the address that it saw, and the rest is the client's to invent. */
    private @Nullable String nearestClient(List<String> hops) {
        String nearest = null;
        for (String hop : hops) {
            if (!isAddress(hop)) {
                return null;
            }
            nearest = hop;
            if (!trustedProxies.test(hop)) {
                break;
            }
        }
        return nearest;
    }

    public static boolean isAddress(String text) {
        return Networks.canonicalIpv4(text) >= 0 || Networks.address(text) != null;
    }

    private void warnOfNoClient(Peer peer, boolean hasOurs, boolean isTrusted) {
        if (warned.get()) {
            return;
        }
        String sent = hasOurs ? header.name() : null;
        for (int i = 0; sent == null && i < WELL_KNOWN_HEADERS.size(); i++) {
            sent = peer.header(WELL_KNOWN_HEADERS.get(i)).isEmpty() ? null : WELL_KNOWN_HEADERS.get(i);
        }
        if (sent != null && warned.compareAndSet(false, true)) {
            String text = "The header " + sent + " from " + Text.quote(peer.address()) + " is ignored." + CONSEQUENCE
                    + "If it is your proxy,"
                    + (isTrusted ? "" : " add it to ratelimit.trusted-proxies" + (hasOurs ? "" : " and"))
                    + (hasOurs ? "" : " set ratelimit.forwarded-header=" + sent) + ".";
            warnings.raise(SUBJECT, "ignored", () -> text);
        } else if (isTrusted) {
            silentProxy.missed(() ->
                    "The first " + MissingValueWarning.CALLS + " requests from trusted proxies had no " + header.name()
                            + " header." + CONSEQUENCE + "Have it send one, or set ratelimit.forwarded-header.");
        } else if (peer.address().equals(Peer.UNKNOWN)) {
            warnings.raise(
                    SUBJECT,
                    "unknown",
                    () -> "Requests come with no address, as over a Unix socket, so all share one"
                            + " limit by address. Count by the header in which your proxy names the client, as in key: header:X-Real-IP.");
        }
    }

    /** What an address is counted as: one spelling of it, or for IPv6 its network. Other text counts as itself. */
    public String keyOf(String text) {
        return text.length() > Networks.MAX_ADDRESS_CHARS || Networks.canonicalIpv4(text) >= 0 ? text : keys.get(text);
    }

    /** The range of so many bits that the address is in. Other text counts as itself. */
    @Override
    public String of(String address, int prefixBits) {
        return address.length() > Networks.MAX_ADDRESS_CHARS ? address : networks.get(new Prefix(address, prefixBits));
    }

    @Override
    public long leadingBits(String text) {
        long ipv4 = Networks.canonicalIpv4(text);
        IPAddress address = ipv4 >= 0 ? null : clientAt(text);
        if (address instanceof IPv6Address ipv6) {
            return ByteBuffer.wrap(ipv6.getBytes()).getLong();
        }
        return (address instanceof IPv4Address embedded ? embedded.longValue() : ipv4) << Integer.SIZE;
    }

    private static String readNetwork(Prefix prefix) {
        IPAddress address = clientAt(prefix.address());
        return address == null || prefix.bits() > address.getBitCount()
                ? prefix.address()
                : address.toPrefixBlock(prefix.bits()).toCanonicalString();
    }

    /** A range as {@link #of(String, int)} spells it. */
    public static String rangeOf(String text) {
        Networks range = Networks.parse(List.of(text));
        if (range.hasEveryAddress()) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is every address.", "Override the rule's limit or mode.");
        }
        return range.ranges().get(0).toCanonicalString();
    }

    private String readKey(String text) {
        IPAddress address = clientAt(text);
        return address == null
                ? text
                : (address.isIPv6() ? address.toPrefixBlock(ipv6Prefix) : address).toCanonicalString();
    }

    /**
     * Null if the text is no address. An IPv6 address that stands for an IPv4 client gives that client's, since counting
     * it by network would merge clients or multiply one.
     */
    private static @Nullable IPAddress clientAt(String text) {
        IPAddress parsed = Networks.address(text);
        if (!(parsed instanceof IPv6Address address)) {
            return parsed;
        }
        if (address.is6To4()) {
            return address.get6To4IPv4Address();
        }
        if (address.isTeredo()) {
            return new IPv4Address(~address.getEmbeddedIPv4Address().intValue());
        }
        return TRANSLATED.contains(address) ? address.getEmbeddedIPv4Address() : address;
    }
}
