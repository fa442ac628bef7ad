/** Tests of the entrance for GraphQL. */
@NullMarked
package dev.ratelimit.graphql;

import org.jspecify.annotations.NullMarked;
