/** The entrance for GraphQL. Not API. */
@NullMarked
package dev.ratelimit.internal.graphql;

import org.jspecify.annotations.NullMarked;
