// Appended to each program in this folder. A program's argument, if any, picks the cases that begin with it.
static class Measure
{
    const double Seconds = 0.1;

    // Prints the name and the nanoseconds of one turn. `run` takes a number of turns; the shorter tries warm it up.
    public static void Case(string name, System.Action<int> run)
    {
        var arguments = System.Environment.GetCommandLineArgs();
        if (arguments.Length > 1 && !name.StartsWith(arguments[1], System.StringComparison.Ordinal))
            return;
        run(1);
        for (int turns = 1;; turns *= 2) {
            var watch = System.Diagnostics.Stopwatch.StartNew();
            run(turns);
            double seconds = watch.Elapsed.TotalSeconds;
            if (seconds < Seconds / 2 && turns < 1 << 30)
                continue;
            System.Console.WriteLine(System.FormattableString.Invariant($"{name}\t{seconds * 1e9 / turns}"));
            return;
        }
    }

    static long sum;

    // The same for work that has a result, which is kept so that the work cannot be left out.
    public static void Sum(string name, System.Func<int, long> run) => Case(name, turns => sum += run(turns));

    // The same for one turn, which takes its number. A call to a delegate is part of the time.
    public static void Each(string name, System.Func<int, long> turn) =>
        Case(name, turns => { for (int i = 0; i < turns; i++) sum += turn(i); });
}
