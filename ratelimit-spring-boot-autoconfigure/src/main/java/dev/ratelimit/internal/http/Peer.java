package dev.ratelimit.internal.http;

import java.util.List;

/** Who opened the connection and what they sent, before any container or filter rewrote it. */
public interface Peer {
    String address();

    /** The lines of a header, in order. */
    List<String> header(String name);
}
