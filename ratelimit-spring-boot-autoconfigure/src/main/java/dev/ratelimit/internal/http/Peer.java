package dev.ratelimit.internal.http;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Who opened the connection and what they sent, before any container or filter rewrote it. */
public interface Peer {
    String UNKNOWN = "unknown";

    String address();

    /** The client that the connection's PROXY protocol header names. */
    default @Nullable String proxiedAddress() {
        return null;
    }

    /** The lines of a header, in order. */
    List<String> header(String name);
}
