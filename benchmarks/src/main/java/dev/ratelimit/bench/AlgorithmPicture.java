package dev.ratelimit.bench;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Draws what each algorithm serves of the same traffic, by running the in-memory store on a simulated clock. */
final class AlgorithmPicture {
    private static final int SECONDS = 200;
    private static final int LEFT = 50;
    private static final int PIXELS_PER_SECOND = 4;
    private static final int ROW_PIXELS = 112;
    private static final int PLOT_PIXELS = 76;
    private static final int TOP_UNITS = 500;
    private static final Limit LIMIT = new Limit(100, 100, 60 * Limit.SECOND_MICROS, 0);

    private AlgorithmPicture() {}

    /** Two bursts around the first minute's end, then steady traffic at nearly twice the limit. */
    private static int sentAt(int second) {
        return second == 59 || second == 60 ? 100 : second >= 90 && second < 190 ? 3 : 0;
    }

    private static int[] servedBy(Algorithm algorithm) {
        AtomicLong now = new AtomicLong();
        MemoryBackend store = new MemoryBackend(now::get, MemoryBackend.DEFAULT_CAPACITY);
        Bucket bucket =
                LimitBucket.of("", "", Bucket.Kind.of(algorithm), LIMIT, 10 * Limit.SECOND_MICROS, ZoneOffset.UTC);
        int[] served = new int[SECONDS + 1];
        for (int second = 0; second < SECONDS; second++) {
            now.set(second * Limit.SECOND_MICROS);
            for (int i = 0; i < sentAt(second); i++) {
                Reading reading = store.submit(
                                Command.on(Command.Op.ACQUIRE, Caller.named("caller"), List.of(bucket), 1))
                        .join()
                        .get(0);
                served[second + (int) (reading.delayMicros() / Limit.SECOND_MICROS)] +=
                        reading.fit() == Reading.Fit.NOW ? 1 : 0;
            }
        }
        return served;
    }

    static void draw(Path file) throws IOException {
        int height = 44 + ROW_PIXELS * Algorithm.values().length + 10;
        StringBuilder svg = new StringBuilder("<svg xmlns='http://www.w3.org/2000/svg' width='900' height='" + height
                        + "' font-family='sans-serif' font-size='12' fill='#59636e'>\n")
                .append("<rect width='100%' height='100%' fill='#fff'/>\n")
                .append(
                        text(
                                LEFT,
                                22,
                                "font-size='14' fill='#1f2328'",
                                "Running totals at 100/min: <tspan fill='#818b98'>requests sent</tspan> and <tspan fill='#0969da'>requests served</tspan>"));
        int base = 20;
        for (Algorithm algorithm : Algorithm.values()) {
            base += ROW_PIXELS;
            int[] served = servedBy(algorithm);
            for (int second = 0; second < SECONDS; second += 60) {
                int x = LEFT + second * PIXELS_PER_SECOND;
                svg.append("<path d='M" + x + " " + base + "v-" + PLOT_PIXELS + "' stroke='#d1d9e0'/>\n")
                        .append(text(x, base + 14, "text-anchor='middle'", second / 60 + ":00"));
            }
            svg.append(area(base, AlgorithmPicture::sentAt, "#e1e5ea"))
                    .append(area(base, second -> served[second], "#0969da"))
                    .append(text(
                            LEFT + 8,
                            base - 58,
                            "font-size='14' font-weight='bold' fill='#1f2328'",
                            Text.spell(algorithm)))
                    .append(text(
                            LEFT + 8,
                            base - 40,
                            "",
                            "Serves " + served[59] + " at 0:59, and " + served[60] + " at 1:00"))
                    .append(total(
                            base,
                            IntStream.range(0, SECONDS)
                                    .map(AlgorithmPicture::sentAt)
                                    .sum(),
                            ""))
                    .append(total(base, IntStream.of(served).sum(), "fill='#0969da'"));
        }
        Files.writeString(file, svg.append("</svg>\n"));
    }

    private static String total(int base, int units, String attributes) {
        return text(
                LEFT + SECONDS * PIXELS_PER_SECOND + 6,
                base + 4 - units * PLOT_PIXELS / TOP_UNITS,
                attributes,
                "" + units);
    }

    private static String area(int base, IntUnaryOperator unitsAt, String colour) {
        StringBuilder path = new StringBuilder("<path fill='" + colour + "' d='M" + LEFT + " " + base);
        for (int second = 0; second < SECONDS; second++) {
            path.append(String.format(
                    Locale.ROOT,
                    "v-%.2fh%d",
                    (double) unitsAt.applyAsInt(second) * PLOT_PIXELS / TOP_UNITS,
                    PIXELS_PER_SECOND));
        }
        return path + "V" + base + "z'/>\n";
    }

    private static String text(int x, int y, String attributes, String content) {
        return "<text x='" + x + "' y='" + y + "' " + attributes + ">" + content + "</text>\n";
    }
}
