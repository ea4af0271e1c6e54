/** Spends its time in compiled code. */
public class Hot {
    static volatile double sink;

    static double hot(int n) {
        double sum = 0;
        while (n-- > 0)
            sum += Math.sqrt(n);
        return sum;
    }

    public static void main(String[] arguments) {
        for (int round = 0;; round++) {
            sink = hot(10000);
            if (round == 5000)
                System.out.println("ready");
        }
    }
}
