package dev.ratelimit.internal.http;

import java.util.List;
import org.springframework.http.server.PathContainer;

/** A request's method and path, as its web stack reports them. Two that are equal match the same rules. */
public interface HttpPath {
    String method();

    /** The whole path as it was sent, without the query. */
    String uri();

    /**
     * Each way in which whatever serves the request may read its path, as its forms with and without a servlet's
     * prefix. The first is the path as it was sent.
     */
    List<List<PathContainer>> spellings();
}
