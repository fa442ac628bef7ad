package dev.ratelimit.sample;

import java.util.List;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/** Limited by the rules in application.yml alone. */
@RestController
class DemoController {
    @GetMapping({"/hello", "/demo/*"})
    String hello() {
        return "Hello\n";
    }

    @RequestMapping("/repos/{name}/issues")
    List<String> issues() {
        return List.of();
    }

    @PostMapping("/token")
    String token() {
        return "Welcome\n";
    }
}
