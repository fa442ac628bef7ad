/** The entrance for gRPC. Not API. */
@NullMarked
package dev.ratelimit.internal.grpc;

import org.jspecify.annotations.NullMarked;
