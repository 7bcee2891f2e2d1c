// Listens to its own EventCounters once a second, as an application's telemetry does, and prints each
// round's interval. It also starts short-lived threads that collect garbage.
using System;
using System.Collections.Generic;
using System.Diagnostics.Tracing;
using System.Threading;

sealed class Listener : EventListener
{
    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name == "System.Runtime")
            EnableEvents(source, EventLevel.Informational, EventKeywords.None,
                new Dictionary<string, string> { ["EventCounterIntervalSec"] = "1" });
    }

    protected override void OnEventWritten(EventWrittenEventArgs written)
    {
        if (written.EventName == "EventCounters" && written.Payload[0] is IDictionary<string, object> counter
            && (string)counter["Name"] == "working-set")
            Console.WriteLine(counter["Series"]);
    }

    static void Main()
    {
        using var listener = new Listener();
        for (;;)
        {
            new Thread(() => GC.Collect(0)).Start();
            Thread.Sleep(10);
        }
    }
}
