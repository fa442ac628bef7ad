package dev.ratelimit.internal.http;

import java.util.List;

/** Who opened the connection and what they forwarded, before any container or filter rewrote it. */
public record Peer(String address, List<String> forwardedFor) {}
