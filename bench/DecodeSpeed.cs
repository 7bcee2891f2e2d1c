// Decodes a nettrace file with TraceEvent, fetching every field that the stream describes.
// Prints events, values and the best seconds of ten passes, by which time the code is warm.
// A second argument sets the number of passes.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using Microsoft.Diagnostics.Tracing;

static class DecodeSpeed
{
    static long Count(object value)
    {
        if (value is not IDictionary<string, object> members) return 1;
        long count = 0;
        foreach (var member in members) count += Count(member.Value);
        return count;
    }

    static void Main(string[] args)
    {
        long events = 0, values = 0;
        double best = double.MaxValue;
        for (int pass = 0; pass < (args.Length > 1 ? int.Parse(args[1]) : 10); pass++)
        {
            var clock = Stopwatch.StartNew();
            events = values = 0;
            using var source = new EventPipeEventSource(args[0]);
            source.Dynamic.All += e =>
            {
                events++;
                for (int i = 0; i < e.PayloadNames.Length; i++) values += Count(e.PayloadValue(i));
            };
            source.Process();
            best = Math.Min(best, clock.Elapsed.TotalSeconds);
        }
        Console.WriteLine(FormattableString.Invariant($"{events} {values} {best}"));
    }
}
