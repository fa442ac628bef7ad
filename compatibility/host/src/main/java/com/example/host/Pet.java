package com.example.host;

/** Not serializable, so a cache in Redis can't hold it. */
public class Pet {
    public String name = "Leo";
}
