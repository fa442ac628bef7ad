/** Reads and checks a rule's settings, from a map in the names of the YAML. Not API. */
@NullMarked
package dev.ratelimit.internal.config;

import org.jspecify.annotations.NullMarked;
