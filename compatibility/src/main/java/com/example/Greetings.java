package com.example;

import dev.ratelimit.RateLimited;
import java.io.IOException;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.WebAsyncTask;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;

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

    @GetMapping("/task")
    @RateLimited(limit = "2/day", settle = "#result.length()")
    public WebAsyncTask<String> task() {
        return new WebAsyncTask<>(() -> "ok");
    }

    @GetMapping("/events")
    @RateLimited(limit = "9/day", settle = "#result?.length() ?: 0")
    public SseEmitter events() throws IOException {
        SseEmitter events = new SseEmitter();
        events.send("ok");
        events.complete();
        return events;
    }
}
