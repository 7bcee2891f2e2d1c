// Prints what Microsoft's TraceEvent finds in a nettrace file, as one JSON array a line.
using System;
using System.Collections.Generic;
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;

static class ReadTrace
{
    static void Print(params object[] fields) => Console.WriteLine(JsonSerializer.Serialize(fields));

    static void PrintMethod(string kind, MethodLoadUnloadVerboseTraceData e) =>
        Print(kind, e.MethodNamespace, e.MethodName, e.MethodStartAddress, e.MethodSize, e.ThreadID,
              e.OptimizationTier.ToString());

    static void Main(string[] args)
    {
        using var source = new EventPipeEventSource(args[0]);
        source.Dynamic.All += e => {
            if (e.EventName == "EventCounters")
                Print("counter", e.ProviderName, ((IDictionary<string, object>)e.PayloadValue(0))["Payload"]);
        };
        source.Clr.MethodLoadVerbose += e => PrintMethod("load", e);
        source.Clr.MethodUnloadVerbose += e => PrintMethod("unload", e);
        new ClrRundownTraceEventParser(source).MethodDCStopVerbose += e => PrintMethod("rundown", e);
        source.Process();
        Print("lost", source.EventsLost);
    }
}
