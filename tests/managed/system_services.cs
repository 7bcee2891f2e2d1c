// mcs: -r:System.Configuration.dll
// The environment, clocks, text, native memory and random numbers.
using System;
using System.Diagnostics;
using System.Globalization;
using System.Runtime.InteropServices;
using System.Security.Cryptography;
using System.Text;

[assembly: System.Reflection.AssemblyFileVersion("1.2.3.4"), System.Reflection.AssemblyProduct("Odd é")]

static class SystemServices
{
    [Serializable]
    class Saved { public int Kept = 1; [NonSerialized] public int Lost = 2; public string[] Words; }

    static void Versions()
    {
        FileVersionInfo own = FileVersionInfo.GetVersionInfo(typeof(Saved).Assembly.Location);
        Console.WriteLine("{0} {1} {2} {3}", own.FileVersion, own.FileMajorPart, own.FileBuildPart, own.ProductName);
        Console.WriteLine(FileVersionInfo.GetVersionInfo("/bin/sh").FileMajorPart);
    }

    static void Serialization()
    {
        var formatter = new System.Runtime.Serialization.Formatters.Binary.BinaryFormatter();
        var stream = new System.IO.MemoryStream();
        formatter.Serialize(stream, new Saved { Kept = 5, Words = new[] { "w" } });
        stream.Position = 0;
        var copy = (Saved)formatter.Deserialize(stream);
        Console.WriteLine("{0} {1} {2}", copy.Kept, copy.Lost, copy.Words[0]);
    }

    static string Outcome(Action action) { try { action(); return "none"; } catch (Exception e) { return e.GetType().Name; } }

    static void Variables()
    {
        int count = Environment.GetEnvironmentVariables().Count;
        Environment.SetEnvironmentVariable("TEST_É", "old");
        Environment.SetEnvironmentVariable("TEST_É", "a=ü");
        GC.Collect();
        Console.WriteLine("{0} {1} {2}", Environment.ExpandEnvironmentVariables("<%TEST_É%>"),
                          Environment.GetEnvironmentVariables().Count - count, Environment.GetEnvironmentVariable("TEST_") == null);
        Environment.SetEnvironmentVariable("TEST_É", null);
        Console.WriteLine("{0} {1}", Environment.GetEnvironmentVariables().Count - count, Environment.GetEnvironmentVariable("PATH") != null);
        Console.WriteLine("{0} {1} {2} {3} {4}", Environment.OSVersion.Platform, RuntimeInformation.IsOSPlatform(OSPlatform.Linux),
                          Environment.ProcessorCount > 0, Environment.GetCommandLineArgs().Length, Debugger.IsAttached);
    }

    static void Clocks()
    {
        string stamped = System.IO.Path.GetTempFileName();
        DateTime start = DateTime.UtcNow;
        int ticks = Environment.TickCount;
        var watch = Stopwatch.StartNew();
        System.Threading.Thread.Sleep(20);
        Console.WriteLine("{0} {1} {2}", watch.ElapsedMilliseconds >= 19, Environment.TickCount - ticks >= 19,
                          Math.Abs((System.IO.File.GetLastWriteTimeUtc(stamped) - start).TotalHours) < 1);
        System.IO.File.Delete(stamped);
        Console.WriteLine(start.ToLocalTime().ToUniversalTime() == start);
        var summer = new DateTime(2020, 7, 1, 12, 0, 0, DateTimeKind.Utc);
        Console.WriteLine(TimeZoneInfo.ConvertTimeFromUtc(summer, TimeZoneInfo.FindSystemTimeZoneById("Europe/Paris")).ToString("F"));
    }

    static void Text()
    {
        string built = new StringBuilder("inter").Append("ned").ToString();
        Console.WriteLine("{0} {1}", (object)string.Intern(built) == (object)"interned", string.IsInterned(built + "?") == null);
        string[] words = { "b", "A", "é", "a", "Z", "f" };
        Array.Sort(words);
        Console.WriteLine("{0} {1} {2}", string.Join("", words), "Straße É".ToUpper(), "hello".IndexOf("LL", StringComparison.CurrentCultureIgnoreCase));
        Console.WriteLine("{0} {1}", BitConverter.ToString(Encoding.Default.GetBytes("é😀")), CultureInfo.CurrentCulture.Name.Length);
        Console.WriteLine(Outcome(() => new CultureInfo("no-such-place")));
        Console.WriteLine("{0} {1} {2} {3}", "é".Normalize(NormalizationForm.FormD).Length, "e\u0301".Normalize(),
                          "ﬁ".Normalize(NormalizationForm.FormKC), "e\u0301".IsNormalized());
        var american = new CultureInfo("en-us");
        Console.WriteLine(string.Format(american, "{0} {1} {2:C} {2:N1} {3:P0} {4} {4:D} {4:Y}", american, american.Parent.EnglishName,
                                        -1234.5, 0.25, new DateTime(2001, 2, 3, 16, 5, 6)));
        Console.WriteLine("{0} {1}", DateTime.Parse("2/3/2001 4:05 PM", american).ToString("s"), american.CompareInfo.Compare("a", "B"));
    }

    static void NativeMemory()
    {
        IntPtr ansi = Marshal.StringToHGlobalAnsi("né"), wide = Marshal.StringToHGlobalUni("wide"), counted = Marshal.StringToBSTR("a\0b");
        Console.WriteLine("{0} {1} {2} {3} {4}", Marshal.PtrToStringAnsi(ansi), Marshal.PtrToStringAnsi(ansi, 1),
                          Marshal.PtrToStringUni(wide), Marshal.PtrToStringUni(wide, 2), Marshal.ReadInt32(counted, -4));
        Marshal.FreeHGlobal(ansi);
        Marshal.FreeHGlobal(wide);
        Marshal.FreeBSTR(counted);
        IntPtr memory = Marshal.AllocHGlobal(8);
        Marshal.Copy(new[] { 1, 2, 3 }, 1, memory, 2);
        memory = Marshal.ReAllocHGlobal(memory, (IntPtr)4000);
        var shorts = new short[5];
        Marshal.Copy(memory, shorts, 1, 4);
        Console.WriteLine("{0} {1}", string.Join(",", shorts), Marshal.ReadInt16(Marshal.UnsafeAddrOfPinnedArrayElement(shorts, 3)));
        Console.WriteLine(Outcome(() => Marshal.Copy(memory, shorts, 2, 4)).StartsWith("Argument"));
        Console.WriteLine(Outcome(() => Marshal.AllocHGlobal((IntPtr)(-1))));
        Marshal.FreeHGlobal(memory);
    }

    static void Main()
    {
        Variables();
        Clocks();
        Text();
        Versions();
        Serialization();
        Console.WriteLine(System.Configuration.ConfigurationManager.AppSettings.Count);
        NativeMemory();
        byte[] first = new byte[32], second = new byte[32];
        RandomNumberGenerator.Create().GetBytes(first);
        RandomNumberGenerator.Create().GetBytes(second);
        Console.WriteLine("{0} {1}", Convert.ToBase64String(first) != Convert.ToBase64String(second), Guid.NewGuid() != Guid.NewGuid());
        Console.WriteLine(Convert.ToBase64String(SHA256.Create().ComputeHash(Encoding.ASCII.GetBytes("abc"))));
    }
}
