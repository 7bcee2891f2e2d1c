// mcs: -r:System.Core.dll
// Files, folders, pipes, mapped files and compressed streams, and the exception that each failure gives.
using System;
using System.IO;
using System.IO.Compression;
using System.IO.MemoryMappedFiles;
using System.IO.Pipes;
using System.Linq;

static class Files
{
    static void Fails(string what, Action action)
    {
        try { action(); Console.WriteLine(what + ": no exception"); }
        catch (Exception e) { Console.WriteLine(what + ": " + e.GetType().Name); }
    }

    static void Streams()
    {
        File.WriteAllText("naïve €.txt", "a much longer text");
        File.WriteAllText("naïve €.txt", "one\n");
        File.AppendAllText("naïve €.txt", "twö\n");
        Console.WriteLine(string.Join("|", File.ReadAllLines("naïve €.txt")));
        using (var stream = new FileStream("data", FileMode.CreateNew, FileAccess.ReadWrite, FileShare.None)) {
            stream.Position = 5000000000;
            stream.WriteByte(7);
            stream.Flush(true);
            stream.Seek(-1, SeekOrigin.End);
            Console.WriteLine("{0} {1} {2}", stream.Length, stream.ReadByte(), stream.ReadByte());
            stream.SetLength(3);
            stream.Lock(0, 2);
            stream.Unlock(0, 2);
            Fails("not shared", () => File.Create("data"));
        }
        Fails("copy onto itself", () => File.Copy("data", "./data", true));
        Console.WriteLine(new FileInfo("data").Length);
        using (File.Create("brief", 10, FileOptions.DeleteOnClose))
            Console.WriteLine(File.Exists("brief"));
        Console.WriteLine(File.Exists("brief"));
        Fails("missing file", () => File.OpenRead("missing"));
        Fails("missing folder", () => File.OpenRead("missing/file"));
        Fails("exists", () => new FileStream("data", FileMode.CreateNew));
        Fails("folder", () => File.OpenRead("."));
        Fails("long name", () => File.Create(new string('n', 300)));
    }

    static void Folders()
    {
        Directory.CreateDirectory("tree/deep/er");
        var time = new DateTime(2001, 2, 3, 4, 5, 6, DateTimeKind.Utc);
        File.SetLastWriteTimeUtc("data", time);
        File.Copy("data", "tree/copy");
        File.Move("naïve €.txt", "tree/deep/moved €");
        Console.WriteLine(File.GetLastWriteTimeUtc("tree/copy") == time);
        Console.WriteLine(string.Join(" ", Directory.GetFileSystemEntries("tree", "*", SearchOption.AllDirectories)
                                               .OrderBy(name => name, StringComparer.Ordinal)));
        Console.WriteLine("{0} {1}", File.GetAttributes("tree"), File.GetAttributes("data"));
        Fails("not empty", () => Directory.Delete("tree"));
        Fails("no such folder", () => Directory.GetFiles("missing"));
        Directory.Delete("tree", true);
        var drive = new DriveInfo("/");
        Console.WriteLine("{0} {1}", Directory.Exists("tree"), drive.TotalSize >= drive.AvailableFreeSpace);
    }

    static void Watching()
    {
        var created = new System.Collections.Concurrent.BlockingCollection<string>();
        using (var watcher = new FileSystemWatcher(".")) {
            watcher.Created += (_, e) => created.Add(e.Name);
            watcher.EnableRaisingEvents = true;
            File.WriteAllText("watched", "");
            Console.WriteLine(created.Take());
        }
    }

    static void Mapping()
    {
        using (var map = MemoryMappedFile.CreateFromFile("data", FileMode.Open, null, 10000))
        using (var view = map.CreateViewAccessor(5000, 8)) {
            view.Write(1, (byte)99);
            view.Flush();
            Fails("view past the end", () => map.CreateViewAccessor(9999, 2));
        }
        Console.WriteLine(File.ReadAllBytes("data")[5001]);
        using (var first = MemoryMappedFile.CreateNew("shared", 100))
        using (var second = MemoryMappedFile.OpenExisting("shared")) {
            first.CreateViewAccessor().Write(8, 1.5);
            Console.WriteLine(second.CreateViewAccessor().ReadDouble(8));
        }
    }

    static byte[] Unzip(byte[] packed)
    {
        var plain = new MemoryStream();
        using (var reader = new GZipStream(new MemoryStream(packed), CompressionMode.Decompress))
            reader.CopyTo(plain, 777);
        return plain.ToArray();
    }

    static void Compression()
    {
        var random = new Random(1);
        byte[] plain = Enumerable.Range(0, 100000).Select(_ => (byte)random.Next(16)).ToArray();
        var packed = new MemoryStream();
        using (var writer = new GZipStream(packed, CompressionMode.Compress)) {
            writer.Write(plain, 0, 10);
            writer.Flush();
            writer.Write(plain, 10, plain.Length - 10);
        }
        byte[] bytes = packed.ToArray();
        Console.WriteLine("{0} {1}", bytes.Length < 60000, Unzip(bytes).SequenceEqual(plain));
        bytes[bytes.Length - 6] ^= 1;
        Fails("bad checksum", () => Unzip(bytes));
        using (var reader = new DeflateStream(new MemoryStream(Convert.FromBase64String("y0jNyclXyECQAA==")), CompressionMode.Decompress))
            Console.WriteLine(new StreamReader(reader).ReadToEnd());
    }

    static void Main()
    {
        string folder = Path.Combine(Path.GetTempPath(), Path.GetRandomFileName());
        Directory.CreateDirectory(folder);
        Directory.SetCurrentDirectory(folder);
        Console.WriteLine(Path.GetFileName(Directory.GetCurrentDirectory()) == Path.GetFileName(folder));
        Streams();
        Folders();
        Mapping();
        Compression();
        Watching();
        using (var server = new AnonymousPipeServerStream(PipeDirection.Out))
        using (var client = new AnonymousPipeClientStream(PipeDirection.In, server.ClientSafePipeHandle)) {
            server.WriteByte(42);
            Console.WriteLine(client.ReadByte());
        }
        Directory.Delete(folder, true);
    }
}
