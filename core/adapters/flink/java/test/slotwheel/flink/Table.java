package slotwheel.flink;

import java.util.Arrays;
import java.util.Locale;

/** The rows that the benchmarks print. */
final class Table {
    private Table() {}

    static String heading(String target) {
        return row("", "Flink", "slotwheel", "ratio", target);
    }

    /** A target of zero is none. */
    static String ratio(String name, double stock, double ours, int target) {
        double ratio = stock / ours;
        return row(name, format("%,.0f", stock), format("%,.0f", ours),
                format(ratio < 100 ? "%.2fx" : "%,.0fx", ratio),
                target == 0 ? "" : verdict(target + "x", ratio >= target));
    }

    static String row(String name, String stock, String ours, String ratio, String target) {
        return String.format("%-36s %14s %14s %10s  %s%n", name, stock, ours, ratio, target);
    }

    static String verdict(String target, boolean isMet) {
        return target + (isMet ? ", met" : ", missed");
    }

    static String format(String pattern, double number) {
        return String.format(Locale.ROOT, pattern, number);
    }

    static double median(double[] samples) {
        Arrays.sort(samples);
        return samples[samples.length / 2];
    }
}
