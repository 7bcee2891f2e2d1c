// Child processes, and what a program can learn about its own.
using System;
using System.ComponentModel;
using System.Diagnostics;

static class Processes
{
    static Process Shell(string arguments, Action<ProcessStartInfo> change = null)
    {
        var info = new ProcessStartInfo("sh", arguments) { UseShellExecute = false, RedirectStandardInput = true,
                                                          RedirectStandardOutput = true, RedirectStandardError = true };
        change?.Invoke(info);
        return Process.Start(info);
    }

    static void Finish(Process child)
    {
        child.StandardInput.Close();
        string text = child.StandardOutput.ReadToEnd() + child.StandardError.ReadToEnd();
        child.WaitForExit();
        Console.WriteLine("{0} {1} {2}", text.Replace('\n', '|'), child.HasExited, child.ExitCode);
        child.Dispose();
    }

    static void Main()
    {
        Process child = Shell("-c 'cat; printf \"<%s>\" \"$@\" >&2; exit 3' name  \"two words\" '' a\\\"b $HOME");
        child.StandardInput.WriteLine("typed");
        Finish(child);
        Environment.SetEnvironmentVariable("INHERITED", "yes");
        Finish(Shell("-c \"echo $INHERITED\""));
        Finish(Shell("-c \"echo $GIVEN; pwd\"", info => { info.EnvironmentVariables["GIVEN"] = "é"; info.WorkingDirectory = "/"; }));

        child = Shell("-c \"read line\"");
        Console.WriteLine("{0} {1} {2}", child.WaitForExit(10), child.HasExited, Process.GetProcessById(child.Id).Id == child.Id);
        child.Kill();
        child.WaitForExit();
        Finish(child);

        child = Shell("-c \"echo one; echo two\"");
        child.OutputDataReceived += (_, e) => Console.Write(e.Data ?? "\n");
        child.BeginOutputReadLine();
        child.WaitForExit();

        child = Process.Start("true");
        child.WaitForExit();
        Console.WriteLine(child.ExitCode);
        try { Process.Start(new ProcessStartInfo("/no/such/program") { UseShellExecute = false }); }
        catch (Win32Exception e) { Console.WriteLine(e.NativeErrorCode); }

        Process self = Process.GetCurrentProcess();
        Console.WriteLine("{0} {1} {2} {3}", self.ProcessName, self.HasExited, self.WorkingSet64 > 1 << 20, self.TotalProcessorTime.TotalHours < 1);
        Console.WriteLine(System.IO.File.Exists(self.MainModule.FileName));
    }
}
