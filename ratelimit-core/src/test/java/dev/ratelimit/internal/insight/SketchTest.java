package dev.ratelimit.internal.insight;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.store.ObservedCaller;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SketchTest {

    private static ObservedCaller caller(int number) {
        return new ObservedCaller(Digests.of("" + number, Digests.CALLER_CHARS), () -> null, "", false, List.of());
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2})
    void everyCountIsWithinItsErrorThroughThinningStoringAndAdding(int offset) {
        Random random = new Random(Integer.getInteger("seed", 0) + offset);
        Map<String, long[]> real = new HashMap<>();
        Traffic sum = new Traffic(0);
        for (int node = 0; node < 6; node++) {
            Traffic own = new Traffic(0);
            for (int i = 0; i < 10_000; i++) {
                ObservedCaller caller = caller((int) Math.pow(20_000, random.nextDouble()));
                boolean refused = random.nextInt(4) == 0;
                long cost = node % 2 == 0 || i < 5_000 ? 1 : random.nextInt(50);
                own.count(caller, refused ? Row.Reason.LIMIT : null, cost, 0, i, 256);
                long[] counts = real.computeIfAbsent(caller.digest(), digest -> new long[3]);
                counts[0]++;
                counts[1] += cost;
                counts[2] += refused ? 1 : 0;
                assertThat(own.byRequests.rows().size()).isLessThanOrEqualTo(256);
            }
            sum.add(Traffic.read(own.shrinkTo(64).bytes())).shrinkTo(100);
        }
        assertThat(sum.totals.requests()).isEqualTo(60_000);
        List<Sketch> sketches = List.of(sum.byRequests, sum.byUnits(), sum.byRefusals);
        real.forEach((digest, counts) -> IntStream.range(0, 3).forEach(i -> {
            Row row = sketches.get(i).find(digest);
            long seen = row == null ? 0 : i == 1 ? row.askedUnits() : row.requests();
            assertThat(counts[i]).isBetween(seen, seen + sketches.get(i).errorOf(digest));
        }));
        assertThat(sum.byRequests.find(caller(1).digest())).isNotNull();
    }

    @Test
    void bytesThatAreNoSummaryAreLeftOut() {
        assertThat(Traffic.read(new byte[] {1, 2, 3})).isNull();
    }
}
