package dev.ratelimit.internal.http;

import inet.ipaddr.IPAddress;
import inet.ipaddr.ipv4.IPv4Address;
import inet.ipaddr.ipv6.IPv6Address;
import java.util.List;

/** IPv6 addresses that stand for an IPv4 client. Counted by network, they would merge clients or multiply one. */
final class Tunnels {
    // NAT64's well-known prefix, and its local one in the usual layout.
    private static final Networks TRANSLATED =
            Networks.parse(List.of("64:ff9b::/96", "64:ff9b:1::/96", "::ffff:0:0:0/96"));

    private Tunnels() {}

    static IPAddress unwrap(IPv6Address address) {
        if (address.is6To4()) {
            return address.get6To4IPv4Address();
        }
        if (address.isTeredo()) {
            return new IPv4Address(~address.getEmbeddedIPv4Address().intValue());
        }
        return TRANSLATED.contains(address) ? address.getEmbeddedIPv4Address() : address;
    }
}
