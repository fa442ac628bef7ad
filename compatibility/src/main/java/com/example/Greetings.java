package com.example;

import dev.ratelimit.RateLimited;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class Greetings {
    @GetMapping("/api")
    public String filtered() {
        return "ok";
    }

    @GetMapping("/annotated")
    @RateLimited(limit = "1/day", key = "#name")
    public String annotated(@RequestParam String name) {
        return "ok";
    }
}
