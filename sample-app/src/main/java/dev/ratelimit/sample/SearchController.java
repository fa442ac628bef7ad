package dev.ratelimit.sample;

import dev.ratelimit.RateLimited;
import java.util.List;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
class SearchController {
    @GetMapping("/search")
    @RateLimited(limit = "${search.limit:2/min}", key = "ip")
    public List<String> search() {
        return List.of();
    }
}
