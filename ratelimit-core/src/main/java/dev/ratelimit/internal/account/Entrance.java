package dev.ratelimit.internal.account;

/** Where an entry came in. */
public sealed interface Entrance permits FilterStage, Entrance.Annotated, Entrance.Work {
    /** An annotated method of one bean class. Its identity tells a further call from the first. */
    non-sealed interface Annotated extends Entrance {}

    /** Work that runs in its request's slots, and may outlast the request. */
    record Work() implements Entrance {}
}
