package dev.ratelimit.bench;

import com.google.errorprone.annotations.FormatMethod;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.web.util.HtmlUtils;

/** Draws the manual's charts as SVG. */
final class Charts {
    private static final int WIDTH = 760;
    private static final int PANEL_HEIGHT = 140;
    private static final int BAR_HEIGHT = 26;

    /** Values at even steps of time. */
    record Line(String title, List<Double> values) {}

    private Charts() {}

    /** One panel for each line, over the same seconds. */
    static void lines(Path file, int seconds, List<Line> lines) throws IOException {
        StringBuilder shapes = new StringBuilder();
        for (int panel = 0; panel < lines.size(); panel++) {
            double[] values = lines.get(panel).values().stream()
                    .mapToDouble(Double::doubleValue)
                    .toArray();
            double top = Math.ceil(Arrays.stream(values).max().orElse(1) / 50) * 50;
            double base = (panel + 1) * PANEL_HEIGHT - 12;
            shapes.append(text(50, base - 108, "start", lines.get(panel).title()));
            for (int half = 0; half <= 2; half++) {
                shapes.append(format("<path d='M50 %.0fH740' stroke='#d1d9e0'/>", base - 50 * half))
                        .append(text(44, base - 50 * half + 4, "end", format("%.0f", top * half / 2)));
            }
            shapes.append(IntStream.range(0, values.length)
                    .mapToObj(i ->
                            format("%.0f,%.0f", 50 + 690 * (i + 0.5) / values.length, base - 100 * values[i] / top))
                    .collect(Collectors.joining(
                            " ", "<polyline fill='none' stroke='#0969da' stroke-width='2' points='", "'/>\n")));
        }
        for (int second = 0; second <= seconds; second += 5) {
            shapes.append(
                    text(50 + 690.0 * second / seconds, lines.size() * PANEL_HEIGHT + 6, "middle", second + " s"));
        }
        write(file, lines.size() * PANEL_HEIGHT + 16, shapes);
    }

    /** The first bar is ours. */
    static void bars(Path file, String title, Map<String, Double> values) throws IOException {
        StringBuilder shapes = new StringBuilder(text(170, 20, "start", title));
        double top = Collections.max(values.values());
        int y = 32;
        for (Map.Entry<String, Double> bar : values.entrySet()) {
            double width = 510 * bar.getValue() / top;
            shapes.append(text(162, y + 15, "end", bar.getKey()))
                    .append(format(
                            "<rect x='170' y='%d' width='%.0f' height='20' fill='%s'/>",
                            y, width, y == 32 ? "#0969da" : "#afb8c1"))
                    .append(text(176 + width, y + 15, "start", format("%,.0f", bar.getValue())));
            y += BAR_HEIGHT;
        }
        write(file, y + 6, shapes);
    }

    private static String text(double x, double y, String anchor, String text) {
        return format(
                "<text x='%.0f' y='%.0f' text-anchor='%s'>%s</text>\n",
                x, y, anchor, HtmlUtils.htmlEscape(text, "UTF-8"));
    }

    @FormatMethod
    private static String format(String pattern, Object... values) {
        return String.format(Locale.ROOT, pattern, values);
    }

    private static void write(Path file, int height, CharSequence shapes) throws IOException {
        Files.writeString(
                file,
                format(
                        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13' fill='#1f2328'>\n<rect width='100%%' height='100%%' fill='#fff'/>\n%s</svg>\n",
                        WIDTH, height, shapes));
    }
}
